"""What a user asks of the upsampler."""

from dataclasses import dataclass

from pcenhance.errors import InputError
from pcenhance.upsampling.allotment import MAX_RATIO

DEFAULT_RATIO = 4.0


@dataclass(frozen=True)
class Request:
    ratio: float | None = None
    """It is None only if a spacing is given."""
    spacing: float | None = None
    """The side of the square of surface for each point, in the unit of z."""
    keep_input: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.spacing is None:
            ratio = DEFAULT_RATIO if self.ratio is None else float(self.ratio)
            if not 1 < ratio <= MAX_RATIO:
                raise InputError(
                    f"the ratio must be above 1 and at most {MAX_RATIO}, not {ratio:g}"
                )
            object.__setattr__(self, "ratio", ratio)
        elif self.ratio is not None:
            raise InputError("give only one of a ratio and a spacing")
        elif not 1e-100 < self.spacing < 1e100:
            raise InputError(f"the spacing must be a length above 0, not {self.spacing:g}")
        if self.seed < 0:
            raise InputError(f"the seed must not be negative, not {self.seed}")

    @property
    def cell(self) -> float:
        """The area that the spacing asks for."""
        assert self.spacing is not None
        return self.spacing * self.spacing
