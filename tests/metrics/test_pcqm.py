from dataclasses import replace

import numpy as np
import pytest

from pcenhance.cloud import PointCloud
from pcenhance.metrics import evaluate, pcqm
from pcenhance.metrics.balls import Pillars, within
from pcenhance.metrics.quadrics import curvatures


def make_pair(case):
    """A wavy, striped sheet of voxels and its decode. One far point sets the radii."""
    random = np.random.RandomState(1)  # the legacy generator's output is frozen
    x, y = np.indices((70, 70)).reshape(2, -1)
    xyz = np.stack([x, y, np.round(10 + 5 * np.sin(x / 7) + 4 * np.cos(y / 5))], axis=1)
    rgb = 128 + 80 * np.sin(xyz * (0.5, 0.2, 0.9)) + random.randint(-30, 30, xyz.shape)
    xyz = np.vstack([xyz, [0, 0, 4000 if case == "crowded" else 900]])
    rgb = np.vstack([rgb, rgb[0]]).astype(np.uint8)
    moved = {
        "recoloured": xyz,
        "noisy": xyz + random.normal(size=xyz.shape) * 0.4,
        "crowded": xyz + random.normal(size=xyz.shape) * 0.4,
        "halved": np.floor(xyz / 2 + 0.5) * 2,
        "coarse": np.floor(xyz / 4 + 0.5) * 4,
    }[case]
    moved, rows = np.unique(moved.astype(np.float32), axis=0, return_index=True)
    return PointCloud(xyz.astype(np.float32), rgb), PointCloud(moved, rgb[rows] // 32 * 32)


def score(reference, decoded):
    return evaluate(reference, decoded, d2=False, perceptual=True).pcqm


# From `PCQM A B --fastquit`, the authors' program.
RECORDED = {
    "recoloured": 0.0429517,
    "noisy": 0.0480423,
    "crowded": 0.0426526,
    "halved": 0.0608373,
    "coarse": 0.0826277,
}


@pytest.mark.parametrize("case", RECORDED)
def test_agrees_with_the_reference_program(case):
    assert score(*make_pair(case)) == pytest.approx(
        RECORDED[case], rel=0.05 if case == "crowded" else 0.01
    )


@pytest.mark.parametrize("case", ["noisy", "crowded"])
def test_a_shuffled_copy_is_perfect(case):
    reference, _ = make_pair(case)
    shuffled = reference.take(np.random.default_rng(0).permutation(len(reference)))
    q = evaluate(reference, shuffled, perceptual=True)
    assert (q.pcqm, q.iw_ssim) == pytest.approx((0, 1), abs=1e-5)


def test_a_cloud_far_from_the_origin_scores_as_it_would_there():
    near = [replace(each, xyz=each.xyz.astype(np.float64)) for each in make_pair("noisy")]
    far = [replace(each, xyz=each.xyz + np.array([6e5, -5e6, 1e3])) for each in near]
    assert score(*far) == pytest.approx(score(*near), rel=1e-3)


def test_it_needs_asking_and_colour():
    reference, decoded = make_pair("noisy")
    plain = replace(decoded, rgb=None)
    for q in evaluate(reference, decoded), evaluate(reference, plain, perceptual=True):
        assert (q.pcqm, q.iw_ssim) == (None, None)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
@pytest.mark.parametrize("shift", [0, 1e7])
def test_tiny_and_disjoint_clouds_get_finite_scores(count, unit, shift):
    rng = np.random.default_rng(0)
    xyz, rgb = rng.random((count, 3)) * unit, rng.integers(0, 256, (count, 3), np.uint8)
    q = evaluate(PointCloud(xyz, rgb), PointCloud(xyz + shift * unit, ~rgb), perceptual=True)
    assert 0 < q.pcqm < 1
    assert 0 <= q.iw_ssim <= 1


def test_lightness_is_cielabs_evened_by_ciede2000():
    greys = np.repeat(np.uint8([[0], [118], [119], [255]]), 3, axis=1)
    black, below, above, white = pcqm.lightness(greys)
    assert (black, white) == pytest.approx((0, 75.153), abs=1e-3)
    assert below < white / 2 < above  # CIELAB's 50 lies between these greys
    assert above - below == pytest.approx(0.397, abs=1e-3)  # and there the step is CIELAB's own


def test_a_spheres_curvature_is_one_over_its_radius():
    xyz = np.random.default_rng(0).normal(size=(4000, 3))
    xyz = 5 + 4 * xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
    found = curvatures(xyz[:50], Pillars.of(xyz, 0.8), np.ones(len(xyz)), 0.8)
    assert found == pytest.approx(1 / 4, rel=0.03)


@pytest.mark.parametrize("radius", [1.0, 2.0])
def test_a_ball_holds_the_points_within_its_radius(radius):
    xyz = np.random.default_rng(0).random((2000, 3)) * 8
    pillars, found = Pillars.of(xyz, 1.0), np.empty(len(xyz) + 1, np.int64)
    for centre in xyz[:30]:
        rows = pillars.rows[found[: within(pillars, tuple(centre), radius, found)]]
        assert set(rows) == set(np.flatnonzero(np.linalg.norm(xyz - centre, axis=1) < radius))
