import gc

import numpy as np
import pytest

from pcenhance.codecs.builtin import octree
from pcenhance.errors import StreamError
from pcenhance.grid import morton
from pcenhance.grid.levels import cube

RNG = np.random.default_rng(0)
TOP = morton.EXTENT - 1
SHAPES = {
    "the origin": np.zeros((1, 3)),
    "one far point": np.full((1, 3), TOP),
    "opposite corners": np.array([[0, 0, 0], [TOP] * 3]),
    "line": np.arange(500)[:, None] * [1, 0, 2],
    "plane": cube(0, 30) * [1, 1, 0] + [0, 0, 77],
    "full cube": cube(0, 15),
    "clusters": (RNG.integers(0, TOP - 9, (8, 1, 3)) + RNG.integers(0, 9, (8, 40, 3))).reshape(
        -1, 3
    ),
    **{f"scattered over 2^{bits}": RNG.integers(0, 1 << bits, (400, 3)) for bits in (3, 7, 12, 21)},
}


@pytest.mark.parametrize("name", SHAPES)
def test_any_set_round_trips(toolkit, name):
    ops, voxels = toolkit.network("octree"), morton.voxel_set(SHAPES[name])
    assert np.array_equal(octree.decode(ops, octree.encode(ops, voxels), len(voxels)), voxels)


def test_a_surface_costs_under_two_bits_a_voxel(toolkit, cloud):
    assert 8 * len(octree.encode(toolkit.network("octree"), morton.voxel_set(cloud.xyz))) < 2 * len(
        cloud
    )


def test_isolated_points_cost_little_more_than_their_entropy(toolkit):
    voxels = morton.voxel_set(SHAPES["scattered over 2^21"])
    entropy = 63 - np.log2(400 / np.e)
    assert 8 * len(octree.encode(toolkit.network("octree"), voxels)) / 400 < entropy + 2


def test_the_wrong_count_is_refused(toolkit):
    ops, voxels = toolkit.network("octree"), morton.voxel_set(SHAPES["line"])
    with pytest.raises(StreamError):
        octree.decode(ops, octree.encode(ops, voxels), 3)


@pytest.mark.parametrize("name", ["the origin", "line", "clusters", "scattered over 2^21"])
def test_decoding_can_stop_early(toolkit, name):
    ops, voxels = toolkit.network("octree"), morton.voxel_set(SHAPES[name])
    data = octree.encode(ops, voxels)
    for coarser in (1, 4, 19, 21):
        found = octree.decode(ops, data, len(voxels), coarser)
        assert np.array_equal(found, np.unique(voxels >> 3 * coarser))


def test_a_walk_stops_where_its_data_ends(toolkit, cloud, monkeypatch):
    """Past its end a section once read as zeros, which could decode to a million voxels."""
    ops, voxels, sizes = toolkit.network("octree"), morton.voxel_set(cloud.xyz), []
    data, predict = octree.encode(ops, voxels), octree.network.predict_children

    def watched(ops, shape, level, *rest):
        sizes.append(len(level))
        return predict(ops, shape, level, *rest)

    monkeypatch.setattr(octree.network, "predict_children", watched)
    with pytest.raises(StreamError, match="does not decode"):
        octree.decode(ops, data[:24], 1_000_000)
    assert sum(sizes) < len(voxels) / 10


def test_a_walk_frees_its_levels_without_the_garbage_collector(toolkit):
    """The command line collects rarely, so a cycle would hold every level of every tile."""
    gc.collect()
    gc.disable()
    try:
        octree.encode(toolkit.network("octree"), morton.voxel_set(SHAPES["plane"]))
        assert not any(type(each) is octree._Passes for each in gc.get_objects())
    finally:
        gc.enable()
