"""Colours as levels from 0 to 255 of the range that the reference really uses."""

from dataclasses import dataclass

import numpy as np

from pcenhance.colours import ColourRange

# How a change of format rescales colours: between peaks of 1, 255 and 65535, or by a byte.
_GAINS = (255.0, 256.0, 257.0, 65535.0)
_QUANTILES = np.linspace(0.05, 0.95, 10)
_SAMPLE = 50_000
_CONVINCING = 4  # times nearer than the colours as they are
_WHOLE = 1e-3  # of a level


@dataclass(frozen=True, eq=False)
class Levels:
    values: np.ndarray
    """(N, 3) uint8 if all are whole, so that pc_error's rounding applies; otherwise float32."""
    strays: int
    """The points whose colour lay outside the range or was NaN, and has been clipped."""

    @classmethod
    def of(cls, rgb: np.ndarray, span: ColourRange) -> "Levels":
        if rgb.dtype == np.uint8 and span == ColourRange():
            return cls(rgb, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            levels = np.subtract(rgb, span.low, dtype=np.float64) * (255 / (span.high - span.low))
        levels = np.fmin(np.fmax(levels, 0), 255).astype(np.float32)
        whole = np.abs(levels - np.rint(levels)).max() < _WHOLE
        return cls(as_bytes(levels) if whole else levels, int(span.strays(rgb).sum()))


def as_bytes(levels: np.ndarray) -> np.ndarray:
    return levels if levels.dtype == np.uint8 else np.rint(levels).astype(np.uint8)


def real_range(rgb: np.ndarray) -> ColourRange:
    """Bytes keep all of theirs however dark they are, as in pc_error."""
    return ColourRange() if rgb.dtype == np.uint8 else ColourRange.of(rgb)


def matching_range(rgb: np.ndarray, reference: np.ndarray, span: ColourRange) -> ColourRange:
    """What the reference's range `span` is in the numbers of a copy, whose format may differ."""
    if rgb.dtype == reference.dtype == np.uint8:
        return span
    gains = [*_GAINS, *(1 / gain for gain in _GAINS)]
    others = [ColourRange(span.low * gain, span.high * gain) for gain in gains]
    others += [ColourRange(0.0, peak) for peak in (1.0, 255.0, 65535.0)]

    def outline(colours: np.ndarray, ends: ColourRange) -> np.ndarray:
        return np.quantile(Levels.of(colours, ends).values, _QUANTILES, axis=0)

    ours, theirs = (each[:: len(each) // _SAMPLE + 1] for each in (reference, rgb))
    wanted = outline(ours, span)
    plain, *misses = (np.abs(outline(theirs, each) - wanted).mean() for each in (span, *others))
    return others[int(np.argmin(misses))] if _CONVINCING * min(misses) < plain else span
