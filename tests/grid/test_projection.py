import numpy as np
import pytest

from pcenhance.grid.projection import COVER, Camera, bulk, project, spacing

CAMERA = Camera(np.zeros(3), np.eye(3), 1.0, 21, 11)


def test_x_is_right_y_is_up_and_the_nearest_point_wins():
    xyz = np.array([[3, 2, 0], [3, 2, 5], [3, 2, -1], [1e300, 0, 0]])
    projection = project(xyz, CAMERA, 0)
    assert np.argwhere(projection.covered).tolist() == [[3, 13]]
    assert (projection.rows[3, 13], projection.nearness[3, 13]) == (1, 5)


def test_a_disc_reaches_in_from_outside():
    covered = project(np.array([[-12, 0, 0]]), CAMERA, 2.5).covered
    assert np.argwhere(covered).tolist() == [[4, 0], [5, 0], [6, 0]]


def test_a_sparse_wall_hides_what_is_behind_it():
    wall = np.indices((30, 30, 1)).reshape(3, -1).T * 4 - (60, 60, 0)
    xyz = np.vstack([wall, wall + np.array([2, 2, -40])])
    rows = project(xyz, CAMERA, COVER * spacing(xyz)).rows
    assert 0 <= rows.min() <= rows.max() < len(wall)


def test_a_sample_gives_the_whole_clouds_spacing():
    xyz = np.random.default_rng(0).random((250_000, 3)) * (500, 500, 0)
    assert spacing(xyz) == pytest.approx(1, rel=0.1)


def test_duplicates_do_not_narrow_the_spacing():
    wall = np.indices((30, 30, 1)).reshape(3, -1).T * 4
    assert spacing(np.repeat(wall, 20, axis=0)) == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("count", [20, 5000])
def test_only_far_points_are_left_out_of_the_bulk(count):
    xyz = np.random.default_rng(0).random((count, 3))
    assert np.array_equal(bulk(np.vstack([xyz, [0, -1e6, 0]])), xyz)
