"""Scaling voxels down to coarse cells, by G-PCC's rule: cell = round(voxel × scale)."""

from fractions import Fraction

import numpy as np


def cells_of(xyz: np.ndarray, scale: Fraction) -> np.ndarray:
    """The cell of each int64 coordinate. Halves round up."""
    return (xyz * (2 * scale.numerator) + scale.denominator) // (2 * scale.denominator)


def first_voxels(cells: np.ndarray, scale: Fraction) -> np.ndarray:
    """The lowest coordinate that falls in each cell."""
    return -((1 - 2 * cells) * scale.denominator // (2 * scale.numerator))


def middle_voxels(cells: np.ndarray, scale: Fraction) -> np.ndarray:
    """The coordinate that stands for each cell when nothing better is known."""
    return cells_of(cells, 1 / scale)


def widest_cell(scale: Fraction) -> int:
    return -(-scale.denominator // scale.numerator)
