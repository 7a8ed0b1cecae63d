"""The innermost loops of a layer, in portable LLVM IR. `layers` puts them together.

No instruction is named: LLVM picks `vpdpwssd`, `pmaddwd` or whatever the CPU has. The CPU decides
only the size of a tile, which changes no result. All memory is given by its address in bytes.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from pcenhance.nn.ops import LIMIT

# The same description of the CPU that Numba keys its cache by.
_WIDE = "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
LANES = 16 if _WIDE else 8
"""The int32 sums in a vector."""
TALL, VECTORS = (6, 4) if _WIDE else (4, 2)
"""The rows and vectors of sums that fit in the registers."""
SHORT = 2
"""The rows of the tile that takes what is left over."""
VECTOR_BYTES = 4 * LANES

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_SUMS, _RESULTS = ir.VectorType(_I32, LANES), ir.VectorType(_I16, LANES)
_PAIRS = ir.VectorType(_I16, 2 * LANES)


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

    def clamp(self, value: Any, low: Any, high: Any) -> Any:
        value = self.select(self.icmp_signed("<", value, low), low, value)
        return self.select(self.icmp_signed(">", value, high), high, value)

    def pair_products(self, x: Any, weights: Any) -> Any:
        """Lane i is x[2i] weights[2i] + x[2i + 1] weights[2i + 1]."""
        wide = ir.VectorType(_I32, 2 * LANES)
        products = self.mul(self.sext(x, wide), self.sext(weights, wide))
        halves = (_SUMS(list(range(first, 2 * LANES, 2))) for first in (0, 1))
        return self.add(*(self.shuffle_vector(products, products, half) for half in halves))


def _emitted(emit: Callable[..., Any], result: Any = types.void) -> tuple[Any, Any]:
    """What an intrinsic returns, given a function that emits its code from int64 arguments."""
    arguments = [types.int64] * (emit.__code__.co_argcount - 1)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(_Code(builder), *values)
        return context.get_dummy_value() if value is None else value

    return result(*arguments), generate


@intrinsic
def read_int32(context: Any, address: int) -> Any:
    return _emitted(lambda code, at: code.sext(code.read(at, _I32), _I64), types.int64)


@intrinsic
def write_int64(context: Any, address: int, value: int) -> Any:
    return _emitted(lambda code, at, value: code.write(at, value))


@intrinsic(prefer_literal=True)
def stack_bytes(context: Any, size: Any) -> Any:
    """The address of a constant number of aligned bytes, which last until the caller returns."""

    def emit(code: _Code, _: Any) -> Any:
        with code.goto_entry_block():
            space = code.alloca(ir.ArrayType(ir.IntType(8), size.literal_value))
        space.align = VECTOR_BYTES
        return code.ptrtoint(space, _I64)

    return types.int64(size), _emitted(emit)[1]  # each size is a signature of its own


@intrinsic
def accumulate(
    context: Any, jobs: int, count: int, pairs: int, weights: int, vectors: int, bias: int
) -> Any:
    """Add the products of `pairs` pairs of int16 inputs to `vectors` vectors of sums, in each row.

    `jobs` has two addresses for each of `count` rows, of its inputs and of its sums, and one more
    row to spare. The weights are (pairs, vectors, LANES, 2). If `bias` is not 0, sums start there.
    """

    def emit(
        code: _Code, jobs: Any, count: Any, pairs: Any, weights: Any, vectors: Any, bias: Any
    ) -> None:
        tall = code.sub(count, code.urem(count, _I64(TALL)))
        for width in range(1, VECTORS + 1):
            with code.if_then(code.icmp_signed("==", vectors, _I64(width))):
                for rows, start, stop in (TALL, _I64(0), tall), (SHORT, tall, count):
                    with cgutils.for_range_slice(code.builder, start, stop, _I64(rows)) as (row, _):
                        _tile(code, code.at(jobs, row, 16), rows, width, pairs, weights, bias)

    return _emitted(emit)


def _tile(
    code: _Code, jobs: Any, rows: int, vectors: int, pairs: Any, weights: Any, bias: Any
) -> None:
    inputs = [code.read(code.at(jobs, 2 * row, 8), _I64) for row in range(rows)]
    homes = [code.read(code.at(jobs, 2 * row + 1, 8), _I64) for row in range(rows)]
    fresh, sums = code.icmp_signed("!=", bias, _I64(0)), {}
    for row, home in enumerate(homes):
        start = code.select(fresh, bias, home)
        for vector in range(vectors):
            first = code.read(code.at(start, vector, VECTOR_BYTES), _SUMS)
            sums[row, vector] = cgutils.alloca_once_value(code.builder, first)
    with cgutils.for_range(code.builder, pairs) as loop:
        line = code.at(weights, loop.index, vectors * VECTOR_BYTES)
        loaded = [code.read(code.at(line, at, VECTOR_BYTES), _PAIRS) for at in range(vectors)]
        for row in range(rows):
            pair = code.splat(code.read(code.at(inputs[row], loop.index, 4), _I32))
            for vector in range(vectors):
                products = code.pair_products(code.bitcast(pair, _PAIRS), loaded[vector])
                code.store(code.add(code.load(sums[row, vector]), products), sums[row, vector])
    for (row, vector), total in sums.items():
        code.write(code.at(homes[row], vector, VECTOR_BYTES), code.load(total))


@intrinsic
def settle(
    context: Any,
    sums: int,
    count: int,
    shifts: int,
    low: int,
    add: int,
    add_stride: int,
    out: int,
    out_stride: int,
) -> Any:
    """Round one vector of sums in each of `count` rows, add a vector of int16, clamp and store.

    Rows of sums are VECTORS vectors apart. They already hold one less than half of 2^shift, so a
    tie has all ones below the point, and adding the lowest bit above it rounds to even.
    """

    def emit(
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
        shift = code.read(shifts, _SUMS)
        rounds = code.zext(code.icmp_signed(">", shift, _SUMS(None)), _SUMS)
        bottom, top = code.splat(code.trunc(low, _I32)), _SUMS([LIMIT] * LANES)
        with cgutils.for_range(code.builder, count) as loop:
            y = code.read(code.at(sums, loop.index, VECTORS * VECTOR_BYTES), _SUMS)
            y = code.ashr(code.add(y, code.and_(code.ashr(y, shift), rounds)), shift)
            y = code.add(
                y, code.sext(code.read(code.at(add, loop.index, add_stride), _RESULTS), _SUMS)
            )
            result = code.trunc(code.clamp(y, bottom, top), _RESULTS)
            code.write(code.at(out, loop.index, out_stride), result)

    return _emitted(emit)


@intrinsic
def copy_int16(context: Any, source: int, target: int) -> Any:
    return _emitted(lambda code, source, target: code.write(target, code.read(source, _I16)))
