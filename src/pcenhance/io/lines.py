"""Rows of numbers as text, for every format that has a text form."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

import numpy as np

from pcenhance.errors import InputError
from pcenhance.io import columns
from pcenhance.io.columns import Columns
from pcenhance.limits import check_size

Line = tuple[int, str]
"""A line's number in its file, from 1, and its text."""

_MISSING = {"", "na", "n/a", "#n/a", "null"}
_WINDOWS = re.compile(r"(?i)([-+]?)(?:1\.#(INF)\d*|1\.#(?:[QS]NAN|IND)\d*|nan\(\w*\))")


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
        spelt = _WINDOWS.fullmatch(cell)  # as Microsoft's C library prints them
        return float(f"{spelt[1]}inf" if spelt[2] else "nan") if spelt else None


def read_blocks(
    lines: Iterable[Line], dtype: np.dtype, delimiter: str | None = None
) -> Iterator[tuple[list[Line], Columns]]:
    """Lines, and their column for each field of a structured type. Floats all become float64."""
    names = dtype.names or ()
    # Parsing as float64 accepts "255.0" for an integer, and is exact for all but 64-bit ones.
    wide = np.dtype([(name, dtype[name] if dtype[name].itemsize == 8 else "f8") for name in names])
    lines = iter(lines)
    while block := list(islice(lines, max(columns.BLOCK_ROWS // len(names), 1))):
        try:
            texts = [text for _, text in block]
            records = np.loadtxt(texts, wide, None, delimiter, quotechar='"', ndmin=1)
        except ValueError:
            records = np.empty(0, wide)
        if len(records) != len(block):  # an unclosed quote joins lines
            records = np.array([_parse_line(line, wide, delimiter) for line in block], wide)
        yield block, {name: _narrow(records[name], dtype[name], name, block) for name in names}


def floats(names: Iterable[str]) -> np.dtype:
    """A row of a format that declares no types."""
    return np.dtype([(name, np.float64) for name in names])


def read_floats(lines: Iterable[Line], names: Sequence[str]) -> Columns:
    """Parse all the lines of a format that declares no types."""
    blocks, count = [{name: np.empty(0) for name in names}], 0
    for taken, block in read_blocks(lines, floats(names)):
        blocks.append(block)
        check_size(count := count + len(taken))
    return {name: np.concatenate([block.pop(name) for block in blocks]) for name in names}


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
            raise InputError(
                f"line {line_number} is beyond the rows that it declares: correct the count"
            )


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
            where = f"column {name.removeprefix('column_')}"
            raise InputError(f"line {line_number}: {cell[:40]!r} in {where} is not a number")
        try:
            values.append(value if dtype[name].kind == "f" else dtype[name].type(int(cell)))
        except (OverflowError, ValueError):
            raise _misfit(line, cell, name, dtype[name]) from None
    return tuple(values)


def _narrow(values: np.ndarray, dtype: np.dtype, name: str, block: list[Line]) -> np.ndarray:
    if dtype.kind == "f":
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        narrow = values.astype(dtype)
    if (wrong := narrow != values).any():
        row = int(wrong.argmax())
        raise _misfit(block[row], f"{values[row]:g}", name, dtype)
    return narrow


def _misfit(line: Line, cell: str, name: str, dtype: np.dtype) -> InputError:
    return InputError(f"line {line[0]}: {cell[:40]!r} does not fit {name}, which is {dtype}")


def write_rows(file: BinaryIO, block: Columns, delimiter: str = " ") -> None:
    """Write the columns with the fewest digits that read back to the same values."""
    cells = zip(*map(_digits, block.values()), strict=True)
    file.write(("\n".join(map(delimiter.join, cells)) + "\n").encode())


def _digits(values: np.ndarray) -> Iterable[str]:
    if values.dtype.kind != "f":
        return map(repr, values.tolist())
    if values.itemsize < 8:  # Python would print float64's digits
        values = values.astype(np.float32)
        with np.errstate(invalid="ignore"):
            # Fewer digits would do for a large whole float32, but not for a reader of float64.
            whole = (values == np.rint(values)) & (np.abs(values) < 1e15)
            if not whole.all():
                digits = values.astype(str)
                digits[whole] = values[whole].astype(np.float64).astype(str)
                return [each.removesuffix(".0") for each in digits.tolist()]
    return [repr(each).removesuffix(".0") for each in values.tolist()]
