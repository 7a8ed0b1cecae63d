"""A PCD header, and what a cloud's metadata keeps of it."""

import struct
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from pcenhance.errors import InputError, OutputError
from pcenhance.io import columns
from pcenhance.roles import RGB

PADDING = "_"
FIELDS_KEY = "exact.pcd.fields"
"""The FIELDS, SIZE, TYPE and COUNT lines."""
TOP_KEY = "exact.pcd.top"
"""The top byte of `rgb`, if it is the same in every row and not 0."""
_VIEWPOINT_KEY = "pcd.viewpoint"
_VIEWPOINT = struct.Struct("<7d")  # translation, then a quaternion
_NO_VIEWPOINT = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)
_MAX_LINES = 1000
_MAX_ROW_BYTES = 1 << 16
_ENCODINGS = ("ascii", "binary", "binary_compressed")

Entries = dict[str, list[str]]


@dataclass(frozen=True)
class Field:
    name: str
    dtype: np.dtype
    count: int = 1

    @property
    def columns(self) -> list[str]:
        return [] if self.name == PADDING else columns.numbered(self.name, self.count)


@dataclass(frozen=True)
class Header:
    fields: Sequence[Field]
    count: int
    width: int
    """0 if the cloud is not organised."""
    viewpoint: tuple[float, ...]
    encoding: str

    def pack(self) -> bytes:
        width = self.width or self.count
        viewpoint = " ".join(repr(value).removesuffix(".0") for value in self.viewpoint)
        return (
            f"VERSION 0.7\n{field_lines(self.fields)}"
            f"WIDTH {width}\nHEIGHT {self.count // width if width else 1}\n"
            f"VIEWPOINT {viewpoint}\nPOINTS {self.count}\nDATA {self.encoding}\n"
        ).encode()

    @property
    def metadata(self) -> dict[str, bytes]:
        moved = self.viewpoint != _NO_VIEWPOINT
        return {_VIEWPOINT_KEY: _VIEWPOINT.pack(*self.viewpoint)} if moved else {}


def row_type(fields: Sequence[Field]) -> np.dtype:
    """A binary row, with a (COUNT,) array named by its index for each field."""
    return np.dtype([(str(index), f.dtype, (f.count,)) for index, f in enumerate(fields)])


def packed_colour(fields: Sequence[Field]) -> str | None:
    """The field whose four bytes are blue, green, red and alpha."""
    names = {f.name for f in fields if f.count == 1 and f.dtype.itemsize == 4}
    if set(RGB) & {f.name for f in fields}:
        return None
    return next((name for name in ("rgba", "rgb") if name in names), None)


def alpha_name(others: Collection[str]) -> str:
    """The name that the top byte of the packed colour takes."""
    return "rgb_alpha" if "alpha" in others else "alpha"


def field_lines(fields: Sequence[Field]) -> str:
    cells = [(f.name, f.dtype.itemsize, f.dtype.kind.upper(), f.count) for f in fields]
    lines = zip(("FIELDS", "SIZE", "TYPE", "COUNT"), *cells, strict=True)
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def read_header(file: BinaryIO) -> tuple[Header, int]:
    """The header, and how many lines it has."""
    entries: Entries = {}
    line_count = 0
    while "data" not in entries:
        line = file.readline(1 << 16)
        line_count += 1
        if not line or line_count > _MAX_LINES:
            raise InputError("it is truncated or not a PCD file: there is no DATA line")
        entries |= _entry(line)
    try:
        return _header(entries), line_count
    except KeyError as error:
        raise InputError(f"its PCD header has no {error.args[0].upper()} line") from error
    except (IndexError, TypeError, ValueError) as error:
        raise InputError("its PCD header has an invalid or missing value") from error


def _entry(line: bytes) -> Entries:
    key, *words = line.decode("utf-8-sig", "replace").split() or ["#"]
    return {key.lower(): words}


def _header(entries: Entries) -> Header:
    # Versions before 0.7 may lack COUNT, WIDTH and VIEWPOINT.
    fields = _fields(entries)
    width = int((entries.get("width") or entries["points"])[0])
    height = int(entries.get("height", ["1"])[0])
    count = int(entries["points"][0]) if "points" in entries else width * height
    viewpoint = tuple(map(float, entries.get("viewpoint", _NO_VIEWPOINT)))
    encoding = entries["data"][0].lower()
    if len(viewpoint) != len(_NO_VIEWPOINT) or encoding not in _ENCODINGS:
        raise ValueError
    organised = height > 1 and width * height == count
    return Header(fields, count, width if organised else 0, viewpoint, encoding)


def _fields(entries: Entries) -> list[Field]:
    names = entries["fields"]
    counts = map(int, entries.get("count", ["1"] * len(names)))
    fields = []
    for name, kind, size, count in zip(
        names, entries["type"], entries["size"], counts, strict=True
    ):
        if kind.upper() not in ("F", "I", "U") or size not in ("1", "2", "4", "8") or count < 0:
            raise ValueError
        fields.append(Field(name, np.dtype(f"<{kind.lower()}{size}"), count))
    if sum(f.count * f.dtype.itemsize for f in fields) > _MAX_ROW_BYTES:
        raise ValueError
    kept = [name for field in fields for name in field.columns]
    if not kept or len(set(kept)) < len(kept):
        raise InputError("its PCD header names no fields, or two alike")
    return fields


def fields_in(metadata: Mapping[str, bytes]) -> list[Field]:
    """The source's, if it was a PCD file."""
    entries: Entries = {}
    for line in metadata.get(FIELDS_KEY, b"").splitlines():
        entries |= _entry(line)
    try:
        return _fields(entries) if entries else []
    except (InputError, KeyError, TypeError, ValueError) as error:
        raise OutputError("the cloud's list of PCD fields is damaged") from error


def viewpoint_in(metadata: Mapping[str, bytes]) -> tuple[float, ...]:
    data = metadata.get(_VIEWPOINT_KEY, _VIEWPOINT.pack(*_NO_VIEWPOINT))
    if len(data) != _VIEWPOINT.size:
        raise OutputError("the cloud's PCD viewpoint is damaged")
    return _VIEWPOINT.unpack(data)
