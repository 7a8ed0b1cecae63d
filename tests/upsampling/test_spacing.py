import numpy as np
import pytest
from pykdtree.kdtree import KDTree

from pcenhance.upsampling.slices import at_once
from pcenhance.upsampling.spacing import HEXAGONAL, allot, relax

ALONE = np.arange(5)[:, None]


def test_points_are_allotted_by_area():
    counts, distances = allot(np.array([4.0, 4, 2, 6, 4]), ALONE, 20, at_once)
    assert counts.tolist() == [4, 4, 2, 6, 4]
    assert distances == pytest.approx(HEXAGONAL)


def test_levelling_stops_at_a_factor_of_two():
    counts, _ = allot(np.array([1.0, 1, 1, 0.01, 100]), ALONE, 22, at_once)
    assert counts.tolist() == [4, 4, 4, 2, 8]


def test_crowded_points_part_within_their_plane(sheet):
    xyz = np.vstack([sheet(8), sheet(8, 1)])
    normals = np.tile(np.float32([0, 0, 1]), (128, 1))
    xyz = relax(xyz, normals, np.full(128, 0.7), at_once)
    assert KDTree(xyz).query(xyz, k=2)[0][:, 1].min() > 0.55
    assert not xyz[:, 2].any()
