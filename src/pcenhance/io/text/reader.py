"""Reading text tables. A column's type depends on all of it, so rows are set aside first."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns, lines, typed
from pcenhance.io.columns import SKIPPED, Columns
from pcenhance.io.spool import Spool
from pcenhance.io.text.names import GUESS_ROWS, guess_names
from pcenhance.io.text.shape import Shape, find_shape, is_comment
from pcenhance.roles import XYZ

_SAMPLE_LINES = 1000
_MOST_REMARK_LINES = 20
_OPEN_QUOTE = re.compile(r'(^|[,;|\s])"([^"]|"")*$')  # at a cell's start, so not 6" for inches
_BLANK = ' \t\r\n,;|"\x1a'  # what a spreadsheet leaves in an empty row


def read_parts(path: Path, rows: int, given: Sequence[str] | None = None) -> Iterator[PointCloud]:
    """Read a table, with or without a header row."""
    with path.open(encoding="utf-8-sig") as file:
        shape = find_shape(list(islice(lines.filled_lines(file), _SAMPLE_LINES)), given)
    stated = shape.names or [""] * shape.width
    skipped = [index for index, name in enumerate(given or ()) if name == SKIPPED]
    keys = [n if n and at not in skipped else f"column_{at + 1}" for at, n in enumerate(stated)]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"it has two columns named {twice[0]!r}")
    spans = {key: typed.Span() for index, key in enumerate(keys) if index not in shape.words}
    with Spool() as spool:
        for block in _blocks(path, shape, keys):
            spool.add({key: block[key] for key in spans})
            for key, span in spans.items():
                span.add(block[key])
        # An empty column with no name is a spreadsheet's margin.
        names = {k: k for k, span in spans.items() if k in stated or not span.is_empty}
        notes: tuple[str, ...] = ()
        if shape.names is None and spool.count:
            guessed = guess_names(_first_rows(spool, list(names)), path.suffix.lower())
            names = dict(zip(guessed, names, strict=True))
            by_key = {key: name for name, key in names.items()}
            taken = ",".join(by_key.get(key, SKIPPED) for key in keys)
            notes = (f"columns taken as {taken}",) if len(keys) > len(XYZ) else ()
        columns.check_claim(spool.count, 0, 0, 0)
        types = typed.natural_types({name: spans[key] for name, key in names.items()})
        left_out = {f"{keys[at]} texts": spool.count for at in sorted(shape.words - set(skipped))}
        yield from columns.to_parts(
            (
                typed.cast({name: block[key] for name, key in names.items()}, types)
                for block in spool
            ),
            spool.count,
            rows,
            left_out=left_out | {"skipped columns": len(skipped)},
            measured=True,
            notes=notes,
        )


def _blocks(path: Path, shape: Shape, keys: list[str]) -> Iterator[Columns]:
    row = lines.floats(keys)
    for texts, block in lines.read_blocks(_data_lines(path, shape), row, shape.delimiter):
        for index, (key, values) in enumerate(block.items()):
            # Read again the columns, such as times in nanoseconds, that float64 has rounded.
            if typed.LARGEST_EXACT <= np.abs(values).max() <= 2.0**64:
                cells = (lines.split(text, shape.delimiter)[index] for _, text in texts)
                dtype = np.uint64 if values.max() >= 2.0**63 else np.int64
                with suppress(OverflowError, ValueError):  # they were floats after all
                    block[key] = np.fromiter(map(int, cells), dtype, len(values))
        yield block


def _first_rows(spool: Spool, keys: list[str]) -> Columns:
    blocks, count = [], 0
    for block in spool:
        blocks.append(block)
        if (count := count + columns.length(block)) >= GUESS_ROWS:
            break
    return {key: np.concatenate([block[key] for block in blocks])[:GUESS_ROWS] for key in keys}


def _data_lines(path: Path, shape: Shape) -> Iterator[lines.Line]:
    """The rows of numbers. In PTS, each scan starts with its number of points."""
    counted, declared, found = path.suffix.lower() == ".pts", 0, 0
    with path.open(encoding="utf-8-sig") as file:
        for number, text in _whole_rows(file) if shape.words else enumerate(file, 1):
            bare = text.strip(_BLANK)
            if counted and len(bare) < 19 and bare.isdecimal():
                declared += int(bare)
            elif number >= shape.first_line and bare and text != shape.header:
                if bare[0] in "#/" and is_comment(text):
                    continue
                found += 1
                yield number, _plain(text, shape) if shape.decimal_comma or shape.words else text
    if declared:
        lines.check_count(found, declared, "points")


def _whole_rows(file: TextIO) -> Iterator[lines.Line]:
    """A quoted remark may run over several lines."""
    numbered = enumerate(file, 1)
    for number, text in numbered:
        if text.count('"') % 2 and _OPEN_QUOTE.search(text) and not is_comment(text):
            for _, more in islice(numbered, _MOST_REMARK_LINES):
                text = f"{text.rstrip()} {more}"
                if text.count('"') % 2 == 0:
                    break
            else:
                raise InputError(f"line {number} opens a quote that is not closed")
        yield number, text


def _plain(text: str, shape: Shape) -> str:
    """The row with decimal points, and zeros for its words."""
    cells = lines.split(text, shape.delimiter)
    return (shape.delimiter or " ").join(
        "0" if index in shape.words else cell.replace(",", ".") if shape.decimal_comma else cell
        for index, cell in enumerate(cells)
    )
