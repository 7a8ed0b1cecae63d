"""How a series of integers stands for a column's values, bit for bit.

A value's ordinal is the value itself if it is an integer, and its place among all floats of its
type otherwise. A form gives an ordinal for each row, to which a correction may then be added.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pcenhance.codecs.rows.channel import Channel
from pcenhance.stream.fields import damaged

FORMULAS = 7
_DEPTH_STEPS = 5000
"""In a metre. Depth images hold millimetres, or fifths of them."""


class Kind(IntEnum):
    """The numbers are part of the stream format. `whole` is the series × factor + shift."""

    PLAIN = 0
    """The ordinal is the series."""
    ORDINAL = 1
    """The ordinal is `whole`."""
    MULTIPLE = 2
    """The value is whole × scale + offset."""
    QUOTIENT = 3
    """The value is whole / scale + offset."""
    CELL = 4
    """Raw bits say which float it is in a cell `scale` wide. Cell 0 is zero, and 1 starts there."""
    COLUMN_RAY = 5
    """The value is (pixel's column - offset) × depth / scale, and the series is unused."""
    ROW_RAY = 6
    UNIT = 7
    """The value makes a unit vector with its first two parents. The series is its sign bit."""


@dataclass(frozen=True)
class Form:
    kind: Kind = Kind.PLAIN
    factor: int = 1
    """For a ray, which formula."""
    shift: int = 0
    scale: float = 1.0
    offset: float = 0.0
    single: bool = False
    """Whether a float64 column holds only float32 values, which are then coded as such."""

    def coded_type(self, dtype: np.dtype) -> np.dtype:
        return np.dtype(np.float32) if self.single else dtype

    @property
    def is_ray(self) -> bool:
        return self.kind in (Kind.COLUMN_RAY, Kind.ROW_RAY)


def code_form(channel: Channel, form: Form, dtype: np.dtype) -> Form:
    last = max(Kind) if dtype.kind == "f" else Kind.ORDINAL
    word = channel.number(2 * form.kind + form.single, "form of a column", 2 * last + 1)
    kind, single = Kind(word >> 1), bool(word & 1)
    if single and dtype != np.float64:
        raise damaged("its form of a column is impossible")
    if kind in (Kind.PLAIN, Kind.UNIT):
        return Form(kind, single=single)
    most = FORMULAS - 1 if kind >= Kind.COLUMN_RAY else (1 << 63) - 1
    factor, shift = channel.number(form.factor, "factor", most), channel.signed(form.shift, "shift")
    if kind == Kind.ORDINAL:
        return Form(kind, factor, shift, single=single)
    scale, offset = channel.real(form.scale, "scale"), channel.real(form.offset, "offset")
    return Form(kind, factor, shift, scale, offset, single)


def ordinals_of(values: np.ndarray) -> np.ndarray:
    """int64. A uint64 of 2^63 or more wraps round."""
    if values.dtype.kind != "f":
        return values.astype(np.int64)
    return _mirrored(values.view(f"i{values.itemsize}")).astype(np.int64, copy=False)


def values_of(ordinals: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "f":
        return ordinals.astype(dtype)
    return _mirrored(ordinals.astype(f"i{dtype.itemsize}", copy=False)).view(dtype)


def _mirrored(bits: np.ndarray) -> np.ndarray:
    """Negative floats count down from -1, which is negative zero."""
    return bits ^ (bits >> 8 * bits.itemsize - 1 & np.iinfo(bits.dtype).max)


def restore(form: Form, series: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The ordinals that a form of kind CELL or below gives."""
    whole = series if (form.factor, form.shift) == (1, 0) else series * form.factor + form.shift
    if form.kind <= Kind.ORDINAL:
        return whole
    if form.kind == Kind.CELL:
        whole = whole - (whole > 0)
    with np.errstate(all="ignore"):
        scaled = whole / form.scale if form.kind == Kind.QUOTIENT else whole * form.scale
        return _rounded(scaled + form.offset, dtype)


def cell_bits(form: Form, series: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """How many bits tell apart the floats in each row's cell."""
    last = restore(form, series + 1, dtype) - restore(form, series, dtype) - 1
    return np.frexp(np.maximum(last, 0))[1]


def pixels_of(form: Form, count: int, width: int) -> np.ndarray:
    return np.arange(count) % width if form.kind == Kind.COLUMN_RAY else np.arange(count) // width


def on_rays(form: Form, depths: np.ndarray, pixels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The ordinals that a ray gives, rounded step by step as one camera driver or another does."""
    with np.errstate(all="ignore"):
        exact, single = depths.astype(np.float64), np.float32
        if form.factor < 2:
            exact = np.rint(exact * _DEPTH_STEPS) / _DEPTH_STEPS if form.factor else exact
            return _rounded((pixels - form.offset) * exact / form.scale, dtype)
        u, z, focal = (
            (pixels - form.offset).astype(single),
            exact.astype(single),
            single(form.scale),
        )
        inverse = single(1) / focal
        formulas = (
            lambda: u * z * inverse,
            lambda: u * z / focal,
            lambda: u / focal * z,
            lambda: u * inverse * z,
            lambda: u * np.rint(z * single(1000)) * (single(0.001) / focal),
        )
        return _rounded(formulas[form.factor - 2](), dtype)


def completing(
    signs: np.ndarray, one: np.ndarray, other: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """The ordinals of the third part of a unit vector."""
    with np.errstate(all="ignore"):
        a, b = one.astype(np.float64), other.astype(np.float64)
        sizes = np.sqrt(1 - a * a - b * b)
        return _rounded(np.where(signs != 0, -sizes, sizes), dtype)


def _rounded(reals: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The bits of a computed NaN differ between machines, so it counts as zero."""
    reals[np.isnan(reals)] = 0
    return ordinals_of(reals.astype(dtype, copy=False))
