"""Writing text tables. CSV always has a header row, and the others one where it is needed."""

import csv
import io
from typing import BinaryIO

from pcenhance.errors import InputError
from pcenhance.io import columns, lines, usual
from pcenhance.io.columns import NORMAL
from pcenhance.io.table import Table
from pcenhance.io.text.names import GUESS_ROWS, escape, guess_names
from pcenhance.roles import RGB, XYZ

_PTS_ORDER = (*XYZ, "intensity", *RGB, *NORMAL)


def write(file: BinaryIO, table: Table) -> None:
    names = usual.with_normals_as(table.types, NORMAL)
    if table.suffix == ".pts":
        ranks = {name: rank for rank, name in enumerate(_PTS_ORDER)}
        names = dict(sorted(names.items(), key=lambda each: ranks.get(each[1].lower(), len(ranks))))
        file.write(f"{table.count()}\n".encode())
        if others := [name for name in names.values() if name.lower() not in ranks]:
            table.notes.append(f"other programs may not expect {others[0]} in PTS")
    is_csv = table.suffix == ".csv"
    delimiter = "," if is_csv else " "
    if is_csv or not _reads_back_bare(table, names):
        header = io.StringIO()
        plain = columns.plain_names(names.values(), r"[\x00-\x1f\ud800-\udfff]|^\s|\s$")
        csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(map(escape, plain))
        file.write((header.getvalue() if is_csv else f"# {header.getvalue()}").encode())
    for block in table:
        lines.write_rows(file, {name: block[name] for name in names}, delimiter)


def _reads_back_bare(table: Table, names: dict[str, str]) -> bool:
    first = table.head(GUESS_ROWS)
    if not columns.length(first):
        return True
    try:
        return guess_names({own: first[own] for own in names}, table.suffix) == list(names.values())
    except InputError:
        return False
