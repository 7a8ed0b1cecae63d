"""What to ask of the encoder. This module is light, so that `--help` can import it."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from pcenhance.errors import InputError
from pcenhance.limits import MAX_DENOMINATOR, MAX_QP, MIN_QP, QP_STEPS

CODECS = ("auto", "tmc13", "builtin")
ENHANCEMENTS = ("all", "geometry", "none")
ORDERS = ("keep", "any")
RATES = {
    "r01": (Fraction(1, 8), 51),
    "r02": (Fraction(1, 4), 46),
    "r03": (Fraction(1, 2), 40),
    "r04": (Fraction(3, 4), 34),
    "r05": (Fraction(7, 8), 28),
}
"""The scale and QP of each rate in UGAE's Table I."""
LADDER = {
    1: (Fraction(1, 8), 46),
    2: (Fraction(1, 6), 42),
    3: (Fraction(1, 5), 38),
    4: (Fraction(1, 4), 35),
    5: (Fraction(1, 3), 32),
    6: (Fraction(1, 2), 28),
    7: (Fraction(2, 3), 24),
    8: (Fraction(7, 8), 20),
    9: (Fraction(1), 16),  # at 15, TMC13 spends a sixth more bits for 0.3 dB
}
"""The scale and QP of each quality. Both move at every step, so colourless clouds climb too."""
DEFAULT_QUALITY = 6
DEFAULT_SCALE, DEFAULT_QP = LADDER[DEFAULT_QUALITY]
TARGET_SHARE = 0.95
"""A stream that takes this much of its target is near enough."""
NO_LARGER = "that is no larger"
"""Why a stream is lossless when a lossy one was to be made."""
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmg])(i?))?b?", re.IGNORECASE | re.ASCII)
_METRES = {"um": 1e-6, "µm": 1e-6, "mm": 1e-3, "cm": 0.01, "dm": 0.1, "m": 1, "km": 1000}
_METRES |= {"in": 0.0254, "ft": 0.3048}
_LENGTH = re.compile(rf"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) *({'|'.join(_METRES)})?")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Give at most one of `quality`, a target, `rate`, `max_error`, `lossless`, and `scale`."""

    codec: str = "auto"
    quality: int | None = None
    target_bpp: float | None = None
    target_size: int | str | None = None
    """In bytes, or as in "500k"."""
    rate: str | None = None
    scale: Fraction | float | str | None = None
    qp: float | None = None
    lossless: bool = False
    enhance: str = "all"
    voxel_size: float | None = None
    drop: Collection[str] = ()
    """Names of properties, "rgb" or "faces"."""
    only: Collection[str] | None = None
    """The names to keep, in place of `drop`."""
    max_error: float | str | None = None
    """In the cloud's units, or as in "5mm"."""
    precision: Mapping[str, float | str] = field(default_factory=dict)
    """A step for each of some columns."""
    order: str | None = None
    """Whether a lossless stream must "keep" the rows' order, or may have "any"."""

    def __post_init__(self) -> None:
        _one_of("codec", self.codec, CODECS)
        _one_of("enhance", self.enhance, ENHANCEMENTS)
        if self.rate is not None:
            _one_of("rate", self.rate, RATES)
        if self.quality is not None and self.quality not in LADDER:
            raise InputError(f"the quality must be a whole number from 1 to {len(LADDER)}")
        if self._lossy_choices + self.lossless + (self.max_error is not None) > 1:
            raise InputError(
                "give only one of --quality, --target-bpp, --target-size, --rate, --max-error, "
                "--lossless, and --scale with --qp"
            )
        if self.target_bpp is not None and not 0 < self.target_bpp < math.inf:
            raise InputError(f"the target must be a positive number of bits, not {self.target_bpp}")
        if self.qp is not None and not MIN_QP <= self.qp <= MAX_QP:
            raise InputError(f"the QP must be from {MIN_QP} to {MAX_QP}, not {self.qp:g}")
        if self.voxel_size is not None and not 0 < self.voxel_size < math.inf:
            raise InputError(f"the voxel size must be a positive number, not {self.voxel_size}")
        if self.drop and self.only is not None:
            raise InputError("give only one of --drop and --only")
        self._check_exactness()
        self.error_bound()
        self.scale_and_qp()
        self.target_bytes(1)

    def _check_exactness(self) -> None:
        """Refuse options that would have no effect together."""
        rounds = self.max_error is not None or bool(self.precisions())
        if self.order is not None:
            _one_of("order", self.order, ORDERS)
        if self.lossless and (self.precision or self.voxel_size is not None):
            raise InputError("--lossless cannot go with --precision or --voxel-size: leave one out")
        if self.max_error is not None and self.voxel_size is not None:
            raise InputError("give only one of --max-error and --voxel-size")
        if self.enhance != "all" and (self.lossless or rounds) and not self.resamples:
            raise InputError("--enhance is for a quality, a rate or a target: leave it out")
        if self.order == "keep" and self.resamples:
            raise InputError(
                "a quality or a target cannot keep the order: give --max-error instead"
            )
        if self.order == "any" and rounds and not self.resamples:
            raise InputError("--max-error and --precision always keep the order")

    @property
    def _lossy_choices(self) -> int:
        manual = self.qp if self.scale is None else self.scale
        choices = self.quality, self.target_bpp, self.target_size, self.rate, manual
        return sum(choice is not None for choice in choices)

    @property
    def resamples(self) -> bool:
        """Whether it asks for lossy coding on voxels, or for a size."""
        return bool(self._lossy_choices) or self.voxel_size is not None

    def error_bound(self) -> tuple[float, bool] | None:
        """Any `max_error`, and whether it is in metres."""
        if self.max_error is None:
            return None
        match = _LENGTH.fullmatch(str(self.max_error).strip().lower())
        if not match or not 0 < float(match[1]) < 1e150:
            raise InputError(
                f"the error must be a positive length like 0.01 or 5mm, not {self.max_error!r}"
            )
        return float(match[1]) * _METRES.get(match[2], 1), match[2] is not None

    def precisions(self) -> dict[str, float]:
        steps = {}
        for name, given in self.precision.items():
            try:
                steps[name] = float(given)
            except (TypeError, ValueError):
                steps[name] = 0
            if not 0 < steps[name] < math.inf:
                raise InputError(f"the step of {name!r} must be a positive number, not {given!r}")
        return steps

    def target_bytes(self, points: int) -> int | None:
        """The most that the stream of a cloud may take, if there is a target."""
        if self.target_bpp is not None:
            return int(Fraction(self.target_bpp) * points / 8)
        if self.target_size is None:
            return None
        if not (match := _SIZE.fullmatch(str(self.target_size).strip())):
            raise InputError(f"the size must be like 80000, 500k or 1.5M, not {self.target_size!r}")
        number, prefix, binary = match.groups()
        power = "kmg".index(prefix.lower()) + 1 if prefix else 0
        return int(Fraction(number) * (1024 if binary else 1000) ** power)

    def scale_and_qp(self) -> tuple[Fraction, float]:
        """For lossy coding."""
        if self.rate is not None:
            return RATES[self.rate]
        if self.quality is not None:
            return LADDER[self.quality]
        qp = DEFAULT_QP if self.qp is None else legal_qp(self.qp)
        try:
            scale = Fraction(DEFAULT_SCALE if self.scale is None else self.scale)
        except (ArithmeticError, ValueError) as error:
            raise InputError(f"the scale must be like 0.5 or 3/4, not {self.scale!r}") from error
        if not 1 / MAX_DENOMINATOR <= scale <= 1:
            raise InputError(f"the scale must be from 1/{MAX_DENOMINATOR} to 1, not {self.scale}")
        return scale.limit_denominator(MAX_DENOMINATOR), qp


def legal_qp(qp: float) -> float:
    """The nearest eighth, as an int if it is whole."""
    eighths = round(qp * QP_STEPS)
    return eighths / QP_STEPS if eighths % QP_STEPS else eighths // QP_STEPS


def _one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
