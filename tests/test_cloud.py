import numpy as np
import pytest

from pcenhance.cloud import Lattice, PointCloud
from pcenhance.errors import InputError
from pcenhance.pipeline.source import runs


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


def test_gaps_go_back_to_their_places_however_the_rows_are_cut():
    rng = np.random.default_rng(0)
    xyz, labels = rng.random((100, 3)), np.arange(100)
    xyz[rng.random(100) < 0.4, 1] = xyz[20:45] = np.nan
    cloud = PointCloud.from_rows(xyz, None, {"label": labels})
    assert cloud.row_count == 100 > len(cloud) == np.isfinite(xyz[:, 1]).sum()
    parts = list(runs(runs([cloud], 7), 30))
    assert [part.row_count for part in parts] == [30, 30, 40]
    found, _, properties = PointCloud.joined(parts).rows()
    assert found.tobytes() == xyz.tobytes() and np.array_equal(properties["label"], labels)
