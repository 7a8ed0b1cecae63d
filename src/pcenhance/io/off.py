"""The vertices of OFF files, in text form."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns, lines, typed
from pcenhance.io.columns import NORMAL
from pcenhance.roles import RGB, XYZ

# ModelNet's files have the counts straight after the keyword.
_HEADER = re.compile(r"\s*(ST)?(C)?(N)?OFF\s*(\d{1,18})\s+(\d{1,18})(\s+\d+)?\s*")


def read_parts(path: Path, rows: int) -> Iterator[PointCloud]:
    """Read positions, with the normals, colours and texture coordinates that the keyword names."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        rest = lines.uncommented_lines(file)
        start = next(rest, (0, ""))[1]
        header = _HEADER.fullmatch(start) or _HEADER.fullmatch(f"{start} {next(rest, (0, ''))[1]}")
        if not header:
            raise InputError("it does not start with [ST][C][N]OFF and the counts, as text")
        textured, coloured, has_normals = header.group(1, 2, 3)
        count, faces = int(header[4]), int(header[5])
        columns.check_claim(count, len(XYZ), count * len("0 0 0"), path.stat().st_size)
        first, rest = lines.peek(rest, 1)
        before = XYZ + NORMAL if has_normals else XYZ
        after = ("s", "t") if textured else ()
        spare = len(first[0][1].split()) - len(before + after) if first else 0
        colour = (*RGB, "alpha") if spare == 4 else RGB if coloured or spare == 3 else ()
        table = lines.read_floats(islice(rest, count), before + colour + after)
        lines.check_count(len(table["x"]), count, "points")
        lines.skip_rows(rest, faces, "faces")
        lines.check_end(rest)
    return columns.to_parts(
        [typed.with_natural_types(table)], len(table["x"]), rows, left_out={"faces": faces}
    )
