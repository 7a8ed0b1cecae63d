import numpy as np
import pytest

from pcenhance.cloud import PointCloud
from pcenhance.upsampling.attributes import Blending, is_continuous
from pcenhance.upsampling.search import Tree
from pcenhance.upsampling.slices import at_once

XYZ = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1e3, 0], [0, 0, 1e3], [0, -1e3, 0]])


def at(x, rgb=None, **pairs):
    """What a point between the first two gets."""
    columns = {name: np.pad(values, (0, 3)) for name, values in pairs.items()}
    cloud = PointCloud(XYZ, rgb, columns)
    return Blending.of(cloud).carry_over(cloud, Tree(XYZ), np.array([[x, 0, 0]]), at_once)


def test_measurements_blend_and_labels_do_not():
    rgb = np.pad(np.array([[0, 10, 255], [100, 10, 255]], np.uint8), ((0, 3), (0, 0)))
    colour, found = at(0.4999, rgb, intensity=np.uint16([100, 300]), ring=np.uint8([2, 8]))
    assert colour.tolist() == [[50, 10, 255]] and colour.dtype == np.uint8
    assert (found["intensity"][0], found["ring"][0]) == (200, 2)
    assert found["intensity"].dtype == np.uint16


def test_an_input_position_keeps_its_value():
    assert at(1.0, depth=[0.5, 7.25])[1]["depth"] == pytest.approx([7.25])


def test_a_missing_value_does_not_spread():
    assert at(0.3, depth=[0.5, np.nan])[1]["depth"] == [0.5]
    assert np.isnan(at(0.7, depth=[0.5, np.nan])[1]["depth"])


@pytest.mark.parametrize(
    ("second", "expected"), [((0.6, 0.8), (0.1**0.5, 0.9**0.5)), ((0.6, -0.8), (0, 1))]
)
def test_normals_stay_unit_and_ignore_the_other_side(second, expected):
    found = at(0.49999, nx=[0, second[0]], ny=[0.0, 0], nz=[1, second[1]])[1]
    assert (found["nx"][0], found["nz"][0]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("curvature", [0.5, 1.0], True),
        ("scalar_segment", [3.0, np.nan], False),
        ("gps_time", [0.5, 1.25], False),
        ("reflector_id", [3, 4], False),
        ("alpha_zone", [3, 4], False),
        ("reflectivity", [3, 4], True),
        ("Intensity", [3.0, 4.0], True),
    ],
)
def test_which_columns_are_continuous(name, values, expected):
    assert is_continuous(name, np.array(values)) is expected
