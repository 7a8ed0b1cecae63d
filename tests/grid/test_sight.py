import numpy as np
import pytest

from pcenhance.grid.sight import DEPTH, Sight


def box(*sides):
    """A hollow one."""
    xyz = np.indices(sides).reshape(3, -1).T
    return xyz[((xyz == 0) | (xyz == np.array(sides) - 1)).any(axis=1)]


BOX = box(24, 44, 34)
INNER = 2 * 40 * (20 + 30)  # the four long faces, less two pixels at each edge
HOLE = (BOX[:, 0] == 0) & (abs(BOX[:, 1:] - 15) <= 1).all(axis=1)


def test_a_hole_counts_its_pixels_in_one_of_the_four_views():
    assert Sight(BOX).see_through(BOX) == 0
    assert Sight(BOX).see_through(BOX[~HOLE]) == 9 / INNER
    assert Sight(BOX).see_through(BOX + 1000) == 1


@pytest.mark.parametrize(("depth", "pixels"), [(-40, 0), (DEPTH, 0), (DEPTH + 1, 9)])
def test_only_a_deep_dent_is_a_hole(depth, pixels):
    dented = BOX + HOLE[:, None] * (depth, 0, 0)
    assert Sight(BOX).see_through(dented) == pixels / INNER


def test_the_originals_own_holes_and_a_shifted_outline_do_not_count():
    assert Sight(BOX[~HOLE]).see_through(BOX[~HOLE] + 1) == 0


def test_the_frame_and_a_far_stray_change_nothing():
    original = np.vstack([BOX, [500_000, 2_000_000, 900_000]])
    for axes in ([0, 1, 2], [2, 0, 1]):
        assert Sight(original[:, axes] - 77).see_through(BOX[~HOLE][:, axes] - 77) == 9 / INNER


@pytest.mark.parametrize("count", [1, 30, 20_000])
def test_scattered_points_have_no_inner_pixels(count):
    xyz = np.random.default_rng(0).integers(1 << 20, size=(count, 3))
    assert Sight(xyz).see_through(xyz) is None
