"""Fixed-point BT.709 YUV, and the quantiser step of a QP.

Chroma is stretched by 2^(1/3), so that one step serves all three channels as TMC13's two do under
a chroma QP offset of -2.
"""

from typing import Final

import numpy as np

from pcenhance.jit import kernel
from pcenhance.limits import QP_STEPS

FRACTION: Final = 16
"""Bits below one 8-bit colour level."""
LOW: Final = np.array([0, -161, -161]) << FRACTION
HIGH: Final = np.array([255, 161, 161]) << FRACTION

_TO_YUV = np.array([[13933, 46871, 4732], [-9460, -31825, 41285], [41285, -37499, -3786]])
_TO_RGB: Final = np.array([[65536, 0, 81915], [65536, -9744, -24350], [65536, 96521, 0]])
_STEPS: Final = (65536, 73562, 82570, 92682, 104032, 116772, 131072)  # 2^(n/6)


def step_of(qp: float) -> int:
    """2^((qp - 4) / 6) colour levels at a whole QP, and in a straight line between them."""
    whole, part = divmod(int(qp * QP_STEPS), QP_STEPS)
    octave, sixth = divmod(whole - 4, 6)
    return _STEPS[sixth] + (_STEPS[sixth + 1] - _STEPS[sixth]) * part // QP_STEPS << octave


def running_yuv(rgb: np.ndarray) -> np.ndarray:
    """(N + 1, 3) the summed YUV of the voxels before each, from which any node's mean follows."""
    sums = np.empty((len(rgb) + 1, 3), np.int64)
    sums[0] = 0
    _running_yuv(rgb, sums)
    return sums


@kernel
def _running_yuv(rgb: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(rgb)):
        for channel in range(3):
            total = sums[row, channel]
            for part in range(3):
                total += _TO_YUV[channel, part] * rgb[row, part]
            sums[row + 1, channel] = total


def to_rgb(yuv: np.ndarray) -> np.ndarray:
    """(N, 3) uint8 from the first three columns of `yuv`."""
    rgb = np.empty((len(yuv), 3), np.uint8)
    _to_rgb(yuv, rgb)
    return rgb


@kernel
def _to_rgb(yuv: np.ndarray, rgb: np.ndarray) -> None:
    for row in range(len(yuv)):
        for channel in range(3):
            total = 1 << (2 * FRACTION - 1)
            for part in range(3):
                total += _TO_RGB[channel, part] * yuv[row, part]
            rgb[row, channel] = min(max(total >> 2 * FRACTION, 0), 255)
