import numpy as np
import pytest

from pcenhance.cloud import Lattice, PointCloud, colour_range, from_8bit, to_8bit
from pcenhance.errors import InputError


def test_array_likes_become_native_arrays():
    cloud = PointCloud([[1, 2, 3]], np.array([[1, 2, 300]], ">u2"), {"seen": [True]})
    assert cloud.xyz.tolist() == [[1, 2, 3]]
    assert (cloud.rgb.dtype, cloud.rgb.tolist()) == (np.uint16, [[1, 2, 300]])
    assert cloud.properties["seen"].dtype == np.uint8


def test_arrays_are_not_copied():
    xyz = np.zeros((4, 3), np.float32)
    assert PointCloud(xyz).xyz is xyz


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"xyz": [1, 2, 3]}, r"shape \(N, 3\)"),
        ({"xyz": [[1, 2, 3], [1]]}, "regular array"),
        ({"xyz": [["a", "b", "c"]]}, "integers or floats"),
        ({"xyz": [[0, np.nan, 0]]}, "NaN"),
        ({"xyz": [[0, -np.inf, 0]]}, "infinity"),
        ({"rgb": [[1, 2, 3, 4]]}, "rgb must have the shape"),
        ({"properties": {"time": [1, 2]}}, "'time' must have the shape"),
        ({"properties": {"": [1]}}, "name"),
        ({"properties": {f"p{i}": [0] for i in range(1025)}}, "limit of 1,024"),
    ],
)
def test_bad_fields_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        PointCloud(**{"xyz": [[0, 0, 0]]} | fields)


def test_take_keeps_rows_together():
    xyz = np.arange(9).reshape(3, 3)
    lattice = Lattice((1, 1, 1), (0, 0, 0))
    cloud = PointCloud(xyz, xyz + 10, {"t": [5, 6, 7]}, {"k": b"v"}, {"faces": 1}, lattice)
    part = cloud.take(np.array([2, 0]))
    assert part.xyz[:, 0].tolist() == [6, 0]
    assert part.rgb[:, 0].tolist() == [16, 10]
    assert part.properties["t"].tolist() == [7, 5]
    assert (part.metadata, part.left_out, part.lattice) == ({"k": b"v"}, {"faces": 1}, lattice)


def test_lattice_recovers_its_integers():
    ints = np.random.default_rng(0).integers(-(2**31), 2**31, (1000, 3))
    lattice = Lattice((0.01, 0.001, 0.25), (665000.5, 5648000, -3))
    xyz = lattice.positions(ints)
    assert np.array_equal(xyz, ints * np.array(lattice.scale) + np.array(lattice.offset))
    assert np.array_equal(lattice.nearest(xyz), ints)


@pytest.mark.parametrize("scale", [(0, 1, 1), (np.nan, 1, 1), (1, 1)])
def test_bad_lattice_is_refused(scale):
    with pytest.raises(InputError, match="scale"):
        Lattice(scale, (0, 0, 0))


@pytest.mark.parametrize(
    ("dtype", "top", "peak"),
    [("u1", 1, 255), ("u2", 255, 255), ("u2", 256, 65535), ("f4", 1.001, 1), ("f8", 200, 255)],
)
def test_colour_range_and_8bit_round_trip(dtype, top, peak):
    assert colour_range(np.array([[0, 0, top]], dtype)) == peak
    levels = np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3)
    wide = from_8bit(levels, dtype, peak)
    assert (wide.dtype, wide.max()) == (dtype, peak)
    assert np.array_equal(to_8bit(wide, peak), levels)


def test_odd_colours_are_clipped():
    rgb = np.array([[np.nan, -1, np.inf], [0.2, 1.5, 1]])
    assert to_8bit(rgb, colour_range(rgb)).tolist() == [[0, 0, 255], [51, 255, 255]]
