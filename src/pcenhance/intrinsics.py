"""What compiled loops need of the machine: casts, bit counts and a hint to the cache.

Numba widens arithmetic to 64 bits, and checks a signed index for being negative. A cast to an
unsigned type saves that check, and one to 32 bits doubles a vector's lanes.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

Function = Callable[[Any], int]
int8, int32, int64 = cast(list[Function], [np.int8, np.int32, np.int64])
uint8, uint16, uint32, uint64 = cast(list[Function], [np.uint8, np.uint16, np.uint32, np.uint64])
leading_zeros = cast(Function, numbers.leading_zeros)
trailing_zeros = cast(Function, numbers.trailing_zeros)


@intrinsic
def _prefetch(context: Any, address: int) -> Any:
    """Start to fetch the cache line at an address, which need not be valid."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        reading, closest, data = word(0), word(3), word(1)
        builder.call(function, [builder.inttoptr(values[0], pointer), reading, closest, data])
        return context.get_dummy_value()

    return types.void(types.int64), generate


prefetch = cast(Callable[[int], None], _prefetch)
