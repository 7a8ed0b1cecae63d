import numpy as np
import pytest
from pykdtree.kdtree import KDTree

from pcenhance import upsample
from pcenhance.cloud import Lattice, PointCloud
from pcenhance.errors import InputError
from pcenhance.nn.gpu import has_cuda


def dense(xyz, ratio=4, **options):
    return upsample(PointCloud(xyz), ratio, **{"device": "cpu"} | options).xyz


def gaps(xyz):
    return KDTree(xyz).query(xyz, k=2)[0][:, 1]


@pytest.mark.parametrize(("ratio", "count"), [(1.01, 101), (2.507, 251), (64, 6400)])
def test_any_ratio_gives_the_exact_count(sphere, ratio, count):
    assert len(np.unique(dense(sphere(100), ratio), axis=0)) == count


def test_points_lie_evenly_on_the_surface(sphere):
    xyz = dense(sphere(500))
    # Midpoints of the input's neighbours would be 0.003 inside.
    assert np.abs(np.linalg.norm(xyz, axis=1) - 1).mean() < 0.001
    spacing = np.sqrt(4 * np.pi / 2000)
    assert gaps(xyz).min() > 0.7 * spacing
    assert KDTree(xyz).query(sphere(20_000))[0].max() < spacing


def test_uneven_density_is_levelled(sphere):
    xyz = np.vstack([sphere(700)[:350], sphere(350)[175:]])
    assert (dense(xyz)[:, 2] > 0).mean() == pytest.approx(0.5, abs=0.02)


def test_a_far_sparse_region_does_not_take_every_point(sheet):
    xyz = dense(np.vstack([sheet(20), sheet(10) * 30 + [0, 0, 500]]))
    assert (xyz[:, 2] < 250).sum() > 2 * 400


def test_close_sheets_are_not_bridged_and_borders_stay(sheet):
    xyz = dense(np.vstack([sheet(16), sheet(16, 1) + np.array([0, 0, 1.5])]))
    from_middle = np.abs(xyz[:, :2] - 7.5).max(axis=1)
    # The rim may close, as a thin plate's does.
    assert np.abs(xyz[from_middle < 6.5, 2] - 0.75) == pytest.approx(0.75, abs=0.15)
    assert from_middle.max() < 8.5


def test_pose_scale_and_origin_do_not_matter(sphere):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    xyz = dense(sphere(500) @ turn * 0.01 + 4e6)
    assert np.abs(np.linalg.norm((xyz - 4e6) * 100, axis=1) - 1).mean() < 0.001


def test_only_the_seed_changes_the_result(sphere):
    xyz = sphere(4000)
    first = dense(xyz, 2, threads=1)
    assert np.array_equal(first, dense(xyz[::-1], 2, threads=3))
    assert not np.array_equal(first, dense(xyz, 2, seed=1))


def test_duplicates_count_but_do_not_crowd(sphere):
    xyz = dense(np.vstack([sphere(200), np.tile(sphere(200)[:1], (50, 1))]))
    assert len(xyz) == 1000
    assert gaps(xyz).min() > 0.07


def test_a_line_stays_a_line():
    xyz = dense(np.arange(50.0)[:, None] * [1, 0, 0])
    assert np.abs(xyz[:, 1:]).max() < 2
    assert np.ptp(xyz[:, 0]) == pytest.approx(49, abs=4)


@pytest.mark.parametrize(
    ("given", "shift", "expected"),
    [("f4", 0, "f4"), ("f8", 0, "f8"), ("u1", 0, "f4"), ("i4", 10**6, "f8")],
)
def test_floats_keep_their_type_and_integers_become_floats(sphere, given, shift, expected):
    assert dense((sphere(64) * 100 + 128 + shift).astype(given)).dtype == expected


def test_a_survey_keeps_its_lattice_header_colour_and_labels(sheet):
    lattice = Lattice((0.01, 0.01, 0.01), (5e5, 4e6, 0))
    local = sheet(12)
    cloud = PointCloud(
        lattice.positions(np.rint(local * 100)),
        np.rint(local * 1000 + 1000).astype(np.uint16),
        {"classification": np.where(local[:, 0] > 5.5, 9, 2).astype(np.uint8)},
        {"note": b"header"},
        lattice=lattice,
    )
    done = []
    result = upsample(cloud, 3, device="cpu", progress=done.append)
    x = result.xyz[:, 0] - 5e5
    assert np.array_equal(lattice.positions(lattice.nearest(result.xyz)), result.xyz)
    assert (result.lattice, result.metadata) == (lattice, cloud.metadata)
    assert np.abs(result.rgb[:, 0] / 1000 - 1 - x).mean() < 0.2
    assert set(result.properties["classification"][x > 6]) == {9}
    assert done == sorted(done) and done[-1] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ratio": 1}, "above 1"),
        ({"ratio": 64.5}, "at most 64"),
        ({"ratio": float("nan")}, "not nan"),
        ({"spacing": 1}, "only one"),
        ({"ratio": None, "spacing": 0}, "above 0"),
        ({"ratio": None, "spacing": 0.01}, "ask for at least 0.05"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"device": "tpu"}, "unknown device"),
    ],
)
def test_bad_settings_are_refused(sphere, options, cause):
    with pytest.raises(InputError, match=cause):
        dense(sphere(64), **options)


def test_too_few_points_are_refused(sphere):
    for xyz, count in ((sphere(31), 31), (np.ones((99, 3)), 1)):
        with pytest.raises(InputError, match=f"at least 32 distinct points, not {count}"):
            dense(xyz)
    with pytest.raises(InputError, match="no points"):
        dense(np.ones((0, 3)))


@pytest.mark.parametrize("keep_input", [False, True])
def test_a_spacing_gives_its_density_whatever_the_inputs(sphere, keep_input):
    xyz = np.vstack([sphere(1500)[:750], sphere(200)[100:]]) * 10
    xyz = dense(xyz, None, spacing=0.4, keep_input=keep_input)
    for half in xyz[:, 2] > 0, xyz[:, 2] < 0:
        assert half.sum() == pytest.approx(2 * np.pi * 100 / 0.4**2, rel=0.06)


def test_a_wide_spacing_does_not_thin(sphere):
    assert len(dense(sphere(500), None, spacing=5)) == pytest.approx(500, abs=5)


def test_the_input_can_be_kept_and_new_points_make_room(sphere):
    xyz = np.vstack([sphere(400), sphere(400)[:3], [[9, 9, 9]]]).astype(np.float32)
    cloud = PointCloud(xyz, properties={"height": xyz[:, 2] + 7})
    result = upsample(cloud, 4, keep_input=True)
    assert result.properties["original"].tolist() == [1] * 404 + [0] * 1212
    assert np.array_equal(result.xyz[:404], xyz)
    assert np.array_equal(result.properties["height"][:404], cloud.properties["height"])
    assert KDTree(xyz).query(result.xyz[404:])[0].min() > 0.5 * np.sqrt(4 * np.pi / 1600)
    again = upsample(result, 1.0001, keep_input=True).properties
    assert (again["original"].sum(), again["original_again"].sum()) == (404, 1616)


@pytest.mark.parametrize("options", [{}, {"keep_input": True}, {"ratio": None, "spacing": 0.03}])
def test_regions_leave_no_seam_and_no_step_in_density(sphere, monkeypatch, options):
    xyz = np.vstack([sphere(4000)[:2000], sphere(2500)[1250:]])
    whole = dense(xyz, **options)
    monkeypatch.setattr("pcenhance.pipeline.upsampler._LOAD", 5000)
    cut = dense(xyz, **options)
    assert not np.array_equal(cut, whole)
    assert len(cut) == pytest.approx(len(whole), rel=0.01 * ("spacing" in options))
    assert (cut[:, 2] > 0).mean() == pytest.approx(0.5, abs=0.015)
    assert np.abs(np.linalg.norm(cut, axis=1) - 1).max() < 0.003
    assert KDTree(cut).query(sphere(50_000))[0].max() < 1.3 * np.sqrt(4 * np.pi / len(cut))


@pytest.mark.skipif(not has_cuda(), reason="no CUDA device")
def test_the_gpu_gives_the_same_points(sphere):
    assert np.array_equal(dense(sphere(2000)), dense(sphere(2000), device="cuda"))
