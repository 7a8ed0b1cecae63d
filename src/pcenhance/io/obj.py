"""The vertices of Wavefront OBJ files."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns, lines, typed
from pcenhance.io.columns import NORMAL
from pcenhance.roles import RGB, XYZ

_LAYOUTS = {3: XYZ, 4: (*XYZ, "w"), 6: XYZ + RGB, 7: (*XYZ, *RGB, "alpha")}
_COUNTED = {"f": "faces", "l": "lines", "vt": "texture coordinates", "vn": "normals"}
_OTHER_NORMAL = re.compile(r"\s(-?\d+)/[-\d]*/(?!\1\b)")  # a corner v/vt/vn with vn unlike v


def read_parts(path: Path, rows: int) -> Iterator[PointCloud]:
    """Read positions, colours, and normals if there is one for each vertex."""
    seen: Counter[str] = Counter()
    first, rest = lines.peek(_statements(path, "v", seen), 1)
    if not first:
        raise InputError("it holds no points: no line starts with 'v'")
    width = len(first[0][1].split())
    if width not in _LAYOUTS:
        raise InputError(f"line {first[0][0]} has {width} values instead of 3, 4, 6 or 7")
    table = lines.read_floats(rest, _LAYOUTS[width])
    if seen["vn"] == seen["v"] and not seen["corner with another normal"]:
        table |= lines.read_floats(_statements(path, "vn", Counter()), NORMAL)
        del seen["vn"]
    left_out = {name: seen[keyword] for keyword, name in _COUNTED.items()}
    return columns.to_parts(
        [typed.with_natural_types(table)], len(table["x"]), rows, left_out=left_out
    )


def _statements(path: Path, wanted: str, seen: Counter[str]) -> Iterator[lines.Line]:
    """The values on the lines that start with a keyword. Every keyword is counted in `seen`."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in lines.uncommented_lines(file):
            keyword, *values = text.split(None, 1)
            seen[keyword] += 1
            if keyword == wanted:
                yield number, values[0] if values else "?"
            elif keyword == "f" and seen["vn"] and _OTHER_NORMAL.search(text):
                seen["corner with another normal"] += 1
