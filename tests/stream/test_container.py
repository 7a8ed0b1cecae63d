import struct
import zlib
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from pcenhance.cloud import Lattice
from pcenhance.errors import StreamError
from pcenhance.grid.voxelising import Grid
from pcenhance.stream import container
from pcenhance.stream.contents import Choice, Header, Stream, Tile

HEADER = Header(
    codec="tmc13",
    codec_identity=b"id",
    scale=Fraction(1, 8),
    lossless=False,
    position_type=np.dtype("f4"),
    grid=Grid(bits=10),
    colour_type=np.dtype("u1"),
    qp=51,
    models={"poge": b"ge", "poae": b"ae"},
)
TILE = Tile(805_285, 13_000, (4, 1, 15), Choice(8, 6, 2, 1), (8, 7), b"g" * 2100, b"c" * 60)
FULL = Stream(
    replace(
        HEADER,
        grid=Grid(Lattice((0.1, 0.2, 0.3), (5e6, -1, 0)), whole=False),
        properties={"température": np.dtype("f8"), "class": np.dtype("u1")},
        metadata={"las.crs": b"\0\1"},
    ),
    [
        replace(TILE, origin=(-(10**9), 0, 3), geometry=b"g", colour=b"c", columns={7: b"x"}),
        Tile(3, columns={0: b"y"}),
    ],
    0xDEADBEEF,
)


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def test_every_field_round_trips():
    assert container.unpack(container.pack(FULL)) == FULL


def test_the_overhead_is_near_forty_bytes():
    assert len(container.pack(Stream(HEADER, [TILE], 0))) - 2160 <= 44


def test_every_truncation_and_bit_flip_is_refused():
    data = container.pack(FULL)
    spoiled = [data[:size] for size in range(len(data))] + [data + b"\0"]
    value = int.from_bytes(data)
    spoiled += [(value ^ 1 << bit).to_bytes(len(data)) for bit in range(8 * len(data))]
    for bad in spoiled:
        with pytest.raises(StreamError):
            container.unpack(bad)


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(StreamError, match="version 9: upgrade"):
        container.unpack(sealed(b"PCE\x09" + container.pack(FULL)[4:-4]))


@pytest.mark.parametrize(
    "stream",
    [
        Stream(HEADER, [], 0),
        Stream(HEADER, [replace(TILE, points=10**9)], 0),
        Stream(HEADER, [replace(TILE, choice=None)], 0),
        Stream(HEADER, [replace(TILE, origin=(1 << 60, 0, 0))], 0),
        Stream(HEADER, [replace(TILE, columns={6: b"x"})], 0),
        Stream(HEADER, [replace(TILE, geometry=b"")] * 700, 0),
        Stream(replace(HEADER, qp=52), [TILE], 0),
        Stream(replace(HEADER, scale=Fraction(3, 2)), [TILE], 0),
        Stream(replace(HEADER, scale=Fraction(1, 9)), [TILE], 0),
    ],
)
def test_impossible_fields_are_refused_behind_a_good_checksum(stream):
    with pytest.raises(StreamError, match="damaged"):
        container.unpack(container.pack(stream))
