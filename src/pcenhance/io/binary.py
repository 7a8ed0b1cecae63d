"""Rows of packed numbers, for every format that has a binary form."""

import os
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from pcenhance.errors import InputError
from pcenhance.io import columns
from pcenhance.io.columns import Columns

_MOST_PADDING = 1 << 16
_MOST_BLOCK_BYTES = 1 << 22


def block_rows(dtype: np.dtype) -> int:
    return max(min(columns.BLOCK_ROWS, _MOST_BLOCK_BYTES // dtype.itemsize), 1)


def read_records(file: BinaryIO, dtype: np.dtype, count: int) -> Iterator[np.ndarray]:
    """The next `count` records, a block at a time. Mapped pages would count as memory."""
    step = block_rows(dtype)
    for start in range(0, count, step):
        size = min(step, count - start) * dtype.itemsize
        if len(data := file.read(size)) < size:
            raise InputError("it is truncated: it ends among its points")
        yield np.frombuffer(data, dtype)


def split_records(records: np.ndarray) -> Columns:
    """A view of each field of a structured array."""
    return {name: records[name] for name in records.dtype.names or ()}


def write_records(file: BinaryIO, block: Columns) -> None:
    """Write the columns as packed little-endian rows."""
    dtype = np.dtype([(name, values.dtype.newbyteorder("<")) for name, values in block.items()])
    records = np.empty(columns.length(block), dtype)
    for name, values in block.items():
        records[name] = values
    file.write(records.data)


def check_spare(file: BinaryIO, start: int, end: int, count: int) -> tuple[str, ...]:
    """Refuse bytes beyond the rows from `start` to `end`, unless they are padding: then a note."""
    spare = file.seek(0, os.SEEK_END) - end
    if spare == 0:
        return ()
    file.seek(start)
    first = file.read(min(spare, 3))
    # Taken from the wrong place, every number would be garbage.
    if first == b"\xef\xbb\xbf" or (spare <= 4 and not first.strip(b"\r\n ")):
        what = "a byte order mark" if first[0] == 0xEF else "an empty line"
        raise InputError(f"there seems to be {what} between its header and its rows: remove that")
    file.seek(end)
    if spare > _MOST_PADDING or file.read(spare).strip(b"\0\r\n \x1a"):
        raise InputError(
            f"it has {spare:,} bytes more than the {count:,} points in its header need: "
            "correct the header's count or types, or export it again"
        )
    return (f"{spare:,} bytes of padding follow the last row",)
