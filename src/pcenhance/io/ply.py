"""PLY. plyfile handles headers; NumPy handles rows, which plyfile takes one at a time."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from plyfile import PlyData, PlyElement, PlyListProperty, PlyParseError, PlyProperty

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError
from pcenhance.io import columns, rows
from pcenhance.io.columns import Columns

_MAX_HEADER_BYTES = 1 << 18
_PLURALS = {"face": "faces", "edge": "edges", "material": "materials", "camera": "cameras"}


def read(path: Path) -> PointCloud:
    """Read the vertices, and count the other elements and any lists on the vertices."""
    with path.open("rb") as file:
        header, head = _read_header(file)
        if "vertex" not in header or not _scalars(header["vertex"], "=").names:
            raise InputError("it holds no points: the header has no vertex properties")
        vertex = header["vertex"]
        fields = len(vertex.properties)
        row_bytes = 2 * fields - 1 if header.text else _scalars(vertex, "=").itemsize
        held = path.stat().st_size - len(head)
        columns.check_claim(vertex.count, fields, vertex.count * row_bytes, held)
        if header.text:
            file.seek(len(head))
            with io.TextIOWrapper(file, "ascii", "replace") as text:
                found = _read_text(rows.filled_lines(text, len(head.splitlines()) + 1), header)
        else:
            found = _read_binary(np.asarray(np.memmap(file, np.uint8, "r", len(head))), header)
    left_out = {_plural(element): element.count for element in header if element is not vertex}
    left_out |= {f"{prop.name} lists": vertex.count for prop in vertex.properties if _is_list(prop)}
    return columns.to_cloud(found, left_out)


def _read_header(file: BinaryIO) -> tuple[PlyData, bytes]:
    start = file.read(_MAX_HEADER_BYTES)
    magic = re.match(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", start)
    if not magic:
        raise InputError("it is not a PLY file: the first line is not 'ply'")
    # Rhino ends lines with CR alone, and then a line feed after the header is data.
    newline = rb"\r" if magic[1] == b"\r" else rb"\r?\n"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + newline, start)
    if not end:
        raise InputError("it is truncated: the header has no end_header line")
    lines = [b"ply", *(line.strip() for line in start[magic.end() : end.end()].splitlines()), b""]
    text = b"\n".join(lines).decode("ascii", "backslashreplace")
    try:
        # The public `read` would go on to allocate whatever the header claims.
        header = PlyData._parse_header(io.StringIO(text))
    except (PlyParseError, ValueError) as error:
        raise InputError(f"its PLY header is invalid: {error}") from error
    if any(element.count < 0 for element in header):
        raise InputError("its PLY header is invalid: an element has a negative count")
    return header, start[: end.end()]


def _is_list(prop: PlyProperty) -> bool:
    return isinstance(prop, PlyListProperty)


def _scalars(element: PlyElement, order: str) -> np.dtype:
    return np.dtype([(p.name, p.dtype(order)) for p in element.properties if not _is_list(p)])


def _plural(element: PlyElement) -> str:
    return _PLURALS.get(element.name, element.name)


def _read_text(lines: Iterator[rows.Line], header: PlyData) -> Columns:
    for element in header:
        if element.name == "vertex":
            source = lines
            if any(map(_is_list, element.properties)):
                source = _without_lists(lines, element)
            found = rows.read_counted_rows(source, _scalars(element, "="), element.count)
        elif element.properties:
            rows.skip_rows(lines, element.count, _plural(element))
    rows.check_end(lines)
    return found


def _without_lists(lines: Iterator[rows.Line], element: PlyElement) -> Iterator[rows.Line]:
    for number, text in lines:
        cells, kept = text.split(), 0
        for prop in element.properties:
            if not _is_list(prop):
                kept += 1
            elif kept < len(cells) and cells[kept].isdecimal():
                del cells[kept : kept + 1 + int(cells[kept])]
            else:
                raise InputError(f"line {number} has no length for the list {prop.name}")
        yield number, " ".join(cells) or "?"


def _read_binary(body: np.ndarray, header: PlyData) -> Columns:
    for element in header:
        records, size = _binary_element(body, element, header.byte_order)
        if element.name == "vertex":
            found = columns.split_records(records)
        body = body[size:]
    return found


def _binary_element(body: np.ndarray, element: PlyElement, order: str) -> tuple[np.ndarray, int]:
    """The scalar properties of the element at the start of `body`, and its size in bytes."""
    dtype, count = _scalars(element, order), element.count
    if count == 0 or not element.properties:
        return np.empty(0, dtype), 0
    # Lists nearly always have one length (triangles), so try the first row's layout on all.
    _, stride, lengths = _walk(body, element, order, 1)
    if count * stride <= len(body):
        table = body[: count * stride].reshape(count, stride)
        if not lengths:
            return np.frombuffer(table, dtype), table.size
        if element.name != "vertex" and (table[:, lengths] == table[0, lengths]).all():
            return np.empty(0, dtype), table.size
    elif not lengths or count > len(body):
        raise _truncated(element)
    scalars, size, _ = _walk(body, element, order, count)
    return np.ndarray(count, dtype, scalars), size


def _walk(
    body: np.ndarray, element: PlyElement, order: str, count: int
) -> tuple[bytearray, int, list[int]]:
    """Step through rows: their scalars' bytes, their size, and the first's list-length bytes."""
    steps = [
        [np.dtype(code).itemsize for code in (p.list_dtype() if _is_list(p) else (p.dtype(), "S0"))]
        for p in element.properties
    ]
    data, scalars, at = body.data, bytearray(), 0
    lengths: list[int] = []
    for row in range(count):
        for size, item_size in steps:
            value = data[at : at + size]
            if item_size:
                if row == 0:
                    lengths.extend(range(at, at + size))
                at += item_size * int.from_bytes(value, "big" if order == ">" else "little")
            else:
                scalars += value
            at += size
        if at > len(data):
            raise _truncated(element)
    return scalars, at, lengths


def _truncated(element: PlyElement) -> InputError:
    return InputError(f"it is truncated: it ends inside its {element.name} element")


def write(file: BinaryIO, cloud: PointCloud, suffix: str, ascii: bool) -> None:
    """Write one vertex element, little-endian or as text."""
    named = columns.with_plain_names(columns.from_cloud(cloud))
    table = {name: _in_ply_type(name, values) for name, values in named.items()}
    properties = [PlyProperty(name, values.dtype.str[1:]) for name, values in table.items()]
    header = PlyData([PlyElement("vertex", properties, len(cloud))], ascii, "<").header
    file.write(f"{header}\n".encode())
    (rows.write_rows if ascii else columns.write_records)(file, table)


def _in_ply_type(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f" or values.itemsize < 8:
        return columns.without_float16(values)
    narrow = columns.cast_exactly(values, np.int32, np.uint32, np.float64)
    if narrow is None:
        raise OutputError(f"PLY has no type for the 64-bit integers of {name!r}: use .pcd or .laz")
    return narrow
