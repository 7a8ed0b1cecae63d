"""Refinement: from cells 2 voxels wide to voxels, with a coded bit wherever the network is unsure.

It fills the gap between PoGE at scale 1/2, which costs no bits, and lossless coding. The voxels of
each cell are visited in passes. A bit that is coded also informs the voxels round it, and a last
look at everything gives the logits that Top-K ranks.
"""

from fractions import Fraction
from typing import Final

import numpy as np

from pcenhance.enhance import poge, poge_network
from pcenhance.grid import morton
from pcenhance.grid.levels import Level
from pcenhance.nn import children
from pcenhance.nn.entropy import Coder
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import LIMIT, ONE, Ops, Tensor
from pcenhance.nn.tables import PROBABILITY_BITS

SCALE: Final = Fraction(1, 2)
_THRESHOLDS = {1 / 2: 0, 2 / 3: 32, 7 / 8: 84, 0.97: 256, 0.995: LIMIT + 1}


def suits(voxels: np.ndarray) -> bool:
    """Whether cells hold two voxels or more. With fewer, nearly every voxel is unlikely."""
    return len(voxels) >= 2 * len(morton.run_starts(voxels >> 3))


def doubt_for(scale: Fraction) -> int:
    """What stands in for a scale. The *doubt* is how near to 0 a logit must be for a coded bit."""
    return round(np.interp(float(scale), list(_THRESHOLDS), list(_THRESHOLDS.values())))


def refine(
    ops: ExactOps,
    coder: Coder,
    cells: poge.Cells,
    count: int,
    doubt: int,
    masks: np.ndarray | None,
) -> np.ndarray:
    """The positions of `count` voxels. Encoding needs `masks`: each own cell's voxels, as bits."""
    level, sigmoid = Level(cells.keys), ops.model.tables["sigmoid"]
    told = np.zeros((len(level), 8), np.int16)
    latest = np.empty(len(level), np.int16)

    def see(number: int, rows: slice, outputs: Tensor) -> None:
        latest[rows] = ops.output(outputs)[:, 0]

    def decide(number: int) -> np.ndarray:
        place, logits = children.PASSES[number], latest
        unsure = np.flatnonzero(np.abs(logits[cells.own]) < doubt)
        rows, beliefs = cells.own[unsure], belief(sigmoid, logits)
        truth = None if masks is None else masks[unsure] >> place & 1
        bits = coder.bits(sigmoid[logits[rows] + LIMIT], truth)
        beliefs[rows], told[rows, place] = children.certain(bits), np.where(bits, LIMIT, -LIMIT)
        return beliefs

    shape = children.Shape.parse(ops.model.shape)
    hint = hints(poge_network.density_code(count, len(cells.own), SCALE), doubt)
    logits = ops.output(
        occupancy_logits(ops, shape, level, np.broadcast_to(hint, (len(level), 3)), see, decide)
    )
    slots = np.where(told, told, logits.clip(1 - LIMIT, LIMIT - 1))
    return poge.Candidates.of(cells, slots, sigmoid).ranked(0, 0).top(count)


def occupancy_logits(
    ops: Ops,
    shape: children.Shape,
    level: Level,
    hints: np.ndarray,
    see: children.See,
    decide: children.Decide,
) -> Tensor:
    """(cells, 8) by place, after all the passes."""
    state, beliefs = children.predict_children(ops, shape, level, hints, see, decide)
    state = children.absorb(ops, shape, level, state, beliefs, len(children.PASSES))

    def head(rows: slice) -> Tensor:
        return ops.linear("out", ops.linear("gather", state[rows], shape.hidden, relu=True), 8)

    return ops.rows(len(level), head)


def belief(sigmoid: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return (sigmoid[logits + LIMIT] * 2 * ONE >> PROBABILITY_BITS) - ONE


def hints(density: int | np.ndarray, doubt: int | np.ndarray) -> np.ndarray:
    thinness = (density - poge_network.DENSITY_STEPS) * (ONE // poge_network.DENSITY_STEPS)
    return np.stack([ONE - thinness // 2, -thinness, np.minimum(doubt, 4 * ONE) // 4], axis=-1)
