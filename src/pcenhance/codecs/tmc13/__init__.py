"""G-PCC through the user's own `tmc3`, the program of MPEG's TMC13."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcenhance.codecs.tmc13.codec import Tmc13Codec

__all__ = ["Tmc13Codec"]


def __getattr__(name: str) -> object:
    # Imported on demand, so that `locate` costs neither NumPy nor Numba.
    if name == "Tmc13Codec":
        from pcenhance.codecs.tmc13.codec import Tmc13Codec

        return Tmc13Codec
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
