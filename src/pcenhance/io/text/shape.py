"""How a text table is written: its separator, its decimal mark and its header row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pcenhance.errors import InputError
from pcenhance.io import lines
from pcenhance.io.columns import SKIPPED
from pcenhance.io.text.names import names_in
from pcenhance.limits import check_size
from pcenhance.roles import RGB, XYZ

_COMMENT = re.compile(r'[ \t"]*(//|#(?!N/A|[A-Z/0]+[!?]))')  # but not a spreadsheet's #DIV/0!
_NUMERAL = re.compile(r"[-+−]?[\d.,]+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(
    r"[-+−]?[1-9]\d{0,2}((,\d{3})+\.\d+|(\.\d{3})+,\d+|([\xa0\u202f'’]\d{3})+([.,]\d+)?)"
)
_POINTS = "save the numbers with decimal points"


@dataclass(frozen=True)
class Shape:
    """How a table is written."""

    first_line: int
    delimiter: str | None
    decimal_comma: bool
    width: int
    names: list[str] | None
    header: str | None
    """The header row's text, which comes again where files were joined."""
    words: frozenset[int]
    """The indices of the columns that are skipped or hold words, such as remarks."""


def is_comment(text: str) -> bool:
    return _COMMENT.match(text) is not None


def _delimiter(text: str) -> str | None:
    """The separator that gives the most numbers. None is any white space."""
    used = [each for each in ("\t", ";", "|", None, ",") if each is None or each in text]
    return max(used, key=lambda each: _score(text, each))


def _score(text: str, delimiter: str | None) -> tuple[bool, float]:
    cells = [cell for cell in lines.split(text, delimiter) if cell]
    # A comma at a cell's end separates; one between digits may be a decimal mark.
    numbers = sum(
        lines.number(re.sub(r"(?<=\d),(?=\d)", ".", cell)) is not None
        or _GROUPED.fullmatch(cell) is not None  # refused later, rather than taken for a title
        for cell in cells
    )
    return numbers >= 3, numbers / max(len(cells), 3)


def _is_data(text: str) -> bool:
    """Mostly numbers is enough, so that a first row with a typo is not taken for a title."""
    three_numbers, share = _score(text, _delimiter(text))
    return not is_comment(text) and (three_numbers or share > 0.5)


def find_shape(sample: list[lines.Line], given: Sequence[str] | None) -> Shape:
    """From a file's first lines. Names that are `given` take the place of its header row."""
    start = next((index for index, (_, text) in enumerate(sample) if _is_data(text)), None)
    if start is None:
        raise InputError("it holds no points: no row of numbers was found")
    first_line, text = sample[start]
    delimiter = _delimiter(text)
    cells = lines.split(text, delimiter)
    width = len(_trimmed(cells))
    if given and not width <= len(given) <= len(cells):
        raise InputError(f"line {first_line} has {width} values, but --columns names {len(given)}")
    names: list[str] | None
    if given:
        names, header = list(given), sample[start - 1][1] if start else None
    else:
        names, header = _find_header(sample[:start], delimiter, width)
    width = len(names) if names else width
    check_size(0, width - len(XYZ + RGB))
    data = [
        (number, lines.split(text, delimiter))
        for number, text in sample[start:]
        if not is_comment(text) and text != header
    ]
    if names is None and delimiter == ",":
        _refuse_split_decimals(data)
    words = frozenset(
        index
        for index, name in enumerate(names or [""] * width)
        if (given and name == SKIPPED)
        or (
            name not in XYZ + RGB
            and _holds_words([c for _, row in data for c in row[index : index + 1]])
        )
    )
    if names is None and not _spares_position(words, data[0][1], width):
        words = frozenset()  # so they are reported
    numbers = [(n, [c for at, c in enumerate(row) if at not in words]) for n, row in data]
    decimal_comma = _has_decimal_comma(numbers, delimiter)
    return Shape(first_line, delimiter, decimal_comma, width, names, header, words)


def _spares_position(words: frozenset[int], row: list[str], width: int) -> bool:
    """Without a header, words may be a name before the position and remarks after it."""
    start = int(0 in words and row[0][:1].isalpha())
    return start + len(XYZ) <= width and words.isdisjoint(range(start, start + len(XYZ)))


def _refuse_split_decimals(data: list[tuple[int, list[str]]]) -> None:
    """No program pads every other column with zeros, so those are the digits after a comma."""
    if len(data[0][1]) < 6 or any("." in cell for _, row in data for cell in row):
        return
    for number, row in data:
        if any(re.fullmatch(r"0\d+", cell) for cell in row[1:6:2]):
            raise InputError(f"line {number}: commas seem to mark decimals too: {_POINTS}")


def _holds_words(cells: list[str]) -> bool:
    """One number among them makes the words typos, which are reported."""
    return not any(map(_NUMERAL.fullmatch, cells)) and any(lines.number(c) is None for c in cells)


def _find_header(
    titles: list[lines.Line], delimiter: str | None, width: int
) -> tuple[list[str] | None, str | None]:
    """The names and text of the last line before the data that names a position."""
    for number, text in reversed(titles):
        for separator in (delimiter, None, ","):
            names = _trimmed(names_in(text, separator) or [])
            if len(names) == width or (len(names) > width and not is_comment(text)):
                return names, text
            if names and not is_comment(text):
                cure = "if the first numbers the rows, give it a name, or name them with --columns"
                if delimiter == "," and width > len(names) + 1:
                    cure = f"if commas also mark decimals, {_POINTS}; or name them with --columns"
                raise InputError(
                    f"line {number} names {len(names)} columns, but the rows have {width}: {cure}"
                )
    for number, text in titles:
        words = _trimmed(lines.split(text, delimiter))
        if len(words) == width and all(words[1:]) and not is_comment(text):
            raise InputError(
                f"line {number} looks like a header row but does not name x, y and z: "
                "rename its columns, or name them with --columns"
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
