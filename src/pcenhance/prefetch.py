"""A hint to the CPU, for compiled loops that will soon read at scattered places."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic
def prefetch(context: Any, address: int) -> Any:
    """Start to fetch the cache line at an address, which need not be valid."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        reading, closest, data = word(0), word(3), word(1)
        builder.call(function, [builder.inttoptr(values[0], pointer), reading, closest, data])
        return context.get_dummy_value()

    return types.void(types.int64), generate
