"""The vertices of OFF files, in text form."""

import re
from itertools import islice
from pathlib import Path

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns, rows
from pcenhance.io.columns import NORMAL, RGB, XYZ

# ModelNet's files have the counts straight after the keyword.
_HEADER = re.compile(r"\s*(ST)?(C)?(N)?OFF\s*(\d{1,18})\s+(\d{1,18})(\s+\d+)?\s*")


def read(path: Path) -> PointCloud:
    """Read positions, with the normals, colours and texture coordinates that the keyword names."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = rows.uncommented_lines(file)
        start = next(lines, (0, ""))[1]
        header = _HEADER.fullmatch(start) or _HEADER.fullmatch(f"{start} {next(lines, (0, ''))[1]}")
        if not header:
            raise InputError("it does not start with [ST][C][N]OFF and the counts, as text")
        textured, coloured, has_normals = header.group(1, 2, 3)
        count, faces = int(header[4]), int(header[5])
        columns.check_claim(count, len(XYZ), count * len("0 0 0"), path.stat().st_size)
        first, lines = rows.peek(lines, 1)
        before = XYZ + NORMAL if has_normals else XYZ
        after = ("s", "t") if textured else ()
        spare = len(first[0][1].split()) - len(before + after) if first else 0
        colour = (*RGB, "alpha") if spare == 4 else RGB if coloured or spare == 3 else ()
        table = rows.read_floats(islice(lines, count), before + colour + after)
        rows.check_count(len(table["x"]), count, "points")
        rows.skip_rows(lines, faces, "faces")
    return columns.to_cloud(rows.with_natural_types(table), {"faces": faces})
