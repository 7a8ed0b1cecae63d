import numpy as np
import pytest

from pcenhance import PointCloud
from pcenhance.grid.units import SAME, axis_scales

RNG = np.random.default_rng(0)
U, V, W = RNG.random((3, 3000))
GROUND = np.stack([200 * U, 150 * V, 8 * np.sin(5 * U) + 6 * V], axis=1)
FOREST = np.stack([200 * U, 150 * V, 30 * W], axis=1)


@pytest.mark.parametrize("xyz", [GROUND, FOREST])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
@pytest.mark.parametrize("metres", [None, (111_700, 111_700, 1)])
def test_degrees_become_metres(xyz, order, metres):
    sizes = np.array([111_320 * 0.5, 111_320, 1])
    cloud = PointCloud((xyz / sizes + (-123, 60, 0))[:, order], metres=metres)
    assert np.allclose(axis_scales(cloud), sizes[order], rtol=1e-3)


def test_ground_with_heights_in_millimetres_is_made_to_look_like_ground():
    xyz = GROUND * (1, 1, 1000) + (500_000, 4e6, 0)
    x, y, z = np.ptp(xyz * axis_scales(PointCloud(xyz)), axis=0)
    assert 0.05 < z / max(x, y) < 0.5


def test_stated_units_are_believed():
    assert axis_scales(PointCloud(GROUND, metres=(1, 1, 0.25))) == (4, 4, 1)
    assert axis_scales(PointCloud(GROUND * (1, 1, 1e4), metres=(1, 1, 1))) == SAME


@pytest.mark.parametrize(
    "xyz",
    [
        GROUND,
        GROUND[:, ::-1],
        np.stack([12 + 0.1 * np.cos(7 * U), 40 + 0.1 * np.sin(7 * U), 20 * V], axis=1),
        np.stack([0.2 * V, 0.1 * V, 20 * V], axis=1),
        np.stack([0.5 + 0 * V, 0 * V, V], axis=1),
        np.rint(GROUND * (1, 1, 1000)),
        np.append(GROUND, [[0, 0, 1e300]], axis=0),
    ],
    ids=["ground", "wall", "pole", "wire", "line", "voxels", "stray"],
)
def test_shapes_in_one_unit_are_left_alone(xyz):
    assert axis_scales(PointCloud(xyz)) == SAME
