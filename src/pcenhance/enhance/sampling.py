"""Samples of a cloud on which the encoder tries its choices."""

import numpy as np

from pcenhance.grid import morton

_GOLDEN = 40503  # 2^16 / the golden ratio: its multiples spread evenly


def sample_rows(voxels: np.ndarray, count: int, block_bits: int) -> np.ndarray:
    """About `count` ascending rows: whole cubes 2^block_bits wide, spread over the cloud."""
    if len(voxels) <= count:
        return np.arange(len(voxels))
    sizes = np.diff(morton.run_starts(voxels >> 3 * block_bits), append=len(voxels))
    order = np.argsort(np.arange(len(sizes)) * _GOLDEN & 0xFFFF, kind="stable")
    chosen = np.zeros(len(sizes), bool)
    chosen[order[: np.searchsorted(np.cumsum(sizes[order]), count) + 1]] = True
    return np.flatnonzero(np.repeat(chosen, sizes))
