import io
import struct
import zlib
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from pcenhance import decode, describe
from pcenhance.cloud import Lattice
from pcenhance.errors import StreamError, UnsupportedError
from pcenhance.grid.voxelising import Grid
from pcenhance.stream import container, records
from pcenhance.stream.contents import Box, Chunk, Extent, Fidelity, Header, Promise, columns_with
from pcenhance.stream.fields import Reader
from pcenhance.stream.tool import Plan, Tool
from pcenhance.tools import TABLE
from pcenhance.tools.cells import OctreeCells
from pcenhance.tools.colour import USUAL_RANGES, BuiltinColour, Levels, Poae
from pcenhance.tools.grid import OwnGrid
from pcenhance.tools.halo import Halo, Mirror
from pcenhance.tools.rows import Rows
from pcenhance.tools.voxels import Middles, Poge

F4, U1 = np.dtype("f4"), np.dtype("u1")
HEADER = Header(columns_with(F4, U1, {}), Promise(Fidelity.RESAMPLED, 1.75, near=True, digest=7))
CELLS = OctreeCells(Fraction(1, 8), 13_000, b"octr", b"g" * 200)
POGE = Poge(b"poge", 8, 6, 2, 1)
COLOUR = BuiltinColour(51, b"colo", b"c" * 60), Levels(USUAL_RANGES[0])
EXTENT = Extent(805_285, Box((28, 7, 119), (380, 999, 473)))
CHUNK = Chunk(EXTENT, Plan((CELLS, POGE, *COLOUR)), 0xDEADBEEF)


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def with_plan(*tools):
    return container.pack_compact(HEADER, [replace(CHUNK, plan=Plan(tools))])


def indexed(header, chunks):
    writer = container.IndexedWriter(file := io.BytesIO(), header)
    for chunk in chunks:
        writer.add(chunk)
    writer.finish(header)
    return file.getvalue()


@pytest.mark.parametrize(
    "promise",
    [
        Promise(Fidelity.EXACT),
        HEADER.promise,
        Promise(Fidelity.ROUNDED, 0.05, (0.3048, 0.3048, 1), {6: 1e-3}),
        Promise(Fidelity.ROUNDED, None, None, {0: 2}),
    ],
)
def test_every_field_of_a_header_round_trips(promise):
    columns = columns_with(np.dtype("f8"), None, {"température": F4, "class": U1, "a": U1, "t": F4})
    lattice = Lattice((0.1, 0.1, -0.3), (5e6, -1, 0))
    header = Header(columns, promise, {"las.crs": b"\0\1", "empty": b""}, lattice, True, 640)
    assert records.parse_header(Reader(records.pack_header(header))) == header


def test_a_stated_distance_is_rounded_up():
    header = replace(HEADER, promise=replace(HEADER.promise, distance=3**0.5))
    assert 3**0.5 < records.parse_header(Reader(records.pack_header(header))).promise.distance < 1.8


@pytest.mark.parametrize(
    "extent",
    [
        EXTENT,
        Extent(3, Box((-0.5,) * 3, (2,) * 3), 9),
        Extent(1, Box((0.1,) * 3, (1e300,) * 3)),
        Extent(0, None, 4),
    ],
)
def test_chunks_round_trip_in_both_layouts(extent):
    grid = OwnGrid(Grid.spaced(np.array([0.1, 0.2, 0.3])))
    plan = Plan(
        (grid, CELLS, Halo((0, 1)), Mirror(5), POGE, COLOUR[0], Poae((8, 7), b"poae"), COLOUR[1])
    )
    chunks = [CHUNK, Chunk(extent, plan, 5)]
    compact = container.parse_compact(container.pack_compact(HEADER, chunks), TABLE)
    for contents in compact, container.Indexed(io.BytesIO(indexed(HEADER, chunks)), TABLE):
        assert (contents.header, contents.extents) == (HEADER, [EXTENT, extent])
        assert records.pack_chunk(contents.chunk(1)) == records.pack_chunk(chunks[1])


def test_a_voxel_cloud_pays_little_for_the_container():
    assert len(container.pack_compact(HEADER, [CHUNK])) - 260 <= 62


@pytest.mark.parametrize("pack", [container.pack_compact, indexed])
def test_every_truncation_and_bit_flip_is_refused(pack):
    data = pack(HEADER, [CHUNK] * 2)
    assert describe(data).chunks == 2
    spoiled = [data[:size] for size in range(len(data))] + [data + b"\0"]
    value = int.from_bytes(data)
    spoiled += [(value ^ 1 << bit).to_bytes(len(data)) for bit in range(8 * len(data))]
    for bad in spoiled:
        with pytest.raises(StreamError):
            describe(bad)


def test_swapped_chunks_are_refused():
    data = indexed(HEADER, [CHUNK, replace(CHUNK, check=1)])
    first = data.index(b"PCEC")
    second, end = data.index(b"PCEC", first + 1), data.index(b"PCEI")
    with pytest.raises(StreamError, match="not the one"):
        describe(data[:first] + data[second:end] + data[first:second] + data[end:])


class Novel(Tool):
    number = 99


@pytest.mark.parametrize(
    "data",
    [
        b"PCE\x03whatever a later release may write",
        with_plan(CELLS, Novel(), POGE, *COLOUR),
        sealed(b"PCE\x02\x81\x01" + container.pack_compact(HEADER, [CHUNK])[5:-4]),
        sealed(b"PCE\x01\x80\x01" + bytes(12)),
    ],
    ids=["version", "tool", "flag", "flag of format 1"],
)
def test_a_later_release_asks_for_an_upgrade(data):
    with pytest.raises(UnsupportedError, match="upgrade") as caught:
        decode(data)
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize(
    "data",
    [
        container.pack_compact(HEADER, []),
        container.pack_compact(HEADER, [CHUNK] * 700),
        container.pack_compact(HEADER, [replace(CHUNK, extent=replace(EXTENT, points=10**9))]),
        container.pack_compact(
            HEADER, [replace(CHUNK, extent=Extent(9, Box((0.5,) * 3, (0,) * 3)))]
        ),
        with_plan(POGE, CELLS, *COLOUR),
        with_plan(CELLS, POGE),
        with_plan(CELLS, POGE, Middles(), *COLOUR),
        with_plan(CELLS, POGE, Mirror(1), *COLOUR),
        with_plan(CELLS, POGE, *COLOUR, Rows(b"rows", {1: [b""] * 3})),
        with_plan(CELLS, POGE, replace(COLOUR[0], qp=52), COLOUR[1]),
        with_plan(replace(CELLS, scale=Fraction(3, 2)), POGE, *COLOUR),
    ],
    ids=range(11),
)
def test_impossible_fields_are_refused_behind_a_good_checksum(data):
    with pytest.raises(StreamError, match="damaged"):
        describe(data)
