"""A layer on the CPU, in int16 with int32 sums, for use inside compiled loops.

`dense` is a whole plain layer. `programs` builds sparse ones from the same parts. These work on a
block of up to BLOCK rows, and on a panel of up to PANEL outputs at a time.
"""

import numpy as np

from pcenhance.intrinsics import int64
from pcenhance.jit import helper
from pcenhance.nn import simd
from pcenhance.nn.ops import LIMIT
from pcenhance.nn.simd import LANES, VECTOR_BYTES, VECTORS
from pcenhance.nn.weights import Layer

BLOCK = 96
PANEL = VECTORS * LANES
SUMS_BYTES = BLOCK * simd.SUM_BYTES
_SPARE_BYTES = BLOCK * 2 * LANES


def pack(layer: Layer) -> np.ndarray:
    """A layer as the kernels on this CPU read it: one aligned int32 array.

    Each panel has its biases, its shifts, and then its weights with pairs of inputs interleaved.
    """
    inputs, width = layer.weight.shape
    table = np.zeros((2 + (inputs + 1) // 2, -(-width // LANES) * LANES), np.int32)
    shift = layer.shift.astype(np.int32)
    table[0, :width] = layer.bias + np.maximum((1 << shift >> 1) - 1, 0)  # see `simd.settle`
    table[1, :width] = shift
    pairs = table[2:].view(np.int16)
    pairs[:, : 2 * width : 2] = layer.weight[::2]
    pairs[: inputs // 2, 1 : 2 * width : 2] = layer.weight[1::2]
    packed = aligned(table.size, np.int32)
    panels = [table[:, first : first + PANEL].ravel() for first in range(0, width, PANEL)]
    return np.concatenate(panels, out=packed)


def aligned(count: int, dtype: type[np.integer]) -> np.ndarray:
    """An empty array that starts on a vector's boundary, so that no load straddles cache lines."""
    size = count * np.dtype(dtype).itemsize
    spare = np.empty(size + VECTOR_BYTES, np.uint8)
    return spare[-spare.ctypes.data % VECTOR_BYTES :][:size].view(dtype)


@helper
def dense(layer: np.ndarray, x: np.ndarray, out: np.ndarray, relu: bool) -> None:
    """Fill the rows of `out` from the same rows of `x`, through a layer from `pack`.

    Both are int16 with contiguous rows, exactly as wide as the layer's outputs and inputs, except
    that an odd number of inputs needs one spare column. Inputs must lie within ±LIMIT.
    """
    sums, stride = simd.stack_bytes(SUMS_BYTES), x.strides[0]
    pairs, width, low = x.shape[1] >> 1, out.shape[1], 0 if relu else -LIMIT
    for first in range(0, len(out), BLOCK):
        count = min(len(out) - first, BLOCK)
        inputs = int64(x.ctypes.data) + first * stride
        for column in range(0, width, PANEL):
            panel, vectors = panel_of(int64(layer.ctypes.data), pairs, width, column)
            weights = weights_of(panel, vectors)
            simd.multiply((inputs, stride, count, pairs, 0, weights, vectors, panel, sums))
            target = int64(out.ctypes.data) + first * out.strides[0] + 2 * column
            finish(sums, count, panel, width - column, low, 0, 0, target, out.strides[0])


@helper
def panel_of(layer: int, pairs: int, width: int, column: int) -> tuple[int, int]:
    """The address of the panel that starts at an output, which is that of its biases, and how
    many vectors wide it is."""
    return layer + 4 * column * (2 + pairs), min((width - column + LANES - 1) // LANES, VECTORS)


@helper
def weights_of(panel: int, vectors: int) -> int:
    return panel + 2 * vectors * VECTOR_BYTES


@helper
def finish(
    sums: int,
    count: int,
    panel: int,
    columns: int,
    low: int,
    add: int,
    add_stride: int,
    out: int,
    out_stride: int,
) -> None:
    """Turn a panel's sums into outputs, of which `columns` are left. `add` is 0 for nothing."""
    spare, vectors = simd.stack_bytes(_SPARE_BYTES), min((columns + LANES - 1) // LANES, VECTORS)
    for vector in range(vectors):
        offset, lanes = 2 * LANES * vector, columns - LANES * vector
        extra, stride, target, target_stride = (
            add and add + offset,
            add_stride,
            out + offset,
            out_stride,
        )
        if lanes < LANES:  # a whole vector would pass the end of the row
            target, target_stride = spare, 2 * LANES
            if add:
                simd.copy((extra, stride, spare, 2 * LANES, count, lanes))
                extra, stride = spare, 2 * LANES
        own, shifts = sums + vector * VECTOR_BYTES, panel + (vectors + vector) * VECTOR_BYTES
        simd.settle((own, count, shifts, low, extra, stride, target, target_stride))
        if lanes < LANES:
            simd.copy((spare, 2 * LANES, out + offset, out_stride, count, lanes))
