import numpy as np
import pytest

from pcenhance import PointCloud
from pcenhance.errors import InputError
from pcenhance.report.subject import Subject


def test_voxels_keep_their_grid_whatever_their_type(cloud):
    subject = Subject.of("a", PointCloud(cloud.xyz.astype(np.uint16), cloud.rgb))
    assert np.array_equal(subject.voxels.xyz, cloud.xyz)
    assert not subject.about.voxelised and not subject.about.planar
    assert subject.about.voxels == subject.about.raw == Subject.of("a", cloud).about.raw
    assert subject.about.raw != Subject.of("a", PointCloud(cloud.xyz, 255 - cloud.rgb)).about.raw


def test_a_scan_goes_on_a_grid_of_half_its_spacing(cloud):
    xyz = cloud.xyz.astype(float) * 0.01 + 5e6
    subject = Subject.of("a", PointCloud(xyz, cloud.rgb / 255, {"time": xyz[:, 0]}))
    assert subject.about.voxelised and subject.about.planar
    assert subject.about.voxel_size == pytest.approx(0.005)
    expected = 2 * (cloud.xyz - cloud.xyz.min(axis=0))
    rows = (
        np.c_[c].tolist() for c in ((subject.voxels.xyz, subject.voxels.rgb), (expected, cloud.rgb))
    )
    assert sorted(next(rows)) == sorted(next(rows))
    assert np.array_equal(subject.raw.xyz, xyz) and not subject.raw.properties


def test_negative_and_repeated_integers_are_moved_and_merged():
    about = Subject.of("a", PointCloud([[-5, 0, 0], [-5, 0, 0], [1, 2, 3]])).about
    assert (about.voxel_size, about.raw.points, about.voxels.points) == (1, 3, 2)


def test_a_scan_too_wide_for_a_grid_can_still_go_in_raw(cloud):
    subject = Subject.of("a", PointCloud(np.vstack([cloud.xyz / 3, [[1e9, 0, 0]]])))
    assert len(subject.cloud(raw=True, colour=False)) == len(cloud) + 1
    with pytest.raises(InputError, match="remove its far points"):
        subject.cloud(raw=False, colour=False)


def test_ten_bit_colour_and_degrees_are_not_flattened():
    unit = np.random.default_rng(0).random((2000, 3))
    cloud = PointCloud(unit * (0.002, 0.002, 20) + (7, 45, 0), (unit * 1023).astype(np.uint16))
    voxels = Subject.of("a", cloud).voxels
    assert len(np.unique(voxels.rgb)) > 250
    assert len(np.unique(voxels.xyz[:, :2], axis=0)) > 1500
