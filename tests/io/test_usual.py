"""Outputs in the names and types that other programs expect."""

from dataclasses import replace
from io import BytesIO

import laspy
import numpy as np
import plyfile
import pypcd4
import pytest

from pcenhance import io
from pcenhance.cloud import PointCloud

NORMALS = {
    ".ply": ("nx", "ny", "nz"),
    ".csv": ("nx", "ny", "nz"),
    ".pcd": ("normal_x", "normal_y", "normal_z"),
    ".las": ("NormalX", "NormalY", "NormalZ"),
}


def as_others_see(path):
    if path.suffix == ".ply":
        vertex = plyfile.PlyData.read(path)["vertex"]
        assert vertex["red"].dtype == np.uint8
        return np.column_stack([vertex[name] for name in ("red", "green", "blue")])
    found = pypcd4.PointCloud.from_path(path).pc_data
    assert found["x"].dtype == np.float32
    return found["rgb"].copy().view("4u1")[:, 2::-1]


@pytest.fixture
def survey(cloud, written):
    """The cloud as read from a LAS file that has other 16-bit colours."""
    source = io.read(written(".las", cloud))
    return lambda rgb: io.read(written(".las", replace(source, rgb=rgb.astype("u2"))))


@pytest.mark.parametrize("source", NORMALS)
@pytest.mark.parametrize("target", NORMALS)
def test_normals_take_each_formats_names(source, target):
    cloud = PointCloud([[1, 2, 3]], None, dict(zip(NORMALS[source], np.eye(3, 1), strict=True)))
    back = io.from_bytes(io.to_bytes(cloud, target), target)
    assert [back.properties[name][0] for name in NORMALS[target]] == [1, 0, 0]


@pytest.mark.parametrize("suffix", [".ply", ".pcd"])
@pytest.mark.parametrize("gain", [1, 256, 257])
def test_8_bit_colour_in_las_is_written_as_such(cloud, survey, written, suffix, gain):
    path = written(suffix, survey(cloud.rgb.astype(int) * gain))
    assert np.array_equal(as_others_see(path), cloud.rgb)
    assert np.array_equal(io.read(path).rgb, cloud.rgb)


@pytest.mark.parametrize("suffix", [".ply", ".pcd"])
@pytest.mark.parametrize("peak", [1023, 65535])
def test_what_others_cannot_read_is_kept_beside(survey, tmp_path, suffix, peak):
    source = survey(np.random.default_rng(0).integers(0, peak, (200, 3)))
    notes = " ".join(io.write(path := tmp_path / f"a{suffix}", source))
    assert "colour rounded to 8 bits" in notes
    assert ("float32, by up to 0.25" in notes) == (suffix == ".pcd")
    assert np.array_equal(as_others_see(path), np.rint(source.rgb * (255 / peak)))
    back = io.read(path)
    assert np.array_equal(back.xyz, source.xyz) and np.array_equal(back.rgb, source.rgb)
    assert list(back.properties) == list(source.properties)
    assert io.to_bytes(back, suffix) == path.read_bytes()


def test_a_dark_box_of_deep_colour_stays_dark(cloud, survey, written):
    rgb = cloud.rgb.astype(int)
    rgb[-1] = 65000
    assert as_others_see(written(".ply", survey(rgb).take(slice(50)))).max() == 1


def test_changed_colours_are_not_judged_by_their_source(cloud, survey, written):
    changed = replace(survey(cloud.rgb), rgb=cloud.rgb.astype("u2") * 200 + 1)
    assert np.array_equal(io.read(written(".ply", changed)).rgb, changed.rgb)


def test_what_another_program_changed_wins_over_its_companion(cloud, written):
    path = written(".pcd", cloud)
    theirs = pypcd4.PointCloud.from_path(path)
    theirs.pc_data = theirs.pc_data.copy()
    theirs.pc_data["x"][0] = 7
    theirs.save(path)
    assert io.read(path).xyz[:2, 0].tolist() == [7, cloud.xyz[1, 0]]


def test_16_bit_colour_of_a_ply_stays_so_with_a_note(tmp_path):
    cloud = PointCloud([[1, 2, 3]], np.array([[1, 2, 1000]], "u2"))
    assert "Open3D and PCL misread" in io.write(tmp_path / "a.ply", cloud)[0]
    assert b"property ushort red" in (tmp_path / "a.ply").read_bytes()


def test_degrees_get_a_scale_for_each_axis(streamed):
    xyz = np.random.default_rng(0).uniform([8.5, 47.3, 100], [8.51, 47.31, 4000], (500, 3))
    data, notes = streamed([PointCloud(xyz)], ".las")
    assert (np.abs(laspy.read(BytesIO(data)).xyz - xyz).max(axis=0) < [1e-11, 1e-11, 1e-6]).all()
    assert "positions rounded" in notes[0]
