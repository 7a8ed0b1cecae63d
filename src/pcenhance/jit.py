"""How tight loops are compiled: cached on disk, free of the GIL, and never with `fastmath`.

A kernel may call kernels and helpers in other files, and use their constants.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from pcenhance import compiling
from pcenhance.errors import OutputError

Function = TypeVar("Function", bound=Callable[..., object])

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from pcenhance([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """A function that Python calls."""
    return cast(Function, _Kernel(function))


def helper(function: Function) -> Function:
    """A function that only kernels call, and that makes no array.

    It counts no references to its arguments, and has no wrapper for Python to call it by, which
    saves much of its compile time.
    """
    return cast(Function, _Helper(function, targetoptions=dict(_HELPER)))


def inlined(function: Function) -> Function:
    """A helper that is copied into each caller, for one whose arrays cost much to pass."""
    return cast(Function, _Helper(function, targetoptions={**_HELPER, "forceinline": True}))


class _Helper(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile another copy for each constant that a call passes."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Kernel(_Helper):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function, targetoptions={**_OPTIONS, "nogil": True})
        self._is_open = False

    def compile(self, sig: Any) -> Any:
        """Of processes that need a kernel at once, one compiles it and the others load it."""
        with global_compiler_lock:
            if not self._is_open:
                self._cache, self._is_open = _Cache(self.py_func), True
            if tuple(sig) in self.overloads or self._cache.holds(sig, self.targetctx):
                return super().compile(sig)
            from filelock import FileLock  # it takes long to import

            compiling.announce()
            with FileLock(self._cache.lock_path):
                return super().compile(sig)


class _Cache(FunctionCache):
    """Numba's own looks at the kernel's file alone, and readies the compiler just to load one."""

    def __init__(self, function: Callable[..., object]) -> None:
        try:
            super().__init__(function)
        except RuntimeError as error:  # neither the package's folder nor the user's is writable
            raise OutputError(
                "there is nowhere to keep compiled loops: set NUMBA_CACHE_DIR to a writable folder"
            ) from error
        name, stamp = self._impl.filename_base, _stamp(Path(function.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(self.cache_path, name, stamp)
        self.lock_path = Path(self.cache_path, f"{name}.lock")

    def holds(self, sig: Any, context: Any) -> bool:
        return self._index_key(sig, context.codegen()) in self._cache_file._load_index()

    def load_overload(self, sig: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(sig, context)


@cache
def _stamp(path: Path) -> bytes:
    """A hash of a source file, and of all in this package that it imports, directly or not."""
    found, waiting = set(), [path]
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            waiting += _source(each)[1]
    return hashlib.sha256(b"".join(sorted(_source(each)[0] for each in found))).digest()


@cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A file's hash, and the files that it imports."""
    text, modules = path.read_bytes(), set()
    for parent, names in _IMPORT.findall(text):
        home = _PACKAGE.joinpath(*parent.decode().split("."))
        modules.add(home)
        if home.is_dir():
            modules.update(home / name.decode() for name in re.findall(rb"\w+", names))
    files = (
        module / "__init__.py" if module.is_dir() else Path(f"{module}.py") for module in modules
    )
    return hashlib.sha256(text).digest(), [file for file in files if file.is_file()]
