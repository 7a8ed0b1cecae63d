"""Smoothing the steps of a depth camera, whose depths take few values, farther apart with range."""

import numpy as np

from pcenhance.jit import kernel
from pcenhance.upsampling.search import Tree
from pcenhance.upsampling.slices import Over

_FEWEST_LEVELS = 16
_POINTS_A_LEVEL = 20
_WIDENING = 1.1  # of the far half's steps over the near half's
_PIXELS = 13  # that a point is averaged with, in each sweep
_SWEEPS = 8
_EDGE = 2.5  # steps between pixels that are not one surface


def smoothed(xyz: np.ndarray, over: Over) -> np.ndarray:
    """Distinct points in a camera's frame, each moved along its ray by at most half a step.

    Any other cloud is returned as it is.
    """
    for axis in (2, 0, 1):
        depths = np.abs(xyz[:, axis])
        if not (xyz[:, axis].min() > 0 or xyz[:, axis].max() < 0):
            continue
        levels = np.unique(depths)
        if not _FEWEST_LEVELS <= len(levels) <= len(xyz) / _POINTS_A_LEVEL:
            continue
        near, far = map(np.median, np.array_split(np.diff(levels), 2))
        if far > _WIDENING * near and len(np.unique(xyz[:, axis - 1])) > 4 * len(levels):
            return xyz * (_depths(xyz / depths[:, None], depths, levels, over) / depths)[:, None]
    return xyz


def _depths(rays: np.ndarray, depths: np.ndarray, levels: np.ndarray, over: Over) -> np.ndarray:
    """Inverse depth is what has even steps, and is linear across the picture of a plane."""
    tree, given = Tree(rays), 1 / depths
    (table,) = over(len(rays), lambda rows: (tree.nearest(rays[rows], _PIXELS)[1],))
    step, inverse = float(np.median(-np.diff(1 / levels))), given
    for _ in range(_SWEEPS):
        inverse = _averaged(inverse, given, table, step)
    return 1 / inverse


@kernel
def _averaged(values: np.ndarray, given: np.ndarray, table: np.ndarray, step: float) -> np.ndarray:
    result = np.empty_like(values)
    for row in range(len(table)):
        total, count, slack = values[row], 1, min(step, given[row]) / 2
        for rank in range(table.shape[1]):
            other = np.uint32(table[row, rank])
            joined = abs(given[other] - given[row]) < _EDGE * step
            total, count = total + joined * values[other], count + joined
        result[row] = min(max(total / count, given[row] - slack), given[row] + slack)
    return result
