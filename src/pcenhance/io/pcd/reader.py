"""Reading PCD, in any of its three encodings."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import binary, columns, lines, typed, usual
from pcenhance.io.columns import Columns
from pcenhance.io.pcd import header as pcd
from pcenhance.io.pcd.header import Header
from pcenhance.io.spool import Spool
from pcenhance.roles import RGB

_LZF_SIZES = struct.Struct("<II")  # compressed, then plain
_LZF_RATIO = 88  # three bytes stand for 264 at most

Found = tuple[Callable[[], Iterable[Columns]], tuple[str, ...]]
"""What starts a pass over the rows, and notes."""


def read_parts(path: Path, rows: int) -> Iterator[PointCloud]:
    with path.open("rb") as file, Spool() as spool:
        header, line_count = pcd.read_header(file)
        held = path.stat().st_size - file.tell()
        values = sum(len(field.columns) for field in header.fields)
        columns.check_claim(header.count, values, 0, held)
        if header.encoding == "ascii":
            columns.check_claim(header.count, values, header.count * values, held)
            blocks, notes = _read_text(file, header, line_count + 1, spool)
        elif header.encoding == "binary":
            blocks, notes = _read_binary(file, header, held)
        else:
            blocks, notes = _read_compressed(file, header, held)
        metadata = header.metadata | {pcd.FIELDS_KEY: pcd.field_lines(header.fields).encode()}
        packed = pcd.packed_colour(header.fields)
        has_alpha = packed == "rgba"
        if packed == "rgb":  # its top byte is meant to be spare, but PCL keeps alpha there
            tops = _top_bytes(blocks())
            has_alpha = len(tops) > 1
            if not has_alpha and any(tops):
                metadata[pcd.TOP_KEY] = bytes(tops)
        yield from columns.to_parts(
            (usual.without_companions(_unpacked(block, packed, has_alpha)) for block in blocks()),
            header.count,
            rows,
            metadata=metadata,
            width=header.width,
            notes=notes,
        )


def _read_text(file: BinaryIO, header: Header, first_line: int, spool: Spool) -> Found:
    with io.TextIOWrapper(file, "ascii", "replace") as text:
        sample, rest = lines.peek(lines.filled_lines(text, first_line), 1000)
        layout: list[tuple[str, np.dtype]] = []
        for field in header.fields:
            dtype, at = field.dtype, len(layout)
            cells = (cell for _, line in sample for cell in line.split()[at : at + 1])
            if field.name == "rgb" and dtype == "<f4" and all(map(str.isdecimal, cells)):
                dtype = np.dtype("<u4")  # the packed integer, under a header that says float
            layout += [(name, dtype) for name in field.columns]
        types, notes = typed.read_declared(spool, rest, np.dtype(layout), header.count)
        lines.check_end(rest)
    return lambda: (typed.cast(block, types) for block in spool), notes


def _read_binary(file: BinaryIO, header: Header, held: int) -> Found:
    dtype, start = pcd.row_type(header.fields), file.tell()
    size = header.count * dtype.itemsize
    columns.check_claim(header.count, 0, size, held)

    def blocks() -> Iterator[Columns]:
        file.seek(start)
        for records in binary.read_records(file, dtype, header.count):
            yield {
                name: values
                for index, field in enumerate(header.fields)
                for name, values in zip(field.columns, records[str(index)].T, strict=False)
            }

    return blocks, binary.check_spare(file, start, start + size, header.count)


def _read_compressed(file: BinaryIO, header: Header, held: int) -> Found:
    """It is one LZF block of whole fields, without the padding, so all of it must be in memory."""
    fields, count, start = [f for f in header.fields if f.columns], header.count, file.tell()
    size = count * pcd.row_type(fields).itemsize
    packed, plain = _LZF_SIZES.unpack(file.read(_LZF_SIZES.size).ljust(_LZF_SIZES.size, b"\xff"))
    columns.check_claim(count, 0, _LZF_SIZES.size + packed, held)
    columns.check_claim(count, 0, size, min(plain, packed * _LZF_RATIO))
    if plain != size:
        raise InputError(f"it holds more than the {count:,} points it declares: correct its header")
    stored = file.read(packed)
    try:
        data = lzf.decompress(stored, plain) or b""
    except ValueError:
        data = b""
    if len(data) != plain:
        if packed != plain:
            raise InputError("its compressed data is damaged")
        data = stored  # pypcd leaves data as it is when LZF would not shrink it
    table: Columns = {}
    at = 0
    for field in fields:
        values = np.frombuffer(data, field.dtype, count * field.count, at)
        table.update(zip(field.columns, values.reshape(count, -1).T, strict=True))
        at += values.nbytes
    binary.check_spare(file, start, start + _LZF_SIZES.size + packed, count)
    return partial(columns.cut, table), ()  # PCL pads every such file, and the sizes did agree


def _bgra(values: np.ndarray) -> np.ndarray:
    """(4, N)"""
    return np.ascontiguousarray(values).view(np.uint8).reshape(-1, 4).T


def _top_bytes(blocks: Iterable[Columns]) -> set[int]:
    """The one that all rows have, or else at least two."""
    tops: set[int] = set()
    for block in blocks:
        top = _bgra(block["rgb"])[3]
        if len(tops := tops | {int(top.min()), int(top.max())}) > 1:
            break
    return tops


def _unpacked(block: Columns, packed: str | None, has_alpha: bool) -> Columns:
    if packed:
        blue, green, red, alpha = _bgra(block.pop(packed))
        columns.add(block, RGB, (red, green, blue))
        if has_alpha:
            columns.add(block, [pcd.alpha_name(block)], [alpha])
    return block
