"""Rows of numbers as text, for every format that has a text form."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from pcenhance.errors import InputError
from pcenhance.io.columns import (
    BLOCK_ROWS,
    RGB,
    XYZ,
    Columns,
    blocks,
    cast_exactly,
    without_float16,
)
from pcenhance.limits import check_size

Line = tuple[int, str]
"""A line's number in its file, from 1, and its text."""

_MISSING = {"", "na", "n/a", "#n/a", "null"}


def filled_lines(text: Iterable[str], first: int = 1) -> Iterator[Line]:
    """Number the lines and skip the blank ones."""
    return (line for line in enumerate(text, first) if not line[1].isspace())


def uncommented_lines(text: Iterable[str]) -> Iterator[Line]:
    """The filled lines, without what follows a `#`."""
    return filled_lines(line.partition("#")[0] + " " for line in text)


def peek(lines: Iterator[Line], count: int) -> tuple[list[Line], Iterator[Line]]:
    """The first lines, and an iterator that still yields them."""
    first = list(islice(lines, count))
    return first, chain(first, lines)


def split(text: str, delimiter: str | None) -> list[str]:
    """The cells of a line, unquoted and stripped. No delimiter means any white space."""
    if delimiter is None:
        text = " ".join(text.split())
    cells = next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def number(cell: str) -> float | None:
    """The cell's value: NaN if it is marked as missing, None if it is not a number."""
    if cell.lower() in _MISSING:
        return float("nan")
    try:
        return None if "_" in cell else float(cell.replace("−", "-"))
    except ValueError:
        return None


def read_rows(lines: Iterable[Line], dtype: np.dtype, delimiter: str | None = None) -> Columns:
    """Parse lines into one column for each field of a structured type."""
    names = dtype.names or ()
    # Parsing as float64 accepts "255.0" for an integer, and is exact for all but 64-bit ones.
    wide = np.dtype([(name, dtype[name] if dtype[name].itemsize == 8 else "f8") for name in names])
    parts = {name: [np.empty(0, dtype[name])] for name in names}
    lines, count = iter(lines), 0
    while block := list(islice(lines, BLOCK_ROWS // 8)):
        count += len(block)
        check_size(count)
        try:
            texts = [text for _, text in block]
            records = np.loadtxt(texts, wide, None, delimiter, quotechar='"', ndmin=1)
        except ValueError:
            records = np.empty(0, wide)
        if len(records) != len(block):  # an unclosed quote joins lines
            records = np.array([_parse_line(line, wide, delimiter) for line in block], wide)
        for name in names:
            parts[name].append(_narrow(records[name], dtype[name], name, block))
    return {name: np.concatenate(parts.pop(name)) for name in names}


def read_floats(
    lines: Iterable[Line], names: Sequence[str], delimiter: str | None = None
) -> Columns:
    """Parse lines of a format that declares no types."""
    return read_rows(lines, np.dtype([(name, np.float64) for name in names]), delimiter)


def with_natural_types(table: Columns) -> Columns:
    """Give integer types to the columns of whole numbers, and one type to position and colour."""
    coloured = set(RGB) <= set(table)
    singles = [(name,) for name in table if name not in (XYZ + RGB if coloured else XYZ)]
    groups = [XYZ, *singles]
    if coloured and max(table[name].max(initial=0) for name in RGB) != 1:  # 1 is a float's white
        groups.append(RGB)
    typed = dict(table)
    for group in groups:
        for dtype in (np.int32,) if group == XYZ else (np.uint8, np.uint16, np.int32):
            cast = {name: _as_integers(table[name], dtype) for name in group}
            if all(values.dtype == dtype for values in cast.values()):
                typed |= cast
                break
    return typed


def _as_integers(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The values in an integer type if that changes none, not even -0.0, or else as they are."""
    whole = cast_exactly(values, dtype)
    return whole if whole is not None and np.array_equal(np.signbit(values), whole < 0) else values


def read_counted_rows(lines: Iterable[Line], dtype: np.dtype, count: int) -> Columns:
    """Parse exactly as many lines as a header declares."""
    columns = read_rows(islice(lines, count), dtype)
    check_count(len(next(iter(columns.values()))), count, "points")
    return columns


def skip_rows(lines: Iterable[Line], count: int, what: str) -> None:
    """Pass over as many lines as a header declares."""
    check_count(sum(1 for _ in zip(range(count), lines, strict=False)), count, what)


def check_count(found: int, declared: int, what: str) -> None:
    """Refuse a file that does not hold what it declares."""
    if found != declared:
        cause = "it is truncated: " if found < declared else ""
        raise InputError(f"{cause}it declares {declared:,} {what} and holds {found:,}")


def check_end(lines: Iterator[Line]) -> None:
    """Refuse rows beyond the declared ones, which would be lost unnoticed."""
    for line_number, text in lines:
        if any(map(str.isdigit, text)):
            raise InputError(f"line {line_number} is beyond the rows that the header declares")


def _parse_line(line: Line, dtype: np.dtype, delimiter: str | None) -> tuple[float, ...]:
    """The slow way, which knows missing values and can say what is wrong."""
    line_number, text = line
    cells, names = split(text, delimiter), dtype.names or ()
    while len(cells) > len(names) and not cells[-1]:
        cells.pop()
    if len(cells) != len(names):
        raise InputError(f"line {line_number} has {len(cells)} values instead of {len(names)}")
    values = []
    for name, cell in zip(names, cells, strict=True):
        value = number(cell)
        if value is None:
            raise InputError(f"line {line_number}: {cell[:40]!r} in column {name} is not a number")
        try:
            values.append(value if dtype[name].kind == "f" else dtype[name].type(int(cell)))
        except (OverflowError, ValueError):
            raise _misfit(line, cell, name, dtype[name]) from None
    return tuple(values)


def _narrow(values: np.ndarray, dtype: np.dtype, name: str, block: list[Line]) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        narrow = values.astype(dtype)
    if dtype.kind != "f" and (wrong := narrow != values).any():
        row = int(wrong.argmax())
        raise _misfit(block[row], f"{values[row]:g}", name, dtype)
    return narrow


def _misfit(line: Line, cell: str, name: str, dtype: np.dtype) -> InputError:
    return InputError(f"line {line[0]}: {cell[:40]!r} does not fit {name}, which is {dtype}")


def write_rows(file: BinaryIO, columns: Columns, delimiter: str = " ") -> None:
    """Write the columns with the fewest digits that read back to the same values."""
    for rows in blocks(len(columns["x"])):
        cells = zip(*(_digits(values[rows]) for values in columns.values()), strict=True)
        file.write(("\n".join(map(delimiter.join, cells)) + "\n").encode())


def _digits(values: np.ndarray) -> Iterable[str]:
    if values.dtype.kind == "f":
        values = _as_integers(without_float16(values), np.int32)
    if values.dtype == np.float32:
        return values.astype(str).tolist()  # Python would print float64's digits
    return map(repr, values.tolist())
