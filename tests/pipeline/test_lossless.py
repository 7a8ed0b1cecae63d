from dataclasses import replace

import numpy as np
import pytest

from pcenhance import PcenhanceError, PointCloud, decode, encode
from pcenhance.cloud import Lattice
from pcenhance.grid.levels import cube

RNG = np.random.default_rng(0)
LATTICE = Lattice((0.01, 0.01, 0.001), (636_000.5, 849_000, -3))
POSITIONS = {
    "one point": np.float32([[1.5, -2, 3]]),
    "one point many times": np.full((300, 3), 0.1),
    "line": np.arange(400)[:, None] * [1, 0, 2],
    "plane": (cube(0, 20) * [1, 1, 0])[::21].astype(np.uint8),
    "full cube": cube(-5, 5).astype(np.int16),
    "duplicates": RNG.integers(0, 6, (900, 3)).astype(np.float32),
    "scattered over 2^21": RNG.integers(0, (1 << 21) + 1, (500, 3)),
    "scattered over all of int64": RNG.integers(-(1 << 63), (1 << 63) - 1, (60, 3)),
    "floats": RNG.normal(size=(800, 3)).astype(np.float32),
    "halves": RNG.normal(size=(800, 3)).astype(np.float16),
    "UTM doubles": RNG.random((800, 3)) * 30 + (636_000, 4_850_000, 120),
    "decimals": RNG.random((800, 3)).round(3),
    "signed zeros": RNG.choice(np.float32([0.0, -0.0, 1.0]), (200, 3)),
    "every magnitude": RNG.normal(size=(300, 3)) * 10.0 ** RNG.integers(-300, 300, (300, 3)),
}


@pytest.mark.parametrize("name", POSITIONS)
def test_any_positions_come_back_exactly_with_their_colours(codec, rows_of, name):
    xyz = POSITIONS[name]
    cloud = PointCloud(xyz, np.random.default_rng(1).integers(0, 256, xyz.shape, np.uint8))
    assert rows_of(decode(encode(cloud, codec=codec, lossless=True))) == rows_of(cloud)


@pytest.mark.parametrize("name", POSITIONS)
def test_any_positions_survive_lossy_coding(codec, name):
    xyz = POSITIONS[name]
    cloud = PointCloud(xyz, np.zeros(xyz.shape, np.uint8), {"label": np.full(len(xyz), 7)})
    decoded = decode(encode(cloud, codec=codec, rate="r03"))
    assert 0 < len(decoded) <= 1.15 * len(xyz)
    assert decoded.xyz.dtype == xyz.dtype
    assert set(decoded.properties["label"]) == {7}


@pytest.mark.parametrize("colour", ["u2", "f4", "f8"])
def test_whole_rows_stay_together_across_tiles(codec, rows_of, cut_into, colour):
    cut_into(400)
    rng = np.random.default_rng(2)
    rgb = (rng.random((1500, 3)) * (65535 if colour == "u2" else 1)).astype(colour)
    properties = {"class": rng.integers(0, 9, 1500, np.int8), "nx": rng.choice([np.nan, 1.0], 1500)}
    xyz = LATTICE.positions(rng.integers(-9, 9, (1500, 3)))
    cloud = PointCloud(xyz, rgb, properties, {"las.crs": b"somewhere"}, lattice=LATTICE)
    decoded = decode(encode(cloud, codec=codec, lossless=True, order="any"))
    assert rows_of(decoded) == rows_of(cloud)
    assert decoded.metadata == cloud.metadata


def test_a_surface_shrinks(cloud, codec, rows_of):
    data = encode(cloud, codec=codec, lossless=True)
    assert rows_of(decode(data)) == rows_of(cloud)
    assert len(data) < 2.5 * len(cloud)


@pytest.mark.parametrize(("what", "name"), [("faces", "faces"), ("remark texts", "remark")])
def test_what_a_stream_cannot_hold_is_refused_unless_dropped(cloud, what, name):
    mesh = replace(cloud.take(slice(50)), left_out={what: 12})
    with pytest.raises(PcenhanceError, match=f"12 {what}.*--drop {name}"):
        encode(mesh, lossless=True)
    assert len(decode(encode(mesh, lossless=True, drop=[name]))) == 50
