"""PoGE with no encoder to choose for it: whether to run it, and K and evenness if so.

Every rule is in integers or fractions, so that all machines agree.
"""

from fractions import Fraction

import numpy as np

from pcenhance.enhance import poge
from pcenhance.enhance.poge_network import DENSITY_STEPS
from pcenhance.grid.levels import Level
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import LIMIT
from pcenhance.nn.tables import PROBABILITY_BITS

_FEWEST_CELLS = 200
_SHEET = Fraction(17, 2)
"""Occupied cells of the 27 around a cell, itself included. A flat sheet has 9, but for edges."""
_CLOSED, _CLOSED_IF_NARROW = Fraction(3, 4), Fraction(2, 3)
"""That count as a share of the same count one level up, where small gaps have closed. Less will
do above a scale of 1/2, where few voxels are in doubt."""
_SURE = Fraction(3, 5)
"""The confidence below which holes outweigh strays, so that more points are better."""
_POINTS_PER_SHORTFALL = Fraction(1, 3)


def is_surface(cells: poge.Cells) -> bool:
    """Whether the cells form a closed skin, as those of a source finer than they are do.

    Cells that are scattered, or that thinly fill a volume, may each hold one point anywhere inside.
    """
    if len(cells.own) < _FEWEST_CELLS:
        return False
    level = Level(cells.keys)
    around = _mean_neighbours(level, cells.own)
    above = _mean_neighbours(level.above, level.entries[cells.own] >> 3)
    return around >= max(_SHEET, above * (_CLOSED_IF_NARROW if 2 * cells.scale > 1 else _CLOSED))


def voxels(ops: ExactOps, cells: poge.Cells) -> np.ndarray:
    """(K, 3) the likeliest voxels of a solid surface through the cells."""
    candidates = poge.predict(ops, cells, DENSITY_STEPS, poge.affordable_views(cells.scale))
    expected, confidence = expectation(candidates)
    shortfall = max(_SURE - confidence, Fraction(0))
    ranking = candidates.ranked(int(shortfall > 0 or 2 * cells.scale < 1), 0)
    count = ranking.feasible(round(expected * (1 + _POINTS_PER_SHORTFALL * shortfall)))
    return poge.nearest_voxels(ranking.top(count))


def expectation(candidates: poge.Candidates) -> tuple[Fraction, Fraction]:
    """The expected count of voxels, and the mean probability given to an occupied one."""
    logits = candidates.logits[candidates.logits >= -LIMIT]
    counts = np.bincount(logits + LIMIT, minlength=2 * LIMIT + 1).astype(object)
    chances = candidates.sigmoid.astype(object)
    total, squares = counts @ chances, counts @ chances**2
    return Fraction(total, 1 << PROBABILITY_BITS), Fraction(squares, total << PROBABILITY_BITS)


def _mean_neighbours(level: Level, rows: np.ndarray) -> Fraction:
    return Fraction(int(np.count_nonzero(level.neighbours[rows] >= 0)), len(rows))
