"""Writing PLY: one vertex element, little-endian or as text."""

from functools import partial
from typing import BinaryIO

import numpy as np
from plyfile import PlyData, PlyElement, PlyProperty

from pcenhance.errors import OutputError
from pcenhance.io import binary, columns, lines, usual
from pcenhance.io.columns import Columns, Types
from pcenhance.io.ply.header import comments_to_write, names_to_write
from pcenhance.io.table import Table
from pcenhance.roles import RGB, XYZ

_FOR_LONG_INTEGERS = ("i4", "u4", "f8")


def write(file: BinaryIO, table: Table) -> None:
    count, metadata = table.count(), table.sample.metadata
    types, names = _ply_types(table), names_to_write(table.types, metadata)
    depth = _depth(table)
    if depth:
        types |= dict.fromkeys(RGB, np.dtype(np.uint8))
        types |= dict.fromkeys(depth.companions, table.types["red"])
        names |= {name: name for name in depth.companions}
        table.notes += depth.notes
    properties = [
        PlyProperty(plain, types[name].str[1:])
        for name, plain in zip(names, columns.plain_names(names.values()), strict=True)
    ]
    head = PlyData([PlyElement("vertex", properties, count)], table.ascii, "<").header
    magic, form, rest = head.encode().split(b"\n", 2)
    comments = comments_to_write(metadata, count, table.width())
    file.write(b"\n".join([magic, form, *comments, rest, b""]))
    for block in table:
        if depth:
            block = block | depth.narrowed(block)
        rows = {name: block[name].astype(types[name], copy=False) for name in names}
        (lines.write_rows if table.ascii else binary.write_records)(file, rows)


def _depth(table: Table) -> usual.Depth | None:
    """How to narrow a survey's 16-bit colour. A cloud that may have been a PLY keeps its types."""
    if table.sample.rgb is None or table.types["red"] != np.uint16:
        return None
    if table.sample.measured or {"las", "las.file", usual.DEPTH_KEY} & table.sample.metadata.keys():
        return usual.depth_of(table)
    table.notes.append("colour stays 16-bit, which Open3D and PCL misread in PLY: .pcd suits them")
    return None


def _ply_types(table: Table) -> Types:
    types = {name: columns.without_float16(dtype) for name, dtype in table.types.items()}
    long = [name for name, dtype in types.items() if dtype.kind != "f" and dtype.itemsize == 8]
    exact = table.passing(
        {(name, code): partial(_cast, name, code) for name in long for code in _FOR_LONG_INTEGERS}
    )
    for name in long:
        group = next((each for each in (XYZ, RGB) if name in each), [name])
        fitting = (
            c for c in _FOR_LONG_INTEGERS if all((n, c) in exact for n in group if n in long)
        )
        if not (code := next(fitting, None)):
            raise OutputError(
                f"PLY has no type for the 64-bit integers of {name!r}: use .pcd or .laz"
            )
        types[name] = np.dtype(code)
    return types


def _cast(name: str, code: str, block: Columns) -> np.ndarray | None:
    return columns.cast_exactly(block[name], code)
