"""How tight loops are compiled: cached on disk, free of the GIL, and never with `fastmath`."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

from pcenhance.errors import OutputError

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError as error:  # neither the package's folder nor the user's is writable
        raise OutputError(
            "there is nowhere to keep compiled loops: set NUMBA_CACHE_DIR to a writable folder"
        ) from error


def helper(function: Function) -> Function:
    """A function that only kernels call, and that makes no array.

    It counts no references to its arguments, and has no wrapper for Python to call it by, which
    saves much of its compile time.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
