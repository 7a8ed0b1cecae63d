"""Coding values exactly, with the row coder."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.pipeline.source import Source, most_rows, runs
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.roles import XYZ
from pcenhance.stream.contents import Box, Chunk, Extent, Header, fields_of, values_of
from pcenhance.stream.tool import Plan, checksum
from pcenhance.tools.rows import Rows, described

RUN_ROWS = 1 << 17
"""In a chunk. A large cloud has half as many: that costs 0.5%, and a box needs fewer rows."""
_LARGE = 6  # runs; fewer are decoded in about a second, and need no preview
Lattices = Mapping[str, tuple[float, float]]
"""The scale and offset that a field's values are likely to have, by its name."""
_NONE: Lattices = {}


def run_length(cloud: PointCloud, rows: int | None = None) -> int:
    """About so many rows, in whole lines of an image."""
    rows = most_rows(cloud, rows or RUN_ROWS)
    return rows - rows % cloud.width if 0 < cloud.width <= rows else rows


def in_runs(source: Source) -> tuple[Iterator[PointCloud], bool]:
    """And whether the cloud is large."""
    cut = runs(source, run_length(source.first, RUN_ROWS // 2))
    head = list(islice(cut, 2 * _LARGE + 1))
    if len(head) <= 2 * _LARGE:
        return runs(head, run_length(source.first)), False
    return chain(iter(head), cut), True  # an iterator lets go of its list, and `chain` would not


def rows_chunk(
    run: PointCloud, header: Header, toolkit: Toolkit, lattices: Lattices = _NONE
) -> Chunk:
    values = values_of(run)
    if (own := header.lattice) is not None:
        lattices = {
            **dict(zip(XYZ, zip(own.scale, own.offset, strict=True), strict=True)),
            **lattices,
        }
    width = header.width if header.width and run.row_count % header.width == 0 else 0
    tool = rows_tool(header, dict(enumerate(values)), toolkit, lattices=lattices, width=width)
    extent = Extent(len(run), Box.around(run.xyz) if len(run) else None, run.row_count - len(run))
    return Chunk(extent, Plan((tool,)), checksum(values))


def rows_chunks(cloud: PointCloud, header: Header, toolkit: Toolkit) -> Iterator[Chunk]:
    return (rows_chunk(run, header, toolkit) for run in runs([cloud], run_length(cloud)))


def rows_tool(
    header: Header,
    values: Mapping[int, np.ndarray],
    toolkit: Toolkit,
    *,
    given: Sequence[np.ndarray] = (),
    lattices: Lattices = _NONE,
    width: int = 0,
) -> Rows:
    """`values` go by ascending place. Without the position, the tile's voxels are `given`."""
    from pcenhance.codecs import rows

    columns = [header.columns[place] for place in values]
    fields = [*given, *map(np.ascontiguousarray, fields_of(list(values.values())))]
    coded = iter(
        rows.encode(
            toolkit.model("rows"),
            described(columns),
            fields,
            given=len(given),
            lattices=lattices,
            width=width,
        )
    )
    payloads = {place: [next(coded) for _ in header.columns[place].fields] for place in values}
    return Rows(toolkit.identity("rows"), payloads)
