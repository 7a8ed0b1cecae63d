"""Tables of numbers as text: XYZ, PTS, CSV and TXT."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError
from pcenhance.io import columns, rows, text_header
from pcenhance.io.columns import NORMAL, RGB, XYZ, Columns
from pcenhance.limits import check_size

_SAMPLE_LINES = 1000
_COMMENT = re.compile(r'[ \t"]*(//|#(?!N/A|[A-Z/0]+[!?]))')  # but not a spreadsheet's #DIV/0!
_BLANK = ' \t\r\n,;|"\x1a'  # what a spreadsheet leaves in an empty row
_NUMERAL = re.compile(r"[-+−]?[\d.,]+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class _Shape:
    """How a table is written."""

    first_line: int
    delimiter: str | None
    decimal_comma: bool
    width: int
    names: list[str] | None
    header: str | None
    """The header row's text, which comes again where files were joined."""
    words: frozenset[int]
    """The indices of the named columns that hold words, such as remarks."""


def read(path: Path) -> PointCloud:
    """Read a table, with or without a header row."""
    with path.open(encoding="utf-8-sig") as file:
        shape = _find_shape(list(islice(rows.filled_lines(file), _SAMPLE_LINES)))
    given = shape.names or [""] * shape.width
    names = [name or f"column_{index}" for index, name in enumerate(given, 1)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"it has two columns named {twice[0]!r}")
    left_out = [f"{names[index]} texts" for index in sorted(shape.words)]
    table = rows.read_floats(_data_lines(path, shape), names, shape.delimiter)
    _restore_long_integers(table, path, shape)
    count = len(table[names[0]])
    for index, name in enumerate(names):
        is_margin = not given[index] and np.isnan(table[name]).all()
        if is_margin or index in shape.words:
            del table[name]
    if shape.names is None:
        guessed = text_header.guess_names(table, path.suffix.lower())
        table = dict(zip(guessed, table.values(), strict=True))
    return columns.to_cloud(rows.with_natural_types(table), dict.fromkeys(left_out, count))


def _is_comment(text: str) -> bool:
    return _COMMENT.match(text) is not None


def _delimiter(text: str) -> str | None:
    """The separator that gives the most numbers. None is any white space."""
    used = [each for each in ("\t", ";", "|", None, ",") if each is None or each in text]
    return max(used, key=lambda each: _score(text, each))


def _score(text: str, delimiter: str | None) -> tuple[bool, float]:
    cells = [cell for cell in rows.split(text, delimiter) if cell]
    # A comma at a cell's end separates; one between digits may be a decimal mark.
    numbers = sum(rows.number(re.sub(r"(?<=\d),(?=\d)", ".", cell)) is not None for cell in cells)
    return numbers >= 3, numbers / max(len(cells), 3)


def _is_data(text: str) -> bool:
    """Mostly numbers is enough, so that a first row with a typo is not taken for a title."""
    three_numbers, share = _score(text, _delimiter(text))
    return not _is_comment(text) and (three_numbers or share > 0.5)


def _find_shape(sample: list[rows.Line]) -> _Shape:
    start = next((index for index, (_, text) in enumerate(sample) if _is_data(text)), None)
    if start is None:
        raise InputError("it holds no points: no row of numbers was found")
    first_line, text = sample[start]
    delimiter = _delimiter(text)
    width = len(_trimmed(rows.split(text, delimiter)))
    names, header = _find_header(sample[:start], delimiter, width)
    width = len(names) if names else width
    check_size(0, width - len(XYZ + RGB))
    data = [
        (number, rows.split(text, delimiter))
        for number, text in sample[start:]
        if not _is_comment(text) and text != header
    ]
    words = frozenset(
        index
        for index, name in enumerate(names or ())
        if name not in XYZ + RGB
        and _holds_words([c for _, row in data for c in row[index : index + 1]])
    )
    decimal_comma = _has_decimal_comma(data, delimiter)
    return _Shape(first_line, delimiter, decimal_comma, width, names, header, words)


def _holds_words(cells: list[str]) -> bool:
    """One number among them makes the words typos, which are reported."""
    return not any(map(_NUMERAL.fullmatch, cells)) and any(rows.number(c) is None for c in cells)


def _find_header(
    titles: list[rows.Line], delimiter: str | None, width: int
) -> tuple[list[str] | None, str | None]:
    """The names and text of the last line before the data that names a position."""
    for _, text in reversed(titles):
        for separator in (delimiter, None, ","):
            names = _trimmed(text_header.names_in(text, separator) or [])
            if names and (len(names) == width or not _is_comment(text)):
                return names + [""] * (width - len(names)), text
    for number, text in titles:
        words = _trimmed(rows.split(text, delimiter))
        if len(words) == width and all(words[1:]) and not _is_comment(text):
            raise InputError(
                f"line {number} looks like a header row but does not name x, y and z: "
                "rename its columns, or start it with #"
            )
    return None, None


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index for index, cell in enumerate(cells, 1) if cell), default=0)]


def _has_decimal_comma(data: list[tuple[int, list[str]]], delimiter: str | None) -> bool:
    cells = [(n, cell) for n, row in data for cell in row if _NUMERAL.fullmatch(cell)]
    commas = [(n, cell) for n, cell in cells if "," in cell]
    if not commas:
        # Where the sample is all whole numbers, semicolons still tell the convention.
        return delimiter == ";" and not any("." in cell for _, cell in cells)
    if any("." in cell for _, cell in cells) or (
        delimiter != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas)
    ):
        raise InputError(
            f"line {commas[0][0]}: the comma in {commas[0][1][:40]!r} may mark decimals or "
            "thousands: save the numbers with decimal points and no thousands separators"
        )
    return True


def _data_lines(path: Path, shape: _Shape) -> Iterator[rows.Line]:
    """The rows of numbers. In PTS, each scan starts with its number of points."""
    counted, declared, found = path.suffix.lower() == ".pts", 0, 0
    with path.open(encoding="utf-8-sig") as file:
        for number, text in enumerate(file, 1):
            bare = text.strip(_BLANK)
            if counted and len(bare) < 19 and bare.isdecimal():
                declared += int(bare)
            elif number >= shape.first_line and bare and text != shape.header:
                if bare[0] in "#/" and _is_comment(text):
                    continue
                found += 1
                yield number, _plain(text, shape) if shape.decimal_comma or shape.words else text
    if declared:
        rows.check_count(found, declared, "points")


def _plain(text: str, shape: _Shape) -> str:
    """The row with decimal points, and zeros for its words."""
    cells = rows.split(text, shape.delimiter)
    return (shape.delimiter or " ").join(
        "0" if index in shape.words else cell.replace(",", ".") if shape.decimal_comma else cell
        for index, cell in enumerate(cells)
    )


def _restore_long_integers(table: Columns, path: Path, shape: _Shape) -> None:
    """Read again the columns, such as times in nanoseconds, that float64 has rounded."""
    for index, (name, values) in enumerate(table.items()):
        if _LARGEST_EXACT <= np.abs(values).max(initial=0) <= 2.0**64:
            cells = (
                rows.split(text, shape.delimiter)[index] for _, text in _data_lines(path, shape)
            )
            dtype = np.uint64 if values.max() >= 2.0**63 else np.int64
            with suppress(OverflowError, ValueError):  # they were floats after all
                table[name] = np.fromiter(map(int, cells), dtype, len(values))


def write(file: BinaryIO, cloud: PointCloud, suffix: str, ascii: bool) -> None:
    """Write a table. CSV always has a header row, and XYZ and TXT have one where it is needed."""
    table = columns.from_cloud(cloud)
    if suffix == ".pts":
        table = _in_pts_order(table)
        file.write(f"{len(cloud)}\n".encode())
    if suffix == ".csv":
        header = io.StringIO()
        names = columns.with_plain_names(table, r"[\x00-\x1f\ud800-\udfff]|^\s|\s$")
        csv.writer(header, lineterminator="\n").writerow(map(text_header.escape, names))
        file.write(header.getvalue().encode())
    elif not _reads_back_bare(table, suffix):
        names = columns.with_plain_names(table, r'[\s"\ud800-\udfff]')
        file.write(f"# {' '.join(map(text_header.escape, names))}\n".encode())
    rows.write_rows(file, table, "," if suffix == ".csv" else " ")


def _in_pts_order(table: Columns) -> Columns:
    order = (*XYZ, "intensity", *RGB, *NORMAL)
    if others := [name for name in table if name not in order]:
        raise OutputError(f"PTS has no column for {others[0]!r}: use .ply, .csv or .xyz")
    return {name: table[name] for name in order if name in table}


def _reads_back_bare(table: Columns, suffix: str) -> bool:
    try:
        return text_header.guess_names(table, suffix) == list(table)
    except InputError:
        return False
