"""The Point Cloud Library's PCD. pypcd4 checks and writes headers.

Its reader is not used: it trusts the header's sizes, and it scrambles compressed fields that have
several values a point.
"""

import io
import struct
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np
from pypcd4 import Encoding, MetaData

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError
from pcenhance.io import columns, rows
from pcenhance.io.columns import RGB, XYZ, Columns

_MAX_HEADER_LINES = 1000
_PADDING = "_"
_VIEWPOINT = struct.Struct("<7d")  # translation, then a quaternion
_VIEWPOINT_KEY = "pcd.viewpoint"
_NO_VIEWPOINT = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)
_LZF_SIZES = struct.Struct("<II")  # compressed, then plain
_LZF_RATIO = 88  # three bytes stand for 264 at most


def read(path: Path) -> PointCloud:
    """Read any of the three encodings, and unpack `rgb` or `rgba`."""
    with path.open("rb") as file:
        header, line_count = _read_header(file)
        held = path.stat().st_size - file.tell()
        count = header.points
        values = sum(n for f, n in zip(header.fields, header.count, strict=True) if f != _PADDING)
        columns.check_claim(count, values, 0, held)
        if header.data == Encoding.ASCII:
            columns.check_claim(count, values, count * values, held)
            with io.TextIOWrapper(file, "ascii", "replace") as text:
                parts = _read_text(text, header, line_count + 1)
        elif header.data == Encoding.BINARY:
            dtype = _dtype(header, padded=True)
            columns.check_claim(count, values, count * dtype.itemsize, held)
            records = np.memmap(file, dtype, "r", file.tell(), count)
            parts = [
                part
                for name in dtype.names or ()
                if name[0] != _PADDING
                for part in records[name].T
            ]
        else:
            parts = _read_compressed(file, header, held)
    table: Columns = {}
    fields = zip(header.fields, header.count, strict=True)
    columns.add(
        table, (c for f, n in fields if f != _PADDING for c in columns.numbered(f, n)), parts
    )
    _unpack_colour(table)
    moved = header.viewpoint != _NO_VIEWPOINT
    metadata = {_VIEWPOINT_KEY: _VIEWPOINT.pack(*header.viewpoint)} if moved else {}
    return columns.to_cloud(table, metadata=metadata)


def _read_header(file: BinaryIO) -> tuple[MetaData, int]:
    entries: dict[str, list[str]] = {}
    line_count = 0
    while "data" not in entries:
        line = file.readline(1 << 16)
        line_count += 1
        if not line or line_count > _MAX_HEADER_LINES:
            raise InputError("it is truncated or not a PCD file: there is no DATA line")
        key, *words = line.decode("utf-8-sig", "replace").split() or ["#"]
        entries[key.lower()] = words
    try:
        # Versions before 0.7 may lack COUNT, WIDTH and VIEWPOINT.
        fields = entries["fields"]
        if "points" in entries:
            points = int(entries["points"][0])
        else:
            points = int(entries["width"][0]) * int(entries["height"][0])
        header = MetaData.model_validate(
            {key: entries[key] for key in ("fields", "size", "type")}
            | {"points": points, "width": points, "data": entries["data"][0].lower()}
            | {"count": entries.get("count", [1] * len(fields))}
            | {"viewpoint": entries.get("viewpoint", _NO_VIEWPOINT)}
        )
        _dtype(header, padded=True)
    except KeyError as error:
        raise InputError(f"its PCD header has no {error.args[0].upper()} line") from error
    except (IndexError, TypeError, ValueError) as error:
        raise InputError("its PCD header has an invalid or missing value") from error
    if set(fields) <= {_PADDING}:
        raise InputError("its PCD header names no fields")
    return header, line_count


def _dtype(header: MetaData, *, padded: bool) -> np.dtype:
    """A row, with a (COUNT,) array for each field. Only plain binary data holds the padding."""
    fields = zip(header.fields, header.type, header.size, header.count, strict=True)
    return np.dtype(
        [
            (f"{_PADDING * (name == _PADDING)}{index}", f"<{kind.lower()}{size}", (count,))
            for index, (name, kind, size, count) in enumerate(fields)
            if padded or name != _PADDING
        ]
    )


def _read_text(text: io.TextIOWrapper, header: MetaData, first_line: int) -> list[np.ndarray]:
    sample, lines = rows.peek(rows.filled_lines(text, first_line), 1000)
    row = _dtype(header, padded=False)
    layout: list[tuple[str, np.dtype]] = []
    for key in row.names or ():
        name, dtype, at = header.fields[int(key)], row[key].base, len(layout)
        cells = (cell for _, line in sample for cell in line.split()[at : at + 1])
        if name == "rgb" and dtype == "<f4" and all(map(str.isdecimal, cells)):
            dtype = np.dtype("<u4")  # the packed integer, under a header that says float
        layout += [(column, dtype) for column in columns.numbered(name, row[key].shape[0])]
    if len(dict(layout)) < len(layout):
        raise InputError("it has two fields with one name")
    table = rows.read_counted_rows(lines, np.dtype(layout), header.points)
    rows.check_end(lines)
    return list(table.values())


def _read_compressed(file: BinaryIO, header: MetaData, held: int) -> list[np.ndarray]:
    dtype, count = _dtype(header, padded=False), header.points
    packed, plain = _LZF_SIZES.unpack(file.read(_LZF_SIZES.size).ljust(_LZF_SIZES.size, b"\xff"))
    columns.check_claim(count, 0, _LZF_SIZES.size + packed, held)
    columns.check_claim(count, 0, count * dtype.itemsize, min(plain, packed * _LZF_RATIO))
    try:
        data = lzf.decompress(file.read(packed), plain) if plain == count * dtype.itemsize else b""
    except ValueError:
        data = b""
    if len(data or b"") != plain:
        raise InputError("its compressed data is damaged")
    parts, at = [], 0
    for key in dtype.names or ():  # stored field by field
        parts += list(np.frombuffer(data, dtype[key], count, at).T)
        at += count * dtype[key].itemsize
    return parts


def _unpack_colour(table: Columns) -> None:
    name = "rgba" if "rgba" in table else "rgb"
    if name in table and table[name].itemsize == 4:
        blue, green, red, alpha = np.ascontiguousarray(table.pop(name)).view("4u1").T
        columns.add(table, RGB, (red, green, blue))
        if name == "rgba":
            columns.add(table, ["alpha"], [alpha])


def write(file: BinaryIO, cloud: PointCloud, suffix: str, ascii: bool) -> None:
    """Write an unorganised cloud in the types that PCL expects, where they lose nothing."""
    table = columns.with_plain_names(columns.from_cloud(cloud))
    if reserved := {_PADDING, "rgb", "rgba"} & set(table):
        raise OutputError(f"PCD reserves the name of the property {min(reserved)!r}")
    if (xyz := columns.cast_exactly(cloud.xyz, np.float32)) is not None:
        table.update(zip(XYZ, xyz.T, strict=True))
    if cloud.rgb is not None and (rgb := columns.exactly_8bit(cloud.rgb)) is not None:
        table = _with_packed_colour(table, rgb, ascii)
    table = {name: columns.without_float16(values) for name, values in table.items()}
    viewpoint = cloud.metadata.get(_VIEWPOINT_KEY, _VIEWPOINT.pack(*_NO_VIEWPOINT))
    if len(viewpoint) != _VIEWPOINT.size:
        raise OutputError("the cloud's PCD viewpoint is damaged")
    header = MetaData.model_validate(
        {
            "fields": list(table),
            "size": [values.itemsize for values in table.values()],
            "type": [values.dtype.kind.upper() for values in table.values()],
            "count": [1] * len(table),
            "points": len(cloud),
            "width": len(cloud),
            "viewpoint": _VIEWPOINT.unpack(viewpoint),
        }
    )
    file.write(header.compose_header(Encoding.ASCII if ascii else Encoding.BINARY).encode())
    (rows.write_rows if ascii else columns.write_records)(file, table)


def _with_packed_colour(table: Columns, rgb: np.ndarray, ascii: bool) -> Columns:
    rest = {name: values for name, values in table.items() if name not in XYZ + RGB}
    bgra = np.zeros((len(rgb), 4), np.uint8)
    bgra[:, :3] = rgb[:, ::-1]
    name, dtype = "rgb", "<u4" if ascii else "<f4"
    if "alpha" in rest and rest["alpha"].dtype == np.uint8:
        name, dtype = "rgba", "<u4"
        bgra[:, 3] = rest.pop("alpha")
    return {axis: table[axis] for axis in XYZ} | {name: bgra.view(dtype)[:, 0]} | rest
