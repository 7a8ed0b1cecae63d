"""A learned codec and upsampler for coloured point clouds. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from pcenhance.errors import PcenhanceError

if TYPE_CHECKING:
    from pcenhance.api import decode, describe, encode, evaluate, open, upsample, verify
    from pcenhance.cloud import PointCloud
    from pcenhance.io import read, write
    from pcenhance.pipeline.toolkit import Toolkit

__all__ = [
    "PcenhanceError",
    "PointCloud",
    "Toolkit",
    "decode",
    "describe",
    "encode",
    "evaluate",
    "open",
    "read",
    "upsample",
    "verify",
    "write",
]

# Each is imported when first used, so that `pcenhance --help` loads neither NumPy nor Numba.
_HOMES = {
    "PointCloud": "cloud",
    "Toolkit": "pipeline.toolkit",
    "decode": "api",
    "describe": "api",
    "encode": "api",
    "evaluate": "api",
    "open": "api",
    "read": "io",
    "upsample": "api",
    "verify": "api",
    "write": "io",
}


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
