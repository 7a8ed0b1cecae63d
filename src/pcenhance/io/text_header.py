"""What the columns of a text table are: from its header row, or else from their values."""

import re

import numpy as np

from pcenhance.errors import InputError
from pcenhance.io import rows
from pcenhance.io.columns import NORMAL, RGB, XYZ, Columns, cast_exactly

_UNIT = re.compile(r"(?i)\b(x|y|z|easting|northing|elevation|height)\s*(\(\w*\)|\[\w*\])")
_POSITION_NAMES = (XYZ, ("easting", "northing", "elevation"), ("easting", "northing", "height"))
_COLOUR_NAMES = (RGB, ("r", "g", "b"))
_NEEDS_QUOTE = re.compile(r"[\W\d]")  # a spreadsheet would take it for a formula or a number
_ASK = "add a header row such as 'x y z red green blue intensity'"


def escape(name: str) -> str:
    """A name that a spreadsheet keeps as text."""
    return f"'{name}" if _NEEDS_QUOTE.match(name) else name


def names_in(text: str, delimiter: str | None) -> list[str] | None:
    """The names in a header row, or None if the row does not name a position."""
    cells = rows.split(_UNIT.sub(r"\1", text.lstrip("#/ ")), delimiter)
    names = [c[1:] if c[:1] == "'" and _NEEDS_QUOTE.match(c[1:]) else c for c in cells]
    if not _rename(names, _POSITION_NAMES, XYZ):
        return None
    _rename(names, _COLOUR_NAMES, RGB)
    return names


def _rename(names: list[str], spellings: tuple[tuple[str, ...], ...], to: tuple[str, ...]) -> bool:
    for spelling in spellings:
        for among in (names, [name.lower() for name in names]):
            if set(spelling) <= set(among):
                for index, name in zip([among.index(old) for old in spelling], to, strict=True):
                    names[index] = name
                return True
    return False


def guess_names(table: Columns, suffix: str) -> list[str]:
    """Name the columns of a table that has no header, or refuse if it reads two ways."""
    parts = list(table.values())
    if len(parts) < 3:
        raise InputError("it has fewer than three columns")
    if len(parts) > 3 and _numbers_the_rows(parts[0]) and not all(map(_is_whole, parts[1:4])):
        raise InputError("column 1 may be point numbers or x: add a header row such as 'id x y z'")
    names = [*XYZ, *[""] * (len(parts) - 3)]
    if suffix == ".pts" and len(parts) in (4, 7, 10):
        names[3] = "intensity"
    for triple, fits in ((NORMAL, _is_normal), (RGB, _is_8bit), (RGB, _is_other_colour)):
        starts = [
            at
            for at in range(3, len(parts) - 2)
            if triple[0] not in names and not any(names[at : at + 3]) and fits(parts[at : at + 3])
        ]
        if len(starts) > 1:
            what = "normal" if triple is NORMAL else "colour"
            raise InputError(
                f"the {what} may start at column {starts[0] + 1} or {starts[1] + 1}: {_ASK}"
            )
        if starts:
            names[starts[0] : starts[0] + 3] = triple
    if names.count("") == 1:
        names[names.index("")] = "" if "intensity" in names else "intensity"
    return [name or f"column_{index}" for index, name in enumerate(names, 1)]


def _is_whole(values: np.ndarray) -> bool:
    return cast_exactly(values, np.int64) is not None


def _numbers_the_rows(values: np.ndarray) -> bool:
    return len(values) > 3 and _is_whole(values) and bool((np.diff(values) == 1).all())


def _is_normal(parts: list[np.ndarray]) -> bool:
    """Unit vectors, or zeros where a tool had no normal."""
    if any(np.abs(part).max() > 1.01 for part in parts):
        return False
    length = np.sqrt(sum(np.square(part, dtype=np.float64) for part in parts))
    unit = np.abs(length - 1) < 0.01
    return bool(unit.any() and (unit | ~(length > 0)).all())


def _is_8bit(parts: list[np.ndarray]) -> bool:
    return all(cast_exactly(part, np.uint8) is not None for part in parts)


def _is_other_colour(parts: list[np.ndarray]) -> bool:
    return all(cast_exactly(part, np.uint16) is not None for part in parts) or all(
        part.min() >= 0 and part.max() <= 1 for part in parts
    )
