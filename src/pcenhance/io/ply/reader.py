"""Reading PLY. NumPy handles the rows, which plyfile would take one at a time."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from plyfile import PlyData, PlyElement

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import binary, columns, lines, typed, usual
from pcenhance.io.columns import Columns
from pcenhance.io.ply.header import Header, is_list, read_header, scalars
from pcenhance.io.spool import Spool

_PLURALS = {"face": "faces", "edge": "edges", "material": "materials", "camera": "cameras"}
_WALK_BYTES = 1 << 20

Found = tuple[Iterator[Columns], tuple[str, ...]]
"""The vertices, and notes."""


def read_parts(path: Path, rows: int) -> Iterator[PointCloud]:
    """Read the vertices, and count the other elements and any lists on the vertices."""
    size = path.stat().st_size
    with path.open("rb") as file, Spool() as spool:
        header = read_header(file)
        vertex = _vertex(header.elements, size - header.size)
        file.seek(header.size)
        if header.elements.text:
            blocks, notes = _read_text(file, header, spool)
        else:
            blocks, notes = _read_binary(file, header, size)
        left_out = {_plural(each): each.count for each in header.elements if each is not vertex}
        left_out |= {f"{p.name} lists": vertex.count for p in vertex.properties if is_list(p)}
        yield from columns.to_parts(
            map(usual.without_companions, blocks),
            vertex.count,
            rows,
            metadata=header.metadata,
            left_out=left_out,
            width=header.width,
            notes=notes,
        )


def _vertex(elements: PlyData, held: int) -> PlyElement:
    if "vertex" not in elements or not (row := scalars(elements["vertex"], "=")).names:
        raise InputError("it holds no points: the header has no vertex properties")
    if "packed_position" in row.names:
        raise InputError(
            "it holds compressed Gaussian splats, as SuperSplat packs them: "
            "export them as an uncompressed PLY"
        )
    vertex = elements["vertex"]
    fields = len(vertex.properties)
    row_bytes = 2 * fields - 1 if elements.text else row.itemsize
    columns.check_claim(vertex.count, fields, vertex.count * row_bytes, held)
    return vertex


def _plural(element: PlyElement) -> str:
    return _PLURALS.get(element.name, element.name)


def _read_text(file: BinaryIO, header: Header, spool: Spool) -> Found:
    with io.TextIOWrapper(file, "ascii", "replace") as text:
        rest = lines.filled_lines(text, header.line_count + 1)
        for element in header.elements:
            if element.name == "vertex":
                has_lists = any(map(is_list, element.properties))
                source = _without_lists(rest, element) if has_lists else rest
                row = scalars(element, "=")
                types, notes = typed.read_declared(spool, source, row, element.count)
            elif element.properties:
                lines.skip_rows(rest, element.count, _plural(element))
        lines.check_end(rest)
    return (typed.cast(block, types) for block in spool), notes


def _without_lists(rest: Iterator[lines.Line], element: PlyElement) -> Iterator[lines.Line]:
    for number, text in rest:
        cells, kept = text.split(), 0
        for prop in element.properties:
            if not is_list(prop):
                kept += 1
            elif kept < len(cells) and cells[kept].isdecimal():
                del cells[kept : kept + 1 + int(cells[kept])]
            else:
                raise InputError(f"line {number} has no length for the list {prop.name}")
        yield number, " ".join(cells) or "?"


def _read_binary(file: BinaryIO, header: Header, size: int) -> Found:
    """The elements are measured first: only the file's size can show that the header is wrong."""
    order, vertex = header.elements.byte_order, header.elements["vertex"]
    at = header.size
    for element in header.elements:
        if element is vertex:
            start = at
        if any(map(is_list, element.properties)):
            at += sum(used for _, used in _listed_rows(file, element, order, at, size))
        elif (at := at + element.count * scalars(element, order).itemsize) > size:
            raise _truncated(element)
    notes = binary.check_spare(file, header.size, at, vertex.count)
    dtype = scalars(vertex, order)
    file.seek(start)
    if any(map(is_list, vertex.properties)):
        found = _listed_rows(file, vertex, order, start, size)
        records: Iterator[np.ndarray] = (np.frombuffer(data, dtype) for data, _ in found)
    else:
        records = binary.read_records(file, dtype, vertex.count)
    return map(binary.split_records, records), notes


def _listed_rows(
    file: BinaryIO, element: PlyElement, order: str, at: int, size: int
) -> Iterator[tuple[bytes, int]]:
    """Runs of rows that have lists: their scalars' bytes, and their size in the file."""
    left, wanted = element.count, _WALK_BYTES
    while left:
        file.seek(at)
        data = file.read(min(wanted, size - at))
        count, used, kept, lengths = _walk(data, element, order, 1)
        if count == 0:
            if at + used > size:
                raise _truncated(element)
            wanted = 2 * used
            continue
        # Lists nearly always have one length (triangles), so try the first row's layout on all.
        count = min(left, len(data) // used)
        body = np.frombuffer(data, np.uint8)
        table = body[: count * used].reshape(count, used)
        if (table[:, lengths] == table[0, lengths]).all():
            found, used = table[:, kept].tobytes(), table.size
        else:
            count, used, kept, _ = _walk(data, element, order, left)
            found = body[kept].tobytes()
        yield found, used
        left, at = left - count, at + used


def _walk(
    data: bytes, element: PlyElement, order: str, count: int
) -> tuple[int, int, list[int], list[int]]:
    """Step through up to `count` whole rows.

    It returns how many there were, their size (or, if none, the least that one needs), and the
    places of their scalars' bytes and of the first's list lengths.
    """
    steps = [
        [np.dtype(code).itemsize for code in (p.list_dtype() if is_list(p) else (p.dtype(), "S0"))]
        for p in element.properties
    ]
    kept: list[int] = []
    lengths: list[int] = []
    at = 0
    for row in range(count):
        start, known = at, len(kept)
        for size, item_size in steps:
            if not item_size:
                kept.extend(range(at, at + size))
            elif at + size <= len(data):
                if row == 0:
                    lengths.extend(range(at, at + size))
                value = data[at : at + size]
                at += item_size * int.from_bytes(value, "big" if order == ">" else "little")
            at += size
        if at > len(data):
            return row, start or at, kept[:known], lengths
    return count, at, kept, lengths


def _truncated(element: PlyElement) -> InputError:
    return InputError(f"it is truncated: it ends inside its {element.name} element")
