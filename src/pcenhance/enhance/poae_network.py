"""PoAE's network: from decoded colours to a residual for each.

It runs on 2×2×2 blocks, a quarter as many as the voxels. Its levels are RAHT's own, and each is fed
the differences between its blocks' mean colours, since that is where RAHT's errors show.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

import numpy as np

from pcenhance.grid.levels import Level
from pcenhance.jit import kernel
from pcenhance.nn.ops import LIMIT, ONE, Ops, Tensor
from pcenhance.nn.unet import Stage, unet

UNITS: Final = 16
"""Units of YUV here, and of the network's residuals, in one 8-bit level."""
_TO_YUV: Final = np.array([[871, 2929, 296], [-469, -1579, 2048], [2048, -1860, -188]])
"""BT.709 × 4096."""


@dataclass(frozen=True)
class Shape:
    stages: tuple[Stage, ...]

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> "Shape":
        return cls(tuple(Stage(**stage) for stage in stored["stages"]))


def to_yuv(rgb: np.ndarray) -> np.ndarray:
    """(N, 3) int32, in UNITS."""
    return _transform(np.ascontiguousarray(rgb), _TO_YUV)


def coding_hint(qp: float, codec: str) -> np.ndarray:
    return np.array([(qp - 34) * 8, ONE * (codec == "tmc13")], np.int16)


def residuals(ops: Ops, shape: Shape, voxels: Level, yuv: np.ndarray, hints: np.ndarray) -> Tensor:
    """(N, 3) what to add to `yuv`. `hints` is (N, 2), a `coding_hint` for each voxel."""

    def features(below: Level, fine: np.ndarray, means: np.ndarray, rows: slice) -> np.ndarray:
        level = below.above
        found = np.zeros((rows.stop - rows.start, 144), np.int16)
        _features(fine, below.families[rows], means, level.neighbours[rows], rows.start, found)
        if below is voxels:
            found[:, -2:] = hints[voxels.starts[rows]]
        return found

    inputs, level, fine, weights = [], voxels, yuv, np.ones(len(voxels), np.int64)
    for _ in shape.stages:
        means, weights = _means(fine, weights, level.families)
        inputs.append(partial(features, level, fine, means))
        level, fine = level.above, means
    x = unet(ops, "unet", shape.stages, voxels.above, inputs)
    places = ops.rows(len(x), lambda rows: ops.linear("head", x[rows], 8 * 3)).reshape(-1, 3)
    return ops.gather(places, voxels.entries[:, None])


@kernel
def _transform(rgb: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    yuv = np.empty(rgb.shape, np.int32)
    for row in range(len(rgb)):
        for channel in range(3):
            total = 128
            for primary in range(3):
                total += matrix[channel, primary] * rgb[row, primary]
            yuv[row, channel] = total >> 8
    return yuv


@kernel
def _means(
    values: np.ndarray, weights: np.ndarray, families: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means = np.empty((len(families), 3), np.int32)
    totals = np.empty(len(families), np.int64)
    for row in range(len(families)):
        y = u = v = totals[row] = 0
        for child in families[row]:
            if child >= 0:
                weight = weights[child]
                totals[row] += weight
                y += weight * values[child, 0]
                u += weight * values[child, 1]
                v += weight * values[child, 2]
        for channel, total in enumerate((y, u, v)):
            means[row, channel] = (total + totals[row] // 2) // totals[row]
    return means, totals


@kernel
def _features(
    fine: np.ndarray,
    families: np.ndarray,
    means: np.ndarray,
    neighbours: np.ndarray,
    first: int,
    features: np.ndarray,
) -> None:
    """(n, 144): presence and YUV less the block's own, for 8 children and 27 neighbours; the
    block's brightness; and room for the hint."""
    for row in range(len(families)):
        own = first + row
        for column in range(35):
            other = families[row, column] if column < 8 else neighbours[row, column - 8]
            if other >= 0:
                features[row, 4 * column] = ONE // 2
                for channel in range(3):
                    value = fine[other, channel] if column < 8 else means[other, channel]
                    difference = value - means[own, channel]
                    features[row, 4 * column + 1 + channel] = min(max(difference, -LIMIT), LIMIT)
        features[row, 140] = (means[own, 0] >> 5) - ONE
