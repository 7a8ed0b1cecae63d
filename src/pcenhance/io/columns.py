"""Between a cloud and the named columns that file formats hold."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from pcenhance.cloud import PointCloud, all_finite, colour_range, from_8bit, to_8bit
from pcenhance.errors import InputError, OutputError
from pcenhance.limits import check_size

Columns = dict[str, np.ndarray]

XYZ = ("x", "y", "z")
RGB = ("red", "green", "blue")
NORMAL = ("nx", "ny", "nz")
_COLOUR_NAMES = (RGB, ("r", "g", "b"), ("diffuse_red", "diffuse_green", "diffuse_blue"))

BLOCK_ROWS = 1 << 16
"""Rows converted at a time, so that working memory does not grow with the cloud."""


def blocks(count: int) -> Iterator[slice]:
    """Slices that cover `count` rows."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, count, BLOCK_ROWS))


def check_claim(points: int, fields: int, needed: int, held: int) -> None:
    """Refuse a header whose points are over a limit or need more bytes than the file holds."""
    if points <= 0:
        raise InputError("it holds no points")
    check_size(points, fields - len(XYZ + RGB))
    if needed > held:
        raise InputError(f"it is truncated: too short for the {points:,} points it declares")


def split_records(records: np.ndarray) -> Columns:
    """A view of each field of a structured array."""
    return {name: records[name] for name in records.dtype.names or ()}


def numbered(name: str, count: int) -> list[str]:
    """The column names of a field that has `count` values for each point."""
    return [name] if count == 1 else [f"{name}_{index}" for index in range(count)]


def add(columns: Columns, names: Iterable[str], parts: Iterable[np.ndarray]) -> None:
    """Add columns, none of which may replace another."""
    for name, values in zip(names, parts, strict=True):
        if name in columns:
            raise InputError(f"it has two columns named {name!r}")
        columns[name] = values


def to_cloud(
    columns: Mapping[str, np.ndarray],
    left_out: Mapping[str, int] | None = None,
    metadata: Mapping[str, bytes] | None = None,
) -> PointCloud:
    """Find position and colour by name, and copy the rows that have a finite position."""
    rest = dict(columns)
    xyz = _pop_triple(rest, [XYZ])
    if xyz is None:
        raise InputError(f"it has no x, y and z, only {list(rest)[:12]}")
    rgb = _pop_triple(rest, _COLOUR_NAMES)
    count = len(xyz)
    if count == 0:
        raise InputError("it holds no points")
    if not all_finite(xyz):
        keep = np.isfinite(xyz).all(axis=1)
        if not keep.any():
            raise InputError("it holds no points with a finite position")
        xyz = xyz[keep]
        rgb = None if rgb is None else rgb[keep]
        rest = {name: values[keep] for name, values in rest.items()}
    counts = {**(left_out or {}), "non-finite rows": count - len(xyz)}
    return PointCloud(
        xyz,
        rgb,
        {name: _owned(values) for name, values in rest.items()},
        metadata or {},
        {name: number for name, number in counts.items() if number},
    )


def _owned(values: np.ndarray) -> np.ndarray:
    return np.require(values, values.dtype.newbyteorder("="), ["C", "O", "W", "E"])


def _pop_triple(columns: Columns, spellings: Sequence[Sequence[str]]) -> np.ndarray | None:
    by_lower = {name.lower(): name for name in columns}
    for spelling in spellings:
        names = [name if name in columns else by_lower.get(name, "") for name in spelling]
        if all(names):
            parts = [columns.pop(name) for name in names]
            triple = np.empty((len(parts[0]), 3), np.result_type(*parts).newbyteorder("="))
            for axis, part in enumerate(parts):
                triple[:, axis] = part
            return triple
    return None


def from_cloud(cloud: PointCloud) -> Columns:
    """Views of x, y, z, then red, green, blue, then the properties."""
    columns = dict(zip(XYZ, cloud.xyz.T, strict=True))
    if cloud.rgb is not None:
        columns.update(zip(RGB, cloud.rgb.T, strict=True))
    for name, values in cloud.properties.items():
        if name in columns:
            raise OutputError(f"the property {name!r} has the name of a position or colour column")
        columns[name] = values
    return columns


def with_plain_names(columns: Columns, forbidden: str = r"[^!-~]") -> Columns:
    """Put `_` for the characters that a header of space-separated ASCII cannot hold."""
    renamed: Columns = {}
    for name, values in columns.items():
        plain = re.sub(forbidden, "_", name)
        if plain in renamed:
            raise OutputError(f"two properties would both be named {plain!r} in this format")
        renamed[plain] = values
    return renamed


def cast_exactly(values: np.ndarray, *dtypes: DTypeLike) -> np.ndarray | None:
    """The values in the first of the types that changes none of them, if there is one."""
    for dtype in dtypes:
        if values.dtype == dtype:
            return values
        with np.errstate(invalid="ignore", over="ignore"):
            cast = values.astype(dtype)
            back = cast.astype(values.dtype)
        # The way back alone would miss a wrap between signed and unsigned.
        if np.array_equal(back, values, equal_nan=True) and np.array_equal(cast < 0, values < 0):
            return cast
    return None


def without_float16(values: np.ndarray) -> np.ndarray:
    """The values in a type that file formats have."""
    return values.astype(np.float32) if values.dtype == np.float16 else values


def exactly_8bit(rgb: np.ndarray) -> np.ndarray | None:
    """The colours as uint8, if they have no more than 256 evenly spaced levels."""
    peak = colour_range(rgb)
    rgb8 = to_8bit(rgb, peak)
    return rgb8 if rgb8 is rgb or np.array_equal(from_8bit(rgb8, rgb.dtype, peak), rgb) else None


def write_records(file: BinaryIO, columns: Columns) -> None:
    """Write the columns as packed little-endian rows."""
    dtype = np.dtype([(name, values.dtype.newbyteorder("<")) for name, values in columns.items()])
    for rows in blocks(len(columns["x"])):
        records = np.empty(len(columns["x"][rows]), dtype)
        for name, values in columns.items():
            records[name] = values[rows]
        file.write(records.data)
