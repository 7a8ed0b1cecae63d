"""The four space-filling curves along which PT blocks cut a cloud into patches."""

from typing import Final

import numpy as np

from pcenhance.grid import morton

CURVES: Final = 4


def curve_order(keys: np.ndarray, curve: int) -> np.ndarray:
    """The rows of `keys` along Morton (0), Hilbert (1), or the same with x and y swapped (2, 3)."""
    xyz = morton.to_xyz(keys)
    if curve & 2:
        xyz = xyz[:, [1, 0, 2]]
    return np.argsort(morton.to_keys(_hilbert(xyz) if curve & 1 else xyz))


def _hilbert(xyz: np.ndarray) -> np.ndarray:
    """Coordinates whose interleaved bits are the Hilbert index (Skilling, 2004)."""
    axes = [xyz[:, axis].copy() for axis in range(3)]
    bits = int(xyz.max()).bit_length()
    for bit in range(bits - 1, 0, -1):
        below = (1 << bit) - 1
        for axis in axes:
            reflect = (axis >> bit & 1) * below
            exchange = (axes[0] ^ axis) & (below ^ reflect)
            axes[0] ^= reflect | exchange
            axis ^= exchange
    axes[1] ^= axes[0]
    axes[2] ^= axes[1]
    gray = np.zeros_like(axes[2])
    for bit in range(1, bits):
        gray ^= axes[2] >> bit
    return np.stack(axes, axis=1) ^ gray[:, None]
