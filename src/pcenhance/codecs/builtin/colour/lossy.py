"""The lossy stream: the cloud's mean colour, then the levels of each pass of the descent."""

from math import isqrt
from typing import Final

import numpy as np

from pcenhance.codecs.builtin.colour import space, symbols
from pcenhance.codecs.builtin.colour.descent import Descent, Pass
from pcenhance.codecs.builtin.mixer import Mixer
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
    outputs, height = batch.outputs.ravel(), batch.split.height

    def decide(rows: np.ndarray, columns: np.ndarray, bits: np.ndarray | None) -> np.ndarray:
        parts = outputs[columns + batch.outputs.shape[1] * rows[:, None]]
        logits = (parts[:, 0] + parts[:, 1] + parts[:, 2]).clip(-LIMIT, LIMIT)
        return mixer.code(coder, logits, columns + _HEIGHT_STRIDE * height, bits)

    blocks, indices, ranks = symbols.code_ranks(decide, batch.slots, levels)
    values = None if levels is None else levels[blocks, indices]
    batch.levels[blocks, indices] = symbols.code_within_ranks(coder, ranks, values)
