"""What to ask of the encoder. This module is light, so that `--help` can import it."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

from pcenhance.errors import InputError
from pcenhance.limits import MAX_DENOMINATOR, MAX_QP, MIN_QP

CODECS = ("auto", "tmc13", "builtin")
ENHANCEMENTS = ("all", "geometry", "none")
RATES = {
    "r01": (Fraction(1, 8), 51),
    "r02": (Fraction(1, 4), 46),
    "r03": (Fraction(1, 2), 40),
    "r04": (Fraction(3, 4), 34),
    "r05": (Fraction(7, 8), 28),
}
"""The scale and QP of each rate in UGAE's Table I."""
DEFAULT_SCALE, DEFAULT_QP = Fraction(1, 2), 28


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Give at most one of `rate`, `lossless`, and `scale` with `qp`."""

    codec: str = "auto"
    rate: str | None = None
    scale: Fraction | float | str | None = None
    qp: int | None = None
    lossless: bool = False
    enhance: str = "all"
    voxel_size: float | None = None
    drop: Collection[str] = ()
    """Names of properties, "rgb" or "faces"."""
    only: Collection[str] | None = None
    """The names to keep, in place of `drop`."""

    def __post_init__(self) -> None:
        _one_of("codec", self.codec, CODECS)
        _one_of("enhance", self.enhance, ENHANCEMENTS)
        if self.rate is not None:
            _one_of("rate", self.rate, RATES)
        manual = self.scale is not None or self.qp is not None
        if (self.rate is not None) + manual + self.lossless > 1:
            raise InputError("give only one of --rate, --lossless, and --scale with --qp")
        if self.qp is not None and self.qp not in range(MIN_QP, MAX_QP + 1):
            raise InputError(f"the QP must be a whole number from {MIN_QP} to {MAX_QP}")
        if self.voxel_size is not None and not 0 < self.voxel_size < math.inf:
            raise InputError(f"the voxel size must be a positive number, not {self.voxel_size}")
        if self.drop and self.only is not None:
            raise InputError("give only one of --drop and --only")
        self.scale_and_qp()

    @property
    def asks_for_lossy(self) -> bool:
        return any(x is not None for x in (self.rate, self.scale, self.qp, self.voxel_size))

    def scale_and_qp(self) -> tuple[Fraction, int]:
        """For lossy coding."""
        if self.rate is not None:
            return RATES[self.rate]
        qp = DEFAULT_QP if self.qp is None else int(self.qp)
        try:
            scale = Fraction(DEFAULT_SCALE if self.scale is None else self.scale)
        except (ArithmeticError, ValueError) as error:
            raise InputError(f"the scale must be like 0.5 or 3/4, not {self.scale!r}") from error
        if not 1 / MAX_DENOMINATOR <= scale <= 1:
            raise InputError(f"the scale must be from 1/{MAX_DENOMINATOR} to 1, not {self.scale}")
        return scale.limit_denominator(MAX_DENOMINATOR), qp


def _one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
