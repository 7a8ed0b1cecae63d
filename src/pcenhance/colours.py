"""The range that a cloud's colours really use, and the way to 8 bits and back."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

_USUAL_PEAKS = (1.0, 255.0, 65535.0)
_MOST_STRAYS = 0.01
"""The share of values at each end that may turn out to be strays."""
_MOST_OVERSHOOT = 0.001
"""The share of values that may lie outside a usual range which is kept all the same."""
_WELL_USED = 0.7  # of a usual range; colours that span less get a range of their own
_DARKEST_8BIT = 64  # integers that stay under this have fewer than 8 bits
_SAMPLE_ROWS = 1 << 18


@dataclass(frozen=True)
class ColourRange:
    """The values that 0 and 255 stand for. Those outside it, and NaN, are strays."""

    low: float = 0.0
    high: float = 255.0

    @classmethod
    def of(cls, rgb: np.ndarray) -> "ColourRange":
        """The content decides, since a type says little: LAS keeps 8 or 10 bits in 16."""
        whole = rgb.dtype.kind != "f"
        if whole and rgb.size and rgb.min() >= 0 and (top := int(rgb.max())) <= 255:
            return cls(0.0, float(255 if top >= _DARKEST_8BIT else top or 255))
        values = _without_strays(rgb[:: -(-len(rgb) // _SAMPLE_ROWS) or 1].ravel())
        if not len(values):
            return cls()
        low, high = float(values[0]), float(values[-1])
        for peak in _USUAL_PEAKS[whole:]:
            inside = np.count_nonzero((values >= 0) & (values <= peak))
            used = high - low >= _WELL_USED * peak or (whole and peak == 255)
            if used and len(values) - inside <= max(_MOST_OVERSHOOT * len(values), whole):
                return cls(0.0, peak)
        return cls(low, high if high > low else low + max(abs(low), 1.0))

    def strays(self, rgb: np.ndarray) -> np.ndarray:
        """(N,) whether a colour is over half a level outside the range, or is NaN."""
        slack = (self.high - self.low) / 510
        inside = (rgb >= np.float64(self.low - slack)) & (rgb <= np.float64(self.high + slack))
        return ~(inside[:, 0] & inside[:, 1] & inside[:, 2])

    def to_8bit(self, rgb: np.ndarray) -> np.ndarray:
        """Strays are clipped, and NaN is black."""
        if rgb.dtype == np.uint8 and self == ColourRange():
            return rgb
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.subtract(rgb, self.low, dtype=np.float64)
            scaled *= 255 / (self.high - self.low)
        np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled)
        return np.rint(scaled, out=scaled).astype(np.uint8)

    def from_8bit(self, rgb8: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        kind: np.dtype = np.dtype(dtype)
        if kind == np.uint8 and self == ColourRange():
            return rgb8
        levels = np.arange(256) * (self.high - self.low) / 255 + self.low
        return nearest_in_type(levels, kind)[rgb8]


def nearest_in_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """float64 values as the nearest finite ones of another type."""
    if dtype.kind == "f":
        top = float(np.finfo(dtype).max)
        return values.clip(-top, top).astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    return np.rint(values).clip(limits.min, np.nextafter(limits.max + 1.0, 0)).astype(dtype)


def _without_strays(values: np.ndarray) -> np.ndarray:
    """Ascending, without the few that lie half the span of the others beyond them."""
    with np.errstate(invalid="ignore"):
        values = values.astype(np.float64)
        values = np.sort(values[np.abs(values) < 1e300])
    if not len(values):
        return values
    ends = int(_MOST_STRAYS * len(values))
    low, high = values[ends], values[-1 - ends]
    margin = (high - low) / 2 if high > low else np.inf
    return values[(values >= low - margin) & (values <= high + margin)]
