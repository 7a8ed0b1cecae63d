"""The named columns that file formats hold, and the way from them to a cloud's parts."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError
from pcenhance.limits import check_size
from pcenhance.roles import RGB, XYZ

Columns = dict[str, np.ndarray]
Types = dict[str, np.dtype]

NORMAL = ("nx", "ny", "nz")
COLOUR_NAMES = (
    RGB,
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("rf", "gf", "bf"),
)
SKIPPED = "_"
"""Among the names that a user gives, a column to leave out."""

BLOCK_ROWS = 1 << 16
"""Rows converted at a time, so that working memory does not grow with the cloud."""


def length(block: Columns) -> int:
    return len(next(iter(block.values())))


def cut(table: Columns) -> Iterator[Columns]:
    """Views of the rows, a block at a time."""
    for start in range(0, length(table), BLOCK_ROWS):
        yield {name: values[start : start + BLOCK_ROWS] for name, values in table.items()}


def check_claim(points: int, fields: int, needed: int, held: int) -> None:
    """Refuse a header whose points are over a limit or need more bytes than the file holds."""
    if points <= 0:
        raise InputError("it holds no points")
    check_size(points, fields - len(XYZ + RGB))
    if needed > held:
        raise InputError(f"it is truncated: too short for the {points:,} points it declares")


def numbered(name: str, count: int) -> list[str]:
    """The column names of a field that has `count` values for each point."""
    return [name] if count == 1 else [f"{name}_{index}" for index in range(count)]


def add(columns: Columns, names: Iterable[str], parts: Iterable[np.ndarray]) -> None:
    """Add columns, none of which may replace another."""
    for name, values in zip(names, parts, strict=True):
        if name in columns:
            raise InputError(f"it has two columns named {name!r}")
        columns[name] = values


def find(names: Collection[str], spellings: Iterable[Sequence[str]]) -> list[str]:
    """The columns that have the first spelling to be found, in any letter case. Or none."""
    by_lower = {name.lower(): name for name in names}
    for spelling in spellings:
        found = [name if name in names else by_lower.get(name, "") for name in spelling]
        if all(found):
            return found
    return []


def usual_names(names: Collection[str]) -> list[str]:
    """The names, with position and colour spelt as a cloud's are."""
    renamed = dict(zip(find(names, [XYZ]), XYZ, strict=False))
    renamed |= zip(find(names, COLOUR_NAMES), RGB, strict=False)
    return [renamed.get(name, name) for name in names]


def given_names(columns: Sequence[str] | str) -> list[str]:
    """Check the names of `--columns`."""
    listed = columns.split(",") if isinstance(columns, str) else columns
    names = usual_names([name.strip() for name in listed])
    kept = [name for name in names if name != SKIPPED]
    if not set(XYZ) <= set(kept) or not all(kept) or len(set(kept)) < len(kept):
        raise InputError(
            f"--columns needs x, y and z, and a name of its own or {SKIPPED} for every column"
        )
    return names


def to_parts(
    blocks: Iterable[Columns],
    count: int,
    rows: int,
    *,
    metadata: Mapping[str, bytes] | None = None,
    left_out: Mapping[str, int] | None = None,
    width: int = 0,
    **fields: Any,
) -> Iterator[PointCloud]:
    """Copy `count` rows, in blocks of any size, into parts. Position and colour go by name.

    The blocks run out before the last part is made. So their source can make its last checks
    first, and add to `metadata`.
    """
    if count == 0:
        raise InputError("it holds no points")
    rows = max(rows // width, 1) * width if width else max(rows, 1)
    counts = {name: number for name, number in (left_out or {}).items() if number}
    blocks = iter(blocks)
    rest = next(blocks)
    axes, channels = find(rest, [XYZ]), find(rest, COLOUR_NAMES)
    if not axes:
        raise InputError(f"it has no x, y and z, only {list(rest)[:12]}")
    for start in range(0, count, rows):
        size = min(rows, count - start)
        xyz = _room((size, 3), [rest[name] for name in axes])
        rgb = _room((size, 3), [rest[name] for name in channels]) if channels else None
        properties = {k: _room((size,), [v]) for k, v in rest.items() if k not in axes + channels}
        targets = properties | dict(zip(axes, xyz.T, strict=True))
        targets |= zip(channels, () if rgb is None else rgb.T, strict=True)
        rest = _fill(targets, rest, blocks)
        if start + size == count and length(rest) + sum(map(length, blocks)):
            raise InputError(f"it holds more than the {count:,} points it declares")
        yield PointCloud.from_rows(
            xyz,
            rgb,
            properties,
            metadata=dict(metadata or {}),
            left_out={} if start else counts,
            width=width,
            **fields,
        )


def _room(shape: tuple[int, ...], like: list[np.ndarray]) -> np.ndarray:
    return np.empty(shape, np.result_type(*like).newbyteorder("="))


def _fill(targets: Columns, rest: Columns, blocks: Iterator[Columns]) -> Columns:
    """Copy from what is left of one block and then from more. It returns what is left."""
    at, size = 0, length(targets)
    while at < size:
        if not length(rest) and not (rest := next(blocks, {})):
            raise InputError("it is truncated: it holds fewer points than it declares")
        taken = min(size - at, length(rest))
        for name, target in targets.items():
            target[at : at + taken] = rest[name][:taken]
        rest = {name: values[taken:] for name, values in rest.items()}
        at += taken
    return rest


def plain_names(names: Iterable[str], forbidden: str = r"[^!-~]") -> list[str]:
    """Put `_` for the characters that a header of space-separated ASCII cannot hold."""
    plain = [re.sub(forbidden, "_", name) for name in names]
    if len(set(plain)) < len(plain):
        twice = max(plain, key=plain.count)
        raise OutputError(f"two properties would both be named {twice!r} in this format")
    return plain


def cast_exactly(values: np.ndarray, dtype: DTypeLike) -> np.ndarray | None:
    """The values in another type, if that changes none of them."""
    if values.dtype == dtype:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
        back = cast.astype(values.dtype)
        # The way back alone would miss a wrap between signed and unsigned.
        same = np.array_equal(back, values, equal_nan=True) and np.array_equal(cast < 0, values < 0)
    return cast if same else None


def without_float16(dtype: np.dtype) -> np.dtype:
    """A type that file formats have."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype
