"""Writing PCD, with the source's fields or with those that PCL and Open3D expect."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np

from pcenhance.errors import OutputError
from pcenhance.io import columns, lines, usual
from pcenhance.io.columns import Columns
from pcenhance.io.pcd import header as pcd
from pcenhance.io.pcd.header import Field, Header
from pcenhance.io.table import Table
from pcenhance.io.usual import EXACT_XYZ
from pcenhance.roles import RGB, XYZ

_NORMAL = ("normal_x", "normal_y", "normal_z")
_F4, _U1, _U4 = np.dtype("<f4"), np.dtype("u1"), np.dtype("<u4")

Layout = list[tuple[Field, list[str]]]
"""Each field, and the columns that fill it. Packed colour has blue, green, red and maybe alpha."""


def write(file: BinaryIO, table: Table) -> None:
    count, metadata = table.count(), table.sample.metadata
    layout, depth = _as_source(table), None
    if not layout:
        depth = usual.depth_of(table) if table.sample.rgb is not None else None
        layout = _as_usual(table, depth)
    if table.ascii:  # a packed colour may be a NaN as a float, so PCL prints it as an integer
        layout = [
            (replace(field, dtype=_U4) if len(names) > field.count else field, names)
            for field, names in layout
            if names
        ]
    fields = [field for field, _ in layout]
    encoding = "ascii" if table.ascii else "binary"
    file.write(Header(fields, count, table.width(), pcd.viewpoint_in(metadata), encoding).pack())
    top = int.from_bytes(metadata.get(pcd.TOP_KEY, b"")[:1])
    for block in table:
        records = _records(block | depth.narrowed(block) if depth else block, layout, top)
        if table.ascii:
            cells = (values for name in records.dtype.names or () for values in records[name].T)
            lines.write_rows(file, {str(index): values for index, values in enumerate(cells)})
        else:
            file.write(records.data)


def _records(block: Columns, layout: Layout, top: int) -> np.ndarray:
    records = np.zeros(columns.length(block), pcd.row_type([field for field, _ in layout]))
    for index, (field, names) in enumerate(layout):
        target = records[str(index)]
        if len(names) > field.count:
            target = target.view(np.uint8)
            target[:, 3] = top
        for place, name in enumerate(names):
            target[:, place] = block[name]
    return records


def _as_source(table: Table) -> Layout:
    """The fields of the PCD file that the cloud came from, if it still has just their columns."""
    fields = pcd.fields_in(table.sample.metadata)
    packed = pcd.packed_colour(fields)
    stored = [name for field in fields if field.name != packed for name in field.columns]
    own = dict(zip(stored, columns.usual_names(stored), strict=True))
    colour = [*RGB[::-1], *({pcd.alpha_name(stored)} & table.types.keys())]
    layout = [(f, colour if f.name == packed else [own[n] for n in f.columns]) for f in fields]
    types = {n: _U1 if f.name == packed else f.dtype for f, names in layout for n in names}
    return layout if types == table.types else []


def _as_usual(table: Table, depth: usual.Depth | None) -> Layout:
    types = {name: columns.without_float16(dtype) for name, dtype in table.types.items()}
    layout = [(Field(axis, _F4), [axis]) for axis in XYZ]
    placed, last = [*XYZ], []
    if error := _float32_error(table):
        last = [(Field(e, types[axis]), [axis]) for e, axis in zip(EXACT_XYZ, XYZ, strict=True)]
        table.notes.append(
            f"other programs see positions rounded to float32, by up to {error:.2g}; the full "
            "values are in x_exact and so on"
        )
    if depth:
        alpha = ["alpha"] if types.get("alpha") == np.uint8 else []
        layout.append((Field("rgba", _U4) if alpha else Field("rgb", _F4), [*RGB[::-1], *alpha]))
        placed += [*RGB, *alpha]
        last += [(Field(name, types["red"]), [name]) for name in depth.companions]
        table.notes += depth.notes
    names = usual.with_normals_as([name for name in types if name not in placed], _NORMAL)
    plain = columns.plain_names(names.values())
    if reserved := {pcd.PADDING, "rgb", "rgba", *(f.name for f, _ in last)} & set(plain):
        raise OutputError(f"PCD reserves the name of the property {min(reserved)!r}")
    for name, written in zip(names, plain, strict=True):
        layout.append((Field(written, types[name]), [name]))
    return layout + last


def _float32_error(table: Table) -> float:
    if np.can_cast(table.types["x"], np.float32):
        return 0.0
    error = max((usual.float32_error(block) for block in table.again()), default=0.0)
    if error == np.inf:
        raise OutputError("the positions are too large for PCD's float32: use .ply")
    return error
