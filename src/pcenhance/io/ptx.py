"""Leica's PTX: scans as text, each a grid of directions with the matrix that registers it."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns, lines, scans, typed
from pcenhance.io.columns import NORMAL, Columns
from pcenhance.io.spool import Spool
from pcenhance.limits import check_size
from pcenhance.roles import RGB, XYZ

_LAYOUTS = {width: (*XYZ, "intensity", *RGB, *NORMAL)[:width] for width in (3, 4, 7, 10)}
# Columns and rows of the grid, the scanner's place and axes, and the matrix.
_HEADER_WIDTHS = (1, 1, 3, 3, 3, 3, 4, 4, 4, 4)
_NO_RETURN = re.compile(r"\s*(-?0(\.0*)?\s+){3}")
_BLOCK_LINES = 8192


def read_parts(path: Path, rows: int) -> Iterator[PointCloud]:
    """Read every scan, registered, with its index. A direction with no return is a gap."""
    spans: dict[str, typed.Span] = {}
    heights: set[int] = set()
    poses: list[np.ndarray] = []
    with path.open(encoding="utf-8-sig") as file, Spool() as spool:
        rest = lines.filled_lines(file)
        while header := list(islice(rest, len(_HEADER_WIDTHS))):
            width, height, pose = _read_header(header)
            before = spool.count
            for block in _read_scan(rest, width * height, pose):
                block[scans.INDEX] = np.full(columns.length(block), float(len(poses)))
                spool.add(block)
                for name, values in block.items():
                    spans.setdefault(name, typed.Span()).add(values)
            lines.check_count(spool.count - before, width * height, "points in a scan")
            heights.add(height)
            poses.append(pose)
        columns.check_claim(spool.count, 0, 0, 0)
        spans[scans.INDEX] = spans.pop(scans.INDEX)  # last
        types = typed.natural_types(spans) | dict.fromkeys(XYZ, np.dtype(np.float64))
        yield from columns.to_parts(
            (typed.cast(scans.completed(block, types), types) for block in spool),
            spool.count,
            rows,
            metadata=scans.metadata(poses),
            width=min(heights) if len(heights) == 1 else 0,  # the file runs down each column
            measured=True,
            metres=(1.0, 1.0, 1.0),
        )


def _read_header(header: list[lines.Line]) -> tuple[int, int, np.ndarray]:
    if len(header) < len(_HEADER_WIDTHS):
        raise InputError(f"it is truncated or not PTX: line {header[0][0]} starts no scan")
    numbers = []
    for (line_number, text), width in zip(header, _HEADER_WIDTHS, strict=True):
        row = np.array([lines.number(cell) for cell in text.split()], float)
        is_count = text.strip().isdecimal()
        if len(row) != width or not np.isfinite(row).all() or (width == 1 and not is_count):
            raise InputError(
                f"line {line_number} does not belong to the ten that start a PTX scan: "
                "check the numbers of columns and rows"
            )
        numbers.append(row)
    return int(numbers[0][0]), int(numbers[1][0]), np.array(numbers[6:]).T[:3]


def _read_scan(rest: Iterator[lines.Line], count: int, pose: np.ndarray) -> Iterator[Columns]:
    check_size(count)
    rest = islice(rest, count)
    while rows := list(islice(rest, _BLOCK_LINES)):
        widths = [len(text.split()) for _, text in rows]
        if (width := max(widths)) not in _LAYOUTS:
            number = rows[widths.index(width)][0]
            raise InputError(f"line {number} has {width} values instead of 3, 4, 7 or 10")
        # Some programs leave the colour off the rows that have no return.
        padded = (
            (
                number,
                text.rstrip() + " 0" * (width - 4) if own == 4 and _NO_RETURN.match(text) else text,
            )
            for (number, text), own in zip(rows, widths, strict=True)
        )
        for _, block in lines.read_blocks(padded, lines.floats(_LAYOUTS[width])):
            empty = (block["x"] == 0) & (block["y"] == 0) & (block["z"] == 0)
            yield scans.posed(block, pose, empty)
