"""The lossy stream: the cloud's mean colour, then the levels of each pass of the descent."""

from math import isqrt
from typing import Final

import numpy as np

from pcenhance.codecs.builtin.colour import space, symbols
from pcenhance.codecs.builtin.colour.descent import Descent, Pass
from pcenhance.codecs.builtin.mixer import Mixer, slot_of
from pcenhance.intrinsics import uint64
from pcenhance.jit import kernel
from pcenhance.nn.entropy import Coder
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import LIMIT

_FINEST_MEAN: Final = 1 << space.FRACTION - 3
_COARSEST_MEAN: Final = 4 << space.FRACTION
_RUN: Final = 512
_TABLE_BITS: Final = 16
_HEIGHT_STRIDE: Final = 256  # above any column, so that each level has contexts of its own
_PRIORS: Final = (20, 20, 20)


def code(
    ops: ExactOps, coder: Coder, voxels: np.ndarray, rgb: np.ndarray | None, qp: float
) -> np.ndarray:
    """Encode `rgb`, or decode if it is `None`, and return the decoded colours."""
    descent = begin(ops, coder, voxels, rgb, qp)
    mixer = Mixer(ops.model.tables["sigmoid"], _PRIORS, run=_RUN, table_bits=_TABLE_BITS)
    for batch in descent:
        _code_pass(coder, mixer, batch, None if rgb is None else batch.levels)
    return space.to_rgb(descent.colours)


def begin(
    ops: ExactOps, coder: Coder, voxels: np.ndarray, rgb: np.ndarray | None, qp: float
) -> Descent:
    """Code the mean colour, from which the descent starts."""
    step = space.step_of(qp)
    grain = min(max(step // isqrt(len(voxels)), _FINEST_MEAN), _COARSEST_MEAN)
    low, high = space.LOW // grain, -(-space.HIGH // grain)
    sums = index = None
    if rgb is not None:
        sums = space.running_yuv(np.ascontiguousarray(rgb))
        index = (sums[-1] // len(voxels) + grain // 2) // grain - low
    mean = (coder.uniform(high - low + 1, index) + low) * grain
    return Descent(ops, voxels, step, np.clip(mean, space.LOW, space.HIGH), sums)


def _code_pass(coder: Coder, mixer: Mixer, batch: Pass, levels: np.ndarray | None) -> None:
    def decide(rows: np.ndarray, columns: np.ndarray, bits: np.ndarray | None) -> np.ndarray:
        logits, slots = np.empty((len(rows), 1), np.int16), np.empty(columns.shape, np.uint32)
        _look_up(batch.outputs, rows, columns, batch.split.height, logits, slots)
        coded = np.empty(len(rows), bool) if bits is None else bits
        mixer.code_rows(coder, np.arange(len(rows)), logits, slots, coded)
        return coded

    blocks, indices, ranks = symbols.code_ranks(decide, batch.slots, levels)
    values = None if levels is None else levels[blocks, indices]
    batch.levels[blocks, indices] = symbols.code_within_ranks(coder, ranks, values)


@kernel
def _look_up(
    outputs: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    height: int,
    logits: np.ndarray,
    slots: np.ndarray,
) -> None:
    for at in range(len(rows)):
        total = 0
        for term in range(3):
            column = columns[at, term]
            total += outputs[uint64(rows[at]), uint64(column)]
            slots[at, term] = slot_of(column + _HEIGHT_STRIDE * height, term, 1 << _TABLE_BITS)
        logits[at, 0] = min(max(total, -LIMIT), LIMIT)
