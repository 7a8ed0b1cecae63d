from dataclasses import replace

import numpy as np
import pytest

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.report.framing import View, facing, frame
from pcenhance.report.render import comparison, side_by_side

SMALL = View(size=200)


def pixels(*clouds, view=SMALL):
    return np.asarray(comparison(*clouds, view=view)).astype(int)


def ink(picture):
    return (picture != 255).any(axis=2)


def shell(sides, count=6000):
    """Random points on an ellipsoid with these diameters."""
    xyz = np.random.default_rng(0).normal(size=(count, 3))
    return xyz / np.linalg.norm(xyz, axis=1, keepdims=True) * sides / 2


def test_the_front_is_shown_in_its_own_colours_with_no_holes():
    xyz = shell((1, 1, 1))
    red = PointCloud(xyz, np.where(xyz[:, 2:] > 0, [1.0, 0, 0], [0, 0, 1.0]))
    front, back = (pixels(red, view=replace(SMALL, azimuth=turn)) for turn in (0, 180))
    assert (front[50:150, 50:150] == (255, 0, 0)).all(axis=2).mean() > 0.99
    assert (back[50:150, 50:150] == (0, 0, 255)).all(axis=2).mean() > 0.99


def test_a_colourless_ball_is_lit_from_the_top_left():
    picture = pixels(PointCloud(shell((1, 1, 1))))
    assert picture[50:80, 50:80].mean() > picture[120:150, 120:150].mean() + 30


def test_people_stand_along_y_and_land_and_rooms_along_z():
    floor = shell((4, 5, 0), 3000) - (0, 0, 1.5)
    room = np.vstack([shell((4, 5, 3)), floor])
    assert frame(shell((0.5, 1.8, 0.3)), SMALL).axes == pytest.approx(np.eye(3))
    for scene in shell((300, 1000, 40)), room:
        right, up, viewer = frame(scene, SMALL).axes[:, 2]
        assert right == 0 and up > 0.5 and viewer > 0.5


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_any_axis_can_be_up_without_a_mirror(up):
    axes = frame(shell((1, 1, 1)), View(up=up, elevation=0)).axes
    assert axes[1, "xyz".index(up[-1])] == (-1 if "-" in up else 1)
    assert np.linalg.det(axes) == pytest.approx(1)


def test_the_origin_and_a_far_outlier_change_nothing(cloud):
    plain = pixels(cloud)
    utm = replace(cloud, xyz=cloud.xyz / 64 + np.array([6e5, 5e6, 100]))
    stray = PointCloud(np.vstack([cloud.xyz, [1e7, 0, 0]]), np.vstack([cloud.rgb, cloud.rgb[0]]))
    assert ink(plain).mean() > 0.3
    for other in utm, stray:
        assert abs(pixels(other) - plain).mean() < 1


def test_zoom_centres_on_the_focus():
    whole, part = (
        frame(shell((1, 1, 1)), view) for view in (SMALL, View(200, zoom=4, focus=(1, 0)))
    )
    assert part.pixel == whole.pixel / 4
    assert (part.centre - whole.centre) / whole.pixel == pytest.approx([100, 100, 0], abs=0.5)


@pytest.mark.parametrize("xyz", [[[1, 2, 3]], [[1, 2, 3]] * 40, [[0, 0, 0], [0, 0, 9]], np.eye(3)])
def test_tiny_clouds_are_dots(xyz):
    assert 0 < ink(pixels(PointCloud(xyz))).mean() < 0.02


def test_the_error_map_marks_what_is_missing():
    ball = PointCloud(shell((1, 1, 1)))
    errors = pixels(ball, ball.take(ball.xyz[:, 0] < 0.2))[:, -200:]
    left, right = errors[100:130, 40:70], errors[100:130, 170:185]
    assert np.ptp(left, axis=(0, 1)).max() == 0
    assert right.mean() < left.mean() - 80


def test_panels_share_the_first_camera():
    xyz = shell((1, 1, 1))
    clouds = {"whole": PointCloud(xyz), "half\n" * 50: PointCloud(xyz / 2)}
    drawn = ink(np.asarray(side_by_side(clouds, SMALL)))[-200:]
    assert drawn[:, -200:].sum() / drawn[:, :200].sum() == pytest.approx(1 / 4, abs=0.02)


@pytest.mark.parametrize(
    "options", [{"size": 1}, {"up": "w"}, {"zoom": np.nan}, {"azimuth": np.inf}, {"focus": (2, 0)}]
)
def test_a_bad_view_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        View(**options)


def test_nothing_to_draw_is_refused():
    with pytest.raises(InputError, match="no points"):
        comparison(PointCloud(np.empty((0, 3))))
    with pytest.raises(InputError, match="no cloud"):
        side_by_side({})


def test_ten_bit_colour_and_degrees_are_drawn_as_bytes_and_metres():
    rng = np.random.default_rng(0)
    xyz = rng.random((3000, 3)) * (200, 200, 10)
    rgb = np.rint(xyz / (200, 200, 10) * 255).astype(np.uint16)
    plain = comparison(PointCloud(xyz, rgb.astype(np.uint8)), view=View(size=96))
    degrees = xyz / (111_320 / 2, 111_320, 1) + (7, 60, 0)
    awkward = comparison(PointCloud(degrees, rgb * 4), view=View(size=96))
    assert np.abs(np.asarray(plain, float) - np.asarray(awkward)).mean() < 1


def hollow_box():
    """Red in front, and blue behind."""
    xyz = np.indices((120, 120, 30)).reshape(3, -1).T
    xyz = xyz[((xyz == 0) | (xyz == (119, 119, 29))).any(axis=1)]
    return PointCloud(xyz, np.where(xyz[:, 2:] > 0, [1.0, 0, 0], [0, 0, 1.0]))


@pytest.mark.parametrize("size", [64, 132, 500])
def test_holes_of_one_voxel_show_at_any_size(size):
    box, view = hollow_box(), View(size, "y", 0, 0)
    holes = (box.xyz[:, 2] == 29) & (box.xyz[:, :2] % 4 == 2).all(axis=1)
    drawn = np.asarray(side_by_side({"a": box, "b": box.take(~holes)}, view))[-size:]
    middle = slice(size // 4, -size // 4)
    whole, sieve = (part[middle, middle, 2] / 255 for part in (drawn[:, :size], drawn[:, -size:]))
    assert whole.max() == 0 and sieve.mean() == pytest.approx(1 / 16, rel=0.3)


def test_a_coarser_grid_is_drawn_closed():
    box = hollow_box()
    coarse = replace(box, xyz=box.xyz // 4 * 4)
    drawn = np.asarray(side_by_side({"a": box, "b": coarse}, View(200, "y", 0, 0)))
    assert (drawn[-150:-50, -150:-50] == (255, 0, 0)).all()


@pytest.mark.parametrize(("up", "front"), [("y", 1), ("y", -1), ("z", 1), ("z", -1)])
def test_a_shell_is_faced_from_the_side_that_bulges(up, front):
    xyz = shell((1, 1.5, 0.9))
    xyz = xyz[xyz[:, 2] * front > 0][:, [0, 1, 2] if up == "y" else [0, 2, 1]]
    viewer = frame(xyz, facing(PointCloud(xyz), SMALL)).axes[2]
    assert viewer[2 if up == "y" else 1] == pytest.approx(front)


def test_a_closed_object_is_faced_from_its_detailed_side():
    xyz = shell((1, 1.5, 0.9))
    for side in (1, -1):
        stripes = (xyz[:, 1:2] * 10 % 1 > 0.5) & (xyz[:, 2:] * side > 0)
        view = facing(PointCloud(xyz, stripes * np.ones(3)), SMALL)
        assert frame(xyz, view).axes[2, 2] == pytest.approx(side)
