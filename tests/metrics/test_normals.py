import numpy as np
import pytest

from pcenhance.metrics.matching import PointSet
from pcenhance.metrics.normals import NEIGHBOURS, estimate_normals


def test_equal_to_an_eigendecomposition():
    points = PointSet(np.random.default_rng(0).normal(size=(500, 3)))
    patches = points.xyz[points.nearest(points.xyz, NEIGHBOURS)[1]]
    patches -= patches.mean(axis=1, keepdims=True)
    expected = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1][:, :, 0]
    assert abs((estimate_normals(points) * expected).sum(axis=1)) == pytest.approx(1, abs=1e-9)


def test_a_voxel_sphere_is_turned_one_way():
    grid = np.indices((50, 50, 50)).reshape(3, -1).T
    points = PointSet(grid[abs(np.linalg.norm(grid - 25, axis=1) - 20) < 0.7])
    cosines = (estimate_normals(points) * (points.xyz - 25) / 20).sum(axis=1)
    assert (cosines * np.sign(cosines[0])).min() > 0.8


@pytest.mark.parametrize("count", [1, 2, 40])
@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1), (1, 2, 3)])
def test_a_line_gets_unit_perpendiculars(count, direction):
    xyz = np.arange(count)[:, None] * direction
    normals = estimate_normals(PointSet(xyz))
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1)
    assert normals @ xyz[-1] == pytest.approx(0, abs=1e-4)
