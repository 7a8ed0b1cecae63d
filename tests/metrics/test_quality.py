import math
from dataclasses import replace

import numpy as np
import pytest

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.metrics import Reference, default_peak, evaluate


def ball(count=3000):
    """Points on a sphere of radius 20, with colours and outward normals."""
    random = np.random.RandomState(1)  # the legacy generator's output is frozen
    normals = random.normal(size=(count, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    rgb = (normals * 90 + 128 + random.randint(-30, 30, (count, 3))).astype(np.uint8)
    return normals * 20 + 32, rgb, normals


def cloud(xyz, rgb, normals=None):
    columns = () if normals is None else normals.astype(np.float32).T
    properties = dict(zip(("nx", "ny", "nz"), columns, strict=False))
    return PointCloud(xyz.astype(np.float32), rgb, properties)


def make_pair(case):
    xyz, rgb, normals = ball()
    if case == "floats":
        moved = xyz[:2000] + np.random.RandomState(2).normal(size=(2000, 3)) * 0.4
        return cloud(xyz, rgb, normals), cloud(moved, rgb[:2000] // 16 * 16)
    xyz = np.round(xyz)
    # A function of position, since pc_error keeps any one of the duplicates' normals.
    reference = cloud(xyz, rgb, (xyz - 32) / 20)
    decoded = {
        "halved": np.floor(xyz / 2 + 0.5) * 2,
        "off_grid": np.floor(xyz / 3) * 3 + 1.5,
        "thickened": xyz + np.random.RandomState(2).randint(-1, 2, xyz.shape),
    }[case]
    return reference, cloud(decoded, rgb // 16 * 16)


# D1, D2, Y, U and V from `pc_error -a A -b B -n A -c 1 -r 63`, version 0.14.2.
RECORDED = {
    "floats": [43.31679, 48.61286, 24.175, 26.6403, 25.71691],
    "halved": [39.00221, 43.66153, 25.6117, 29.17509, 28.43298],
    "off_grid": [36.29163, 40.36475, 25.08854, 28.42463, 27.75184],
    "thickened": [40.12423, 43.21854, 24.03273, 26.22932, 25.52261],
}


@pytest.mark.parametrize("case", RECORDED)
def test_agrees_with_pc_error(case):
    q = evaluate(*make_pair(case), peak=63)
    figures = [q.d1_psnr, q.d2_psnr, q.y_psnr, q.u_psnr, q.v_psnr]
    assert figures == pytest.approx(RECORDED[case], abs=1e-4)
    assert q.yuv_psnr == pytest.approx(np.average(RECORDED[case][2:], weights=[6, 1, 1]), abs=1e-4)
    assert not q.normals_estimated


def test_a_decode_of_small_voxels_is_rounded_as_pc_error_reads_it():
    reference, _ = make_pair("halved")
    thirds = np.floor(reference.xyz.astype(np.float64) * 0.75 + 0.5) / 0.75
    doubles, floats = PointCloud(thirds, reference.rgb), cloud(thirds, reference.rgb)
    assert evaluate(reference, doubles) == evaluate(reference, floats)
    far = evaluate(PointCloud([[2**20, 0, 0]]), PointCloud([[2**20 + 0.01, 0, 0]]))
    assert far.hausdorff == pytest.approx(0.01)


def test_distances_each_way():
    q = evaluate(PointCloud([[0, 0, 0], [0, 0, 0], [4, 0, 0]]), PointCloud([[0, 3, 0]]), d2=False)
    assert (q.reference_points, q.decoded_points, q.peak) == (3, 1, 7)
    assert (q.d1_mse, q.rms_to_decoded, q.rms_to_reference, q.hausdorff) == (17, 17**0.5, 3, 5)
    assert q.d1_psnr == pytest.approx(10 * math.log10(3 * 49 / 17))
    assert (q.d2_mse, q.d2_psnr, q.y_psnr, q.yuv_psnr) == (None,) * 4
    assert not q.normals_estimated


def test_all_24_ties_are_averaged_and_halves_round_up():
    cube = np.indices((5, 5, 5)).reshape(3, -1).T
    shell = cube[((cube - 2) ** 2).sum(axis=1) == 5]
    grey = np.full((24, 3), 100, np.uint8)
    grey[:12] = 101
    centre = PointCloud([[2, 2, 2]], np.full((1, 3), 101, np.uint8))
    # The shell is in both clouds, so only the centre can have an error.
    both = PointCloud(np.vstack([shell, centre.xyz]), np.vstack([grey, centre.rgb]))
    assert evaluate(both, PointCloud(shell, grey)).y_psnr == math.inf


def test_a_shuffled_copy_is_perfect():
    reference, _ = make_pair("floats")
    q = evaluate(reference, reference.take(np.random.default_rng(0).permutation(len(reference))))
    assert (q.d1_psnr, q.d2_psnr, q.yuv_psnr, q.hausdorff) == (math.inf, math.inf, math.inf, 0)


def test_far_from_the_origin():
    pair = [PointCloud(each.xyz.astype(np.float64), each.rgb) for each in make_pair("floats")]
    near = evaluate(*pair)
    far = evaluate(*(replace(each, xyz=each.xyz + np.array([6e5, -5e6, 1e3])) for each in pair))
    for name in "peak", "d1_psnr", "d2_psnr", "y_psnr":
        assert getattr(far, name) == pytest.approx(getattr(near, name), abs=1e-5)


def test_duplicates_merge_among_points_closer_than_a_key_can_tell():
    xyz = np.array([[0, 0, 0], [0.5, 0, 0], [0, 0, 0], [1e9, 0, 0]])
    q = evaluate(PointCloud(xyz), PointCloud(xyz[[1, 3]]), d2=False)
    assert q.d1_mse == 0.25 / 3


@pytest.mark.parametrize("filler", [None, 0.0, np.nan])
def test_missing_or_unusable_normals_are_estimated(filler):
    reference, decoded = make_pair("floats")
    normals = None if filler is None else np.full((len(reference), 3), filler)
    q = evaluate(cloud(reference.xyz, None, normals), decoded, peak=63)
    assert q.normals_estimated
    assert q.d2_psnr == pytest.approx(RECORDED["floats"][1], abs=0.05)
    assert q.y_psnr is None


def test_colours_of_other_types_count_as_eight_bits():
    reference, decoded = make_pair("halved")
    wide = replace(reference, rgb=reference.rgb.astype(np.uint16) * 257)
    expected = replace(evaluate(reference, decoded), colour_range=(0, 65535))
    assert evaluate(wide, replace(decoded, rgb=decoded.rgb / 255)) == expected


def test_a_prepared_reference_serves_many_decodes():
    prepared = Reference(make_pair("halved")[0])
    for case in "halved", "thickened", "off_grid":
        reference, decoded = make_pair(case)
        assert prepared.evaluate(decoded) == evaluate(reference, decoded)


@pytest.mark.parametrize(
    ("xyz", "peak"),
    [
        ([[0, 5, 1023]], 1023),
        ([[0.0, 5.0, 1024.0]], 2047),
        ([[0, 0, 0]], 1),
        (np.array([[-100, 0, 0], [100, 3, 0]], np.int8), 200),
        ([[0.5, 0, 0], [1, 2.5, 0]], 2.5),
        ([[0.5, 0, 0]], 1),
    ],
)
def test_default_peak(xyz, peak):
    assert default_peak(np.asarray(xyz)) == peak


@pytest.mark.parametrize("peak", [0, -1, math.nan, math.inf])
def test_a_bad_peak_is_refused(peak):
    with pytest.raises(InputError, match="peak"):
        Reference(PointCloud([[1, 2, 3]]), peak=peak)


def test_an_empty_cloud_is_refused():
    with pytest.raises(InputError, match="no points"):
        evaluate(PointCloud([[1, 2, 3]]), PointCloud(np.empty((0, 3))))
