"""Finding the integers that a column's values stand for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pcenhance.codecs.rows.encoder.samples import sample, sampled_rows
from pcenhance.codecs.rows.forms import (
    FORMULAS,
    Form,
    Kind,
    cell_bits,
    completing,
    on_rays,
    ordinals_of,
    pixels_of,
    restore,
)
from pcenhance.codecs.rows.mixture import REACH
from pcenhance.codecs.rows.series import changes, repeated

_MOST_DECIMALS = 12
_SLACK = 2
"""A value this many floats or fewer from a lattice's point is on it, with a correction."""
_CELL_RANGE = 1 << 14
"""Cells suit a column whose largest value is less than this many times the usual one."""


@dataclass(frozen=True, eq=False)
class Fit:
    form: Form
    series: np.ndarray
    present: np.ndarray
    corrections: np.ndarray | None = None

    def taken(self, rows: np.ndarray) -> "Fit":
        present, corrections = self.present[rows], self.corrections
        if corrections is not None:
            corrections = repeated(corrections[rows], present)
        return Fit(self.form, repeated(self.series[rows], present), present, corrections)


def fit_form(values: np.ndarray, hint: tuple[float, float] | None, *, axis: bool) -> Fit:
    """An `axis` keeps its origin and its proportions, so it gets no palette of floats."""
    if values.dtype == np.float64 and _are_single(sample(values, 64)) and _are_single(values):
        narrow = fit_form(values.astype(np.float32), hint, axis=axis)
        return replace(narrow, form=replace(narrow.form, single=True))
    ordinals, present = ordinals_of(values), np.ones(len(values), bool)
    if values.dtype.kind == "f" and (finite := np.isfinite(values)).any():
        with np.errstate(all="ignore"):
            some = sample(values if finite.all() else values[finite])
            form = _lattice(some, hint)
            if form is None and (axis or 2 * len(np.unique(some)) > len(some)):
                form = _cells(some, np.abs(values[finite]).max())
            if form is not None and (fit := _fit(form, values, ordinals, finite)):
                return fit
        present = finite
    factor, shift, series = _reduced(repeated(ordinals, present))
    plain = (factor, shift) == (1, 0)
    return Fit(Form() if plain else Form(Kind.ORDINAL, factor, shift), series, present)


def _are_single(values: np.ndarray) -> bool:
    """Only the usual NaN is sure to keep its bits through a cast on every machine."""
    with np.errstate(all="ignore"):
        back = np.where(np.isnan(values), np.nan, values.astype(np.float32).astype(np.float64))
    return np.array_equal(back.view(np.int64), values.view(np.int64))


def _reduced(whole: np.ndarray) -> tuple[int, int, np.ndarray]:
    """A factor, a shift, and the series that they turn into `whole`."""
    low, high = int(whole.min()), int(whole.max())
    if high - low >= 1 << 63:
        return 1, 0, whole
    factor = int(np.gcd.reduce(sample(whole, 256) - low))
    if factor != 1 and (factor == 0 or ((whole - low) // factor * factor != whole - low).any()):
        factor = max(int(np.gcd.reduce(whole - low)), 1)
    shift = low if max(-low, high) > REACH else low % factor
    return factor, shift, whole if (factor, shift) == (1, 0) else (whole - shift) // factor


def _wholes(form: Form, values: np.ndarray) -> np.ndarray:
    reals = values.astype(np.float64) - form.offset
    steps = reals * form.scale if form.kind == Kind.QUOTIENT else reals / form.scale
    if form.kind == Kind.CELL:
        return np.floor(steps) + (steps > 0) - (np.signbit(values) & (steps == 0))
    return np.rint(steps)


def _fit(form: Form, values: np.ndarray, ordinals: np.ndarray, finite: np.ndarray) -> Fit | None:
    wholes = _wholes(form, values)
    present = finite & (np.abs(wholes) < REACH)
    if not present.any():
        return None
    whole = repeated(wholes, present).astype(np.int64)
    corrections = ordinals - restore(form, whole, values.dtype)
    if form.kind == Kind.CELL:
        corrections *= present
        fits = not (corrections >> cell_bits(form, whole, values.dtype)).any()
        return Fit(form, whole, present, corrections) if fits else None
    factor, shift, series = _reduced(whole)
    form = replace(form, factor=factor, shift=shift)
    return Fit(form, series, present, repeated(corrections, present))


def _lattice(some: np.ndarray, hint: tuple[float, float] | None) -> Form | None:
    """The coarsest lattice that holds nearly all of these finite values."""
    ordinals, ulp = ordinals_of(some), float(np.median(np.spacing(np.abs(some)).astype(float)))

    def share(form: Form, slack: int) -> float:
        wholes = np.nan_to_num(_wholes(form, some)).clip(-REACH, REACH).astype(np.int64)
        misses = restore(form, wholes, some.dtype) - ordinals
        return float(np.mean((misses >= -slack) & (misses <= slack) | (some == 0)))

    if hint is not None and np.isfinite(hint).all() and hint[0] > 0:
        hinted = Form(Kind.MULTIPLE, scale=float(hint[0]), offset=float(hint[1]))
        if share(hinted, 0) > 0.9:
            return hinted
    for step, forms in _lattices(some):
        if step < 1.5 * ulp:
            break
        if share(forms[0], 0) > 0.98:
            return forms[0]
        if step > 12 * ulp and max(share(form, _SLACK) for form in (forms[0], forms[-1])) > 0.98:
            return max(forms, key=lambda form: share(form, 0))
    return None


def _lattices(some: np.ndarray) -> Iterator[tuple[float, list[Form]]]:
    """Steps from coarse to fine, each with the ways in which a program might have computed it."""
    distinct = np.unique(some).astype(np.float64)
    gaps = np.sort(np.diff(distinct))
    coarsest = 1.01 * gaps[len(gaps) // 8] if len(gaps) else 1.0
    fractions, exponents = np.frexp(distinct[distinct != 0])
    digits = (fractions * 2.0**53).astype(np.int64)
    binary = float(np.ldexp((digits & -digits).astype(float), exponents - 53).min(initial=1))
    for decimals in range(_MOST_DECIMALS + 1):
        step = 1 / 10**decimals
        if binary >= step:
            break
        if step <= coarsest:
            quotient, multiple = (
                Form(Kind.QUOTIENT, scale=float(10**decimals)),
                Form(Kind.MULTIPLE, scale=step),
            )
            yield step, [quotient, multiple, replace(multiple, offset=float(distinct[0]))]
    yield binary, [Form(Kind.MULTIPLE, scale=binary)]


def _cells(some: np.ndarray, largest: np.floating) -> Form | None:
    """Cells as wide as the largest value's floats are apart, if the values' sizes differ."""
    sizes = np.abs(some[some != 0]).astype(np.float64)
    if not len(sizes) or float(largest) > _CELL_RANGE * np.median(sizes):
        return None
    step = float(np.spacing(largest))
    alike = step == float(np.spacing(np.abs(some).min())) and (some.min() > 0 or some.max() < 0)
    if alike or not 1e-300 < step < 1e300:
        return None
    return Form(Kind.CELL, scale=step * (4 if some.itemsize == 8 else 1))


def fit_unit(values: np.ndarray, one: np.ndarray, other: np.ndarray, plain: Fit) -> Fit | None:
    """The last part of a unit vector, if its corrections are much smaller than its plain steps."""
    if values.dtype.kind != "f" or not plain.present.all():
        return None
    dtype, signs = plain.form.coded_type(values.dtype), np.signbit(values).astype(np.int64)
    corrections = ordinals_of(values.astype(dtype)) - completing(signs, one, other, dtype)
    own, usual = (np.frexp(sample(each))[1].mean() for each in (corrections, changes(plain.series)))
    if own + 4 > usual:
        return None
    return Fit(Form(Kind.UNIT, single=plain.form.single), signs, plain.present, corrections)


def fit_ray(values: np.ndarray, depths: np.ndarray, width: int) -> Fit | None:
    """A pinhole camera's x or y, if the column is one."""
    if values.dtype.kind != "f" or depths.dtype.kind != "f":
        return None
    present = np.isfinite(values) & np.isfinite(depths)
    usable = np.flatnonzero(present & (depths != 0))
    rows, ordinals = usable[sampled_rows(len(usable), 1024)], ordinals_of(values)
    for kind, pixels in (Kind.COLUMN_RAY, rows % width), (Kind.ROW_RAY, rows // width):
        if len(rows) < 64 or pixels.min() == pixels.max():
            continue
        with np.errstate(all="ignore"):
            ratios, spread = values[rows] / depths[rows].astype(np.float64), pixels - pixels.mean()
            focal = (spread * spread).sum() / (spread * ratios).sum()
            centre = pixels.mean() - focal * ratios.mean()
            if not np.abs(ratios * focal + centre - pixels).max() < 0.01:
                continue
        forms = [
            Form(kind, formula, 0, round(float(focal), places), round(float(centre), centre_places))
            for places in (1, 2, 3, 4, 9)
            for centre_places in {1, places}
            for formula in range(FORMULAS)
        ]

        def misses(form: Form, pixels: np.ndarray = pixels) -> int:
            found = on_rays(form, depths[rows], pixels, values.dtype)
            return int(np.abs(found - ordinals[rows]).clip(0, 16).sum())

        form = min(forms, key=misses)
        found = on_rays(form, depths, pixels_of(form, len(values), width), values.dtype)
        series = np.zeros(len(values), np.int64)
        return Fit(form, series, present, repeated(ordinals - found, present))
    return None
