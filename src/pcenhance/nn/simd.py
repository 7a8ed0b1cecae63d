"""The innermost loops of a layer, in portable LLVM IR. `layers` puts them together.

No instruction is named: LLVM picks `vpdpwssd`, `pmaddwd` or whatever the CPU has. The CPU decides
only the size of a tile, which changes no result. All memory is given by its address in bytes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from pcenhance.nn.ops import LIMIT

# The same description of the CPU that Numba keys its cache by.
_WIDE = "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
LANES = 16 if _WIDE else 8
"""The int32 sums in a vector."""
VECTORS = 4
"""In a row of sums."""
TALL = 6 if _WIDE else 2
"""The rows of sums that fit in the registers."""
_GATHERED = 3 if _WIDE else 2  # more rows share their weights better, and skip fewer taps
VECTOR_BYTES = 4 * LANES
SUM_BYTES = VECTORS * VECTOR_BYTES
FEWEST_TAPS, MOST_TAPS = 8, 64

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_SUMS, _RESULTS = ir.VectorType(_I32, LANES), ir.VectorType(_I16, LANES)
_PAIRS = ir.VectorType(_I16, 2 * LANES)

Tile = Sequence[Sequence[Any]]
"""A variable for each vector of sums of some rows."""


class _Code:
    """An IR builder, with what these loops need of it."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.builder, name)

    def at(self, address: Any, index: Any, size: Any) -> Any:
        index, size = (_I64(part) if isinstance(part, int) else part for part in (index, size))
        return self.add(address, self.mul(index, size))

    def read(self, address: Any, kind: ir.Type) -> Any:
        return self.load(self.inttoptr(address, kind.as_pointer()), align=2)

    def write(self, address: Any, value: Any) -> None:
        self.store(value, self.inttoptr(address, value.type.as_pointer()), align=2)

    def splat(self, value: Any) -> Any:
        empty = ir.VectorType(value.type, LANES)(ir.Undefined)
        return self.shuffle_vector(self.insert_element(empty, value, _I32(0)), empty, _SUMS(None))

    def least(self, first: Any, second: Any) -> Any:
        return self.select(self.icmp_signed("<", first, second), first, second)

    def variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, value)

    @contextmanager
    def loop(self, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
        with cgutils.for_range_slice(self.builder, start, stop, _I64(step)) as (index, _):
            yield index

    @contextmanager
    def while_set(self, mask: Any) -> Iterator[None]:
        """A loop that runs until the variable `mask` is 0."""
        test, body, end = (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        self.cbranch(self.icmp_signed("!=", self.load(mask), _I64(0)), body, end)
        self.position_at_end(body)
        yield
        self.branch(test)
        self.position_at_end(end)

    def pop(self, mask: Any) -> Any:
        """Clear the lowest bit of a variable, and give its place; 64 if there was none."""
        bits = self.load(mask)
        self.store(self.and_(bits, self.sub(bits, _I64(1))), mask)
        return self.cttz(bits, ir.IntType(1)(0))

    def flags(self, start: Any, stop: Any, lanes: int, test: Callable[[Any], Any]) -> Any:
        """A variable with a bit for each of up to 64 items. `test` gives `lanes` booleans from an
        item on. The last lot overlaps the one before, so that nothing from `stop` on is read."""
        mask = self.variable(_I64(0))
        with self.loop(start, stop, lanes) as item:
            first = self.least(item, self.sub(stop, _I64(lanes)))
            bits = self.zext(self.bitcast(test(first), ir.IntType(lanes)), _I64)
            bits = self.shl(self.lshr(bits, self.sub(item, first)), self.sub(item, start))
            self.store(self.or_(self.load(mask), bits), mask)
        return mask

    def vectors(self, address: Any, count: int, kind: ir.Type) -> list[Any]:
        return [self.read(self.at(address, index, VECTOR_BYTES), kind) for index in range(count)]

    def accumulate(self, totals: Tile, inputs: Sequence[Any], weights: Any, pair: Any) -> None:
        """Add the products of one pair of each row's inputs, and their weights, to its sums."""
        wide, line = (
            ir.VectorType(_I32, 2 * LANES),
            self.at(weights, pair, len(totals[0]) * VECTOR_BYTES),
        )
        pairs = [self.splat(self.read(self.at(start, pair, 4), _I32)) for start in inputs]
        for vector, column in enumerate(zip(*totals, strict=True)):
            weight = self.sext(self.read(self.at(line, vector, VECTOR_BYTES), _PAIRS), wide)
            for total, x in zip(column, pairs, strict=True):
                products = self.mul(self.sext(self.bitcast(x, _PAIRS), wide), weight)
                halves = (_SUMS(list(range(first, 2 * LANES, 2))) for first in (0, 1))
                both = self.add(*(self.shuffle_vector(products, products, half) for half in halves))
                self.store(self.add(self.load(total), both), total)

    def start_of(self, sums: Any, row: Any, bias: Any, vectors: int) -> list[Any]:
        """Variables for a row of sums, which start from the biases unless `bias` is 0."""
        fresh = self.icmp_signed("!=", bias, _I64(0))
        start = self.select(fresh, bias, self.at(sums, row, SUM_BYTES))
        return [self.variable(first) for first in self.vectors(start, vectors, _SUMS)]

    def keep(self, sums: Any, rows: Sequence[Any], totals: Tile) -> None:
        for row, own in zip(rows, totals, strict=True):
            home = self.at(sums, row, SUM_BYTES)
            for index, total in enumerate(own):
                self.write(self.at(home, index, VECTOR_BYTES), self.load(total))

    def each_width(self, vectors: Any) -> Iterator[int]:
        """A copy of the caller's code for each number of vectors."""
        for width in range(1, VECTORS + 1):
            with self.if_then(self.icmp_signed("==", vectors, _I64(width))):
                yield width


def _emitted(emit: Callable[..., None]) -> Any:
    """An intrinsic that takes one tuple of int64, from a function that emits its code."""
    arguments = types.UniTuple(types.int64, emit.__code__.co_argcount - 1)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit(_Code(builder), *cgutils.unpack_tuple(builder, values[0]))
        return context.get_dummy_value()

    return intrinsic(lambda context, values: (types.void(arguments), generate))


@intrinsic(prefer_literal=True)
def _stack_bytes(context: Any, size: Any) -> Any:
    """The address of a constant number of aligned bytes, which last until the caller returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():  # `alloca_once` would add a store for every byte
            space = builder.alloca(ir.ArrayType(ir.IntType(8), size.literal_value))
        space.align = VECTOR_BYTES
        return builder.ptrtoint(space, _I64)

    return types.int64(size), generate


stack_bytes = cast(Callable[[int], int], _stack_bytes)


@_emitted
def multiply(
    code: _Code,
    x: Any,
    stride: Any,
    count: Any,
    pairs: Any,
    sparse: Any,
    weights: Any,
    vectors: Any,
    bias: Any,
    sums: Any,
) -> None:
    """Add the products of `count` rows of `pairs` pairs of int16 to as many rows of sums.

    The weights are (pairs, vectors, LANES, 2). If `sparse`, which needs LANES pairs or more, a
    pair that is zero in all the rows of a tile is passed over.
    """

    def tile(first: Any, height: int, width: int) -> None:
        rows = [code.add(first, _I64(row)) for row in range(height)]
        inputs = [code.at(x, row, stride) for row in rows]
        totals = [code.start_of(sums, row, bias, width) for row in rows]

        def is_live(pair: Any) -> Any:
            parts = (code.read(code.at(start, pair, 4), _SUMS) for start in inputs)
            return code.icmp_signed("!=", reduce(code.or_, parts), _SUMS(None))

        with code.loop(_I64(0), pairs, 64) as start:
            stop = code.least(code.add(start, _I64(64)), pairs)
            live = code.variable(code.lshr(_I64(-1), code.sub(code.add(start, _I64(64)), stop)))
            with code.if_then(code.icmp_signed("!=", sparse, _I64(0))):
                code.store(code.load(code.flags(start, stop, LANES, is_live)), live)
            with code.while_set(live):
                code.accumulate(totals, inputs, weights, code.add(start, code.pop(live)))
        code.keep(sums, rows, totals)

    whole = code.sub(count, code.urem(count, _I64(TALL)))
    for width in code.each_width(vectors):
        for height, start, stop in (TALL, _I64(0), whole), (1, whole, count):
            with code.loop(start, stop, height) as row:
                tile(row, height, width)


@_emitted
def multiply_gathered(
    code: _Code,
    x: Any,
    stride: Any,
    count: Any,
    pairs: Any,
    table: Any,
    taps: Any,
    zeros: Any,
    weights: Any,
    vectors: Any,
    bias: Any,
    sums: Any,
) -> None:
    """The same, where each row's inputs are the rows of `x` that `taps` int32 of `table` name.

    A tile passes over the taps that none of its rows has, and reads the row `zeros` for the other
    absent ones. Its last rows may repeat the last of all, so `sums` must hold whole tiles.
    """
    lot, last = ir.VectorType(_I32, FEWEST_TAPS), code.sub(count, _I64(1))

    def tile(first: Any, width: int) -> None:
        rows = [code.add(first, _I64(row)) for row in range(_GATHERED)]
        lists = [code.at(table, code.mul(code.least(row, last), taps), 4) for row in rows]
        totals = [code.start_of(sums, row, bias, width) for row in rows]

        def is_present(tap: Any) -> Any:
            parts = (code.read(code.at(start, tap, 4), lot) for start in lists)
            return code.icmp_signed(">=", reduce(code.and_, parts), lot(None))

        present = code.flags(_I64(0), taps, FEWEST_TAPS, is_present)
        with code.while_set(present):
            tap, inputs = code.pop(present), []
            for start in lists:
                row = code.sext(code.read(code.at(start, tap, 4), _I32), _I64)
                inputs.append(
                    code.select(code.icmp_signed("<", row, _I64(0)), zeros, code.at(x, row, stride))
                )
            own = code.at(weights, code.mul(tap, pairs), width * VECTOR_BYTES)
            with code.loop(_I64(0), pairs) as pair:
                code.accumulate(totals, inputs, own, pair)
        code.keep(sums, rows, totals)

    for width in code.each_width(vectors):
        with code.loop(_I64(0), count, _GATHERED) as row:
            tile(row, width)


@_emitted
def settle(
    code: _Code,
    sums: Any,
    count: Any,
    shifts: Any,
    low: Any,
    add: Any,
    add_stride: Any,
    out: Any,
    out_stride: Any,
) -> None:
    """Round one vector of sums in each of `count` rows, add int16 unless `add` is 0, and clamp.

    The sums already hold one less than half of 2^shift, so a tie has all ones below the point, and
    adding the lowest bit above it rounds to even.
    """
    shift = code.read(shifts, _SUMS)
    rounds = code.zext(code.icmp_signed(">", shift, _SUMS(None)), _SUMS)
    bottom, top = code.splat(code.trunc(low, _I32)), _SUMS([LIMIT] * LANES)
    with code.if_else(code.icmp_signed("!=", add, _I64(0))) as branches:
        for branch, adds in zip(branches, (True, False), strict=True):
            with branch, code.loop(_I64(0), count) as row:
                y = code.read(code.at(sums, row, SUM_BYTES), _SUMS)
                y = code.ashr(code.add(y, code.and_(code.ashr(y, shift), rounds)), shift)
                if adds:
                    y = code.add(
                        y, code.sext(code.read(code.at(add, row, add_stride), _RESULTS), _SUMS)
                    )
                y = code.least(code.select(code.icmp_signed("<", y, bottom), bottom, y), top)
                code.write(code.at(out, row, out_stride), code.trunc(y, _RESULTS))


@_emitted
def copy(
    code: _Code, source: Any, stride: Any, target: Any, target_stride: Any, count: Any, width: Any
) -> None:
    """`count` rows of fewer than LANES int16, in pieces whose sizes are powers of two."""
    for bit in range(LANES.bit_length() - 1):
        with code.if_then(code.icmp_signed("!=", code.and_(width, _I64(1 << bit)), _I64(0))):
            before = code.and_(width, _I64(-2 << bit))
            with code.loop(_I64(0), count) as row:
                piece = code.read(
                    code.at(code.at(source, before, 2), row, stride), ir.VectorType(_I16, 1 << bit)
                )
                code.write(code.at(code.at(target, before, 2), row, target_stride), piece)
