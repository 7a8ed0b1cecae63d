"""What the columns of a text table are: from its header row, or else from their values."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pcenhance.errors import InputError
from pcenhance.io import lines
from pcenhance.io.columns import COLOUR_NAMES, NORMAL, Columns, cast_exactly, find
from pcenhance.roles import RGB, XYZ

GUESS_ROWS = 1 << 16
"""The first rows, from which the names are guessed."""

_HEIGHTS = ("z", "elevation", "elev", "ele", "height", "altitude", "alt", "h")
_ACROSS = (
    ("x", "y"),
    ("easting", "northing"),
    ("east", "north"),
    ("longitude", "latitude"),
    ("lon", "lat"),
    ("long", "lat"),
    ("lng", "lat"),
)
_POSITION_NAMES = [(*across, height) for across in _ACROSS for height in _HEIGHTS]
_WORDS = "|".join(sorted({word for names in _POSITION_NAMES for word in names}))
_UNIT = re.compile(rf"(?i)\b({_WORDS})\s*(\([\w°]*\)|\[[\w°]*\])")
_LARGEST_LABEL = 31
_NEEDS_QUOTE = re.compile(r"[\W\d]")  # a spreadsheet would take it for a formula or a number
_ASK = "name the columns in a header row, or with --columns"


def escape(name: str) -> str:
    """A name that a spreadsheet keeps as text."""
    return f"'{name}" if _NEEDS_QUOTE.match(name) else name


def names_in(text: str, delimiter: str | None) -> list[str] | None:
    """The names in a header row, or None if the row does not name a position."""
    text = text.lstrip("#/ ")
    if delimiter is None and '"' not in text:  # "X (m)" is still one name
        text = _UNIT.sub(r"\1\2", text)
    cells = lines.split(text, delimiter)
    names = [c[1:] if c[:1] == "'" and _NEEDS_QUOTE.match(c[1:]) else c for c in cells]
    if not _rename(names, _POSITION_NAMES, XYZ):
        return None
    _rename(names, COLOUR_NAMES, RGB)
    return names


def _rename(names: list[str], spellings: Iterable[Sequence[str]], to: Sequence[str]) -> bool:
    bare = [_UNIT.sub(r"\1", name) for name in names]
    places = [bare.index(name) for name in find(bare, spellings)]
    for place, name in zip(places, to, strict=False):
        names[place] = name
    return bool(places)


def guess_names(table: Columns, suffix: str) -> list[str]:
    """Name the columns of a table that has no header, or refuse if it reads two ways."""
    parts = list(table.values())
    if len(parts) < 3:
        raise InputError("it has fewer than three columns")
    if len(parts) > 3 and _may_number_the_rows(parts):
        raise InputError(f"column 1 may be point numbers or x: {_ASK}, such as id,x,y,z")
    names = [*XYZ, *[""] * (len(parts) - 3)]
    if suffix == ".pts" and len(parts) in (4, 7, 10):
        names[3] = "intensity"
    for triple, fits in ((NORMAL, _is_normal), (RGB, _is_8bit_colour), (RGB, _is_other_colour)):
        starts = [
            at
            for at in range(3, len(parts) - 2)
            if triple[0] not in names and not any(names[at : at + 3]) and fits(parts[at : at + 3])
        ]
        if triple is RGB and starts and _has_alpha(parts, names, starts[0]):
            names[starts[0] + 3] = "alpha"
            starts = [at for at in starts if not starts[0] < at <= starts[0] + 3]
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


def _may_number_the_rows(parts: list[np.ndarray]) -> bool:
    """Whole numbers that rise, or that come before three columns with fractions."""
    first, fractional = parts[0], [not _is_whole(part) for part in parts[1:4]]
    if len(first) < 3 or not _is_whole(first):
        return False
    rising = bool((first[1:] > first[:-1]).all())
    return all(fractional) or (rising and (any(fractional) or len(first) >= 16))


def _is_normal(parts: list[np.ndarray]) -> bool:
    """Unit vectors, or zeros where a tool had no normal."""
    if any(np.abs(part).max() > 1.01 for part in parts):
        return False
    length = np.sqrt(sum(np.square(part, dtype=np.float64) for part in parts))
    unit = np.abs(length - 1) < 0.01
    return bool(unit.any() and (unit | ~(length > 0)).all())


def _is_8bit_colour(parts: list[np.ndarray]) -> bool:
    return all(cast_exactly(part, np.uint8) is not None for part in parts) and _are_alike(parts)


def _is_other_colour(parts: list[np.ndarray]) -> bool:
    if all(map(_is_whole, parts)):
        deep = all(cast_exactly(part, np.uint16) is not None and part.any() for part in parts)
        return deep and _are_alike(parts)
    return all(part.min() >= 0 and part.max() <= 1 for part in parts)


def _are_alike(parts: list[np.ndarray]) -> bool:
    """Channels reach much the same brightness, while returns and classes stay small."""
    tops = [float(part.max()) for part in parts if part.any()] or [255.0]
    is_label = min(tops) <= _LARGEST_LABEL and len(parts[0]) > 8
    return not is_label and max(tops) <= 8 * min(tops)


def _has_alpha(parts: list[np.ndarray], names: list[str], start: int) -> bool:
    """Whether the column after a colour is opaque throughout."""
    if names[start + 3 : start + 4] != [""]:
        return False
    top = max(float(part.max()) for part in parts[start : start + 3])
    return any(top <= peak and (parts[start + 3] == peak).all() for peak in (1, 255, 65535))
