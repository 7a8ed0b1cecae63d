import numpy as np
import pytest
from pykdtree.kdtree import KDTree

from pcenhance.upsampling.allotment import Density, allot, whole
from pcenhance.upsampling.spacing import relax


def allotted(areas, total):
    shares, cells = allot(np.array(areas), np.array(areas), np.ones(5, bool), Density(total))
    return whole(shares).tolist(), cells


def test_points_are_allotted_by_area():
    counts, cells = allotted([4.0, 4, 2, 6, 4], 20)
    assert counts == [4, 4, 2, 6, 4]
    assert cells == pytest.approx(1)


def test_levelling_stops_at_a_factor_of_two():
    assert allotted([1.0, 1, 1, 0.01, 100], 22)[0] == [4, 4, 4, 2, 8]


def test_crowded_points_part_within_their_plane(sheet):
    xyz = np.vstack([sheet(8), sheet(8, 1)])
    normals = np.tile(np.float32([0, 0, 1]), (128, 1))
    for _ in range(2):
        xyz = relax(xyz, normals, np.full(128, 0.5))
    assert KDTree(xyz).query(xyz, k=2)[0][:, 1].min() > 0.55
    assert not xyz[:, 2].any()
