"""Running a chain of layers on the CPU in one call, a block of rows at a time.

`store` turns a pending tensor into a program: a list of integers, mostly addresses. Each block of
rows then passes through every layer while it is in cache.
"""

from math import gcd
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.array_utils import byte_bounds

from pcenhance.intrinsics import int64
from pcenhance.jit import helper, kernel
from pcenhance.nn import attention, layers, simd
from pcenhance.nn.layers import BLOCK, PANEL, SUMS_BYTES
from pcenhance.nn.ops import Tensor
from pcenhance.nn.pending import Attended, Gathered, Joined, Linear, Pending, Reshaped, parts_of
from pcenhance.nn.simd import VECTOR_BYTES
from pcenhance.nn.weights import Layer

# A place is three numbers: an address, the bytes from row to row, and the bytes that it moves by
# for each row of the result. One that does not move is in scratch memory, at an offset.
_ADDRESS, _STRIDE, _ADVANCE = range(3)
_NOWHERE = (0, 0, 0)
# A step is one layer, followed by its parts. It has _FACTOR rows for each row of the result.
_LAYER, _PAIRS, _WIDTH, _FACTOR, _LOW, _PARTS, _OUT, _ADD, _STEP_SIZE = 0, 1, 2, 3, 4, 5, 6, 9, 12
# A part is some of a layer's inputs: a place, and perhaps a table that picks _TAPS rows from it.
_PART_PAIRS, _SPARSE, _TABLE, _TAPS, _ZEROS, _PART_SIZE = range(3, 9)

_packed: WeakKeyDictionary[Layer, tuple[int, np.ndarray]] = WeakKeyDictionary()


def _address_of(layer: Layer) -> int:
    """Packing waits until here, since a run needs only some of a model's layers."""
    if layer not in _packed:
        array = layers.pack(layer)
        _packed.setdefault(layer, (array.ctypes.data, array))
    return _packed[layer][0]


def value(x: Tensor) -> np.ndarray:
    if not isinstance(x, Pending):
        return x
    out = np.empty(x.shape, np.int16)
    store(x, out)
    return out


def store(x: Tensor, out: np.ndarray) -> None:
    """See `Device.store`."""
    if x.shape != out.shape:  # the kernel would write out of bounds
        raise ValueError(f"a tensor of the shape {x.shape} does not fit {out.shape}")
    if len(out):
        program = _Program(gcd(len(out), len(x.x)) if isinstance(x, Reshaped) else len(out))
        program.direct(x, out)
        program.run()


class _Program:
    def __init__(self, rows: int) -> None:
        self._rows, self._scratch = rows, 0
        self._code: list[int] = []
        self._places: dict[Pending, tuple[int, int, int]] = {}
        self._held: list[np.ndarray] = []  # an address does not keep its array alive

    def direct(self, x: Tensor, out: np.ndarray) -> None:
        """Have `x` end up in `out`."""
        if isinstance(x, Linear) and not _reads(x.x, out):
            self._step(x, self._place_of_array(out))
        elif isinstance(x, Reshaped) and out.flags.c_contiguous:
            self.direct(x.x, out.reshape(x.x.shape))
        elif isinstance(x, Joined) and all(isinstance(part, Linear) for part in x.parts):
            end = x.shape[1]
            for part in reversed(x.parts):  # a later part is often an earlier one's input
                self.direct(part, out[:, end - part.shape[1] : end])
                end -= part.shape[1]
        elif isinstance(x, Joined):
            out[:] = np.concatenate([value(part) for part in x.parts], axis=1)
        elif isinstance(x, Gathered):
            picked = value(x.x).take(x.table, axis=0)
            if x.table.min() < 0:
                picked[x.table < 0] = 0
            out[:] = picked.reshape(x.shape)
        elif isinstance(x, Attended):
            heads = np.empty(x.shape, np.int16)
            attention.attend(value(x.qkv), x.patch, x.softmax, heads)
            out[:] = heads
        elif isinstance(x, Reshaped):
            out[:] = value(x.x).reshape(x.shape)
        else:
            out[:] = value(x)

    def run(self) -> None:
        if self._code:
            _run(np.array(self._code), self._rows, np.empty(self._scratch + VECTOR_BYTES, np.uint8))

    def _step(self, x: Linear, out: tuple[int, int, int]) -> None:
        add = _NOWHERE if x.add is None else self._place(x.add)
        parts = parts_of(x.x)
        if any(_source(part).shape[1] & 1 for part in parts) and not _has_spare(x.x):
            parts = [np.pad(value(x.x), ((0, 0), (0, x.x.shape[1] & 1)))]
        code = [number for part in parts for number in self._part(part)]
        head = (
            _address_of(x.layer),
            (x.x.shape[1] + 1) // 2,
            x.shape[1],
            len(x) // self._rows,
            x.low,
        )
        self._code += (*head, len(parts), *out, *add, *code)
        self._places[x] = out

    def _part(self, x: Tensor) -> tuple[int, ...]:
        if isinstance(x, Gathered) and simd.FEWEST_TAPS <= x.table.shape[1] <= simd.MOST_TAPS:
            table, zeros = np.ascontiguousarray(x.table, np.int32), np.zeros(x.x.shape[1], np.int16)
            self._held += table, zeros
            picking = table.ctypes.data, table.shape[1], zeros.ctypes.data
            return *self._place_of_array(value(x.x)), len(zeros) // 2, 0, *picking
        pairs = (x.shape[1] + 1) // 2
        # Zeros are common after a ReLU, and in features, which are wider than any state.
        sparse = (x.low == 0 if isinstance(x, Linear) else pairs > 32) and pairs >= simd.LANES
        return *self._place(x), pairs, int(sparse), 0, 0, 0

    def _place(self, x: Tensor) -> tuple[int, int, int]:
        if isinstance(x, Reshaped) and isinstance(x.x, Linear) and len(x) % self._rows == 0:
            address, stride, advance = self._place(x.x)
            if stride == 2 * x.x.shape[1]:
                return address, 2 * x.shape[1], advance
        if not isinstance(x, Linear) or len(x) % self._rows:
            return self._place_of_array(value(x))
        if x not in self._places:
            offset, stride = self._scratch, 2 * x.shape[1]
            self._scratch += BLOCK * (len(x) // self._rows) * stride
            self._step(x, (offset, stride, 0))
        return self._places[x]

    def _place_of_array(self, x: np.ndarray) -> tuple[int, int, int]:
        self._held.append(x := x if x.strides[1] == 2 or x.shape[1] == 1 else x.copy())
        return x.ctypes.data, x.strides[0], x.strides[0] * max(len(x) // self._rows, 1)


def _source(x: Tensor) -> Tensor:
    return x.x if isinstance(x, Gathered) else x


def _has_spare(x: Tensor) -> bool:
    """Inputs are read in pairs. After an odd one anything will do, as its weight is 0."""
    whole = getattr(x, "base", None)
    return (
        isinstance(whole, np.ndarray)
        and x.flags.c_contiguous
        and byte_bounds(x)[1] < byte_bounds(whole)[1]
    )


def _reads(x: Tensor, out: np.ndarray) -> bool:
    """Whether a layer with the input `x` would write over it."""
    return any(
        isinstance(part, np.ndarray) and np.may_share_memory(part, out) for part in parts_of(x)
    )


@kernel
def _run(code: np.ndarray, rows: int, memory: np.ndarray) -> None:
    sums = simd.stack_bytes(SUMS_BYTES)
    scratch = (int64(memory.ctypes.data) + VECTOR_BYTES - 1) & -VECTOR_BYTES
    for block in range(0, rows, BLOCK):
        step = 0
        while step < len(code):
            parts, width, factor = step + _STEP_SIZE, code[step + _WIDTH], code[step + _FACTOR]
            end, total = parts + code[step + _PARTS] * _PART_SIZE, min(rows - block, BLOCK) * factor
            for first in range(0, total, BLOCK):
                count = min(total - first, BLOCK)
                for column in range(0, width, PANEL):
                    panel, vectors = layers.panel_of(
                        code[step + _LAYER], code[step + _PAIRS], width, column
                    )
                    weights, bias = layers.weights_of(panel, vectors), panel
                    for part in range(parts, end, _PART_SIZE):
                        pairs, taps, stride = (
                            code[part + _PART_PAIRS],
                            code[part + _TAPS],
                            code[part + _STRIDE],
                        )
                        if taps:
                            table = code[part + _TABLE] + 4 * taps * (block * factor + first)
                            x, zeros = code[part + _ADDRESS], code[part + _ZEROS]
                            simd.multiply_gathered(
                                (
                                    x,
                                    stride,
                                    count,
                                    pairs,
                                    table,
                                    taps,
                                    zeros,
                                    weights,
                                    vectors,
                                    bias,
                                    sums,
                                )
                            )
                        else:
                            x, sparse = (
                                _address(code, part, scratch, block, first),
                                code[part + _SPARSE],
                            )
                            simd.multiply(
                                (x, stride, count, pairs, sparse, weights, vectors, bias, sums)
                            )
                        weights, bias = weights + max(taps, 1) * pairs * vectors * VECTOR_BYTES, 0
                    add, add_stride = 0, code[step + _ADD + _STRIDE]
                    if add_stride:
                        add = _address(code, step + _ADD, scratch, block, first) + 2 * column
                    out = _address(code, step + _OUT, scratch, block, first) + 2 * column
                    low, out_stride = code[step + _LOW], code[step + _OUT + _STRIDE]
                    layers.finish(
                        sums, count, panel, width - column, low, add, add_stride, out, out_stride
                    )
            step = end


@helper
def _address(code: np.ndarray, place: int, scratch: int, block: int, row: int) -> int:
    advance = code[place + _ADVANCE]
    start = code[place + _ADDRESS] + (block * advance if advance else scratch)
    return start + row * code[place + _STRIDE]
