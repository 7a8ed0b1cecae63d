"""Distances and colours are measured in what the reference really uses."""

from dataclasses import replace

import numpy as np
import pytest

from pcenhance import PointCloud
from pcenhance.metrics import evaluate

RNG = np.random.default_rng(0)
FLAT = RNG.random((2000, 2)) * 300
GROUND = np.column_stack([FLAT, 10 * np.sin(FLAT[:, 0] / 40) + FLAT[:, 1] / 30])
SHADES = RNG.random((2000, 3))
NOISY = (SHADES + RNG.normal(0, 0.02, SHADES.shape)).clip(0, 1)


def y_psnr(reference, decoded):
    return evaluate(PointCloud(GROUND, reference), PointCloud(GROUND, decoded), d2=False).y_psnr


def test_each_axis_has_its_own_distances():
    moved = GROUND + np.array([0.001, 0, 0.003])
    moved[7, 1] += 0.02
    found = evaluate(PointCloud(GROUND), PointCloud(moved))
    assert np.allclose(found.axis_worst, [0.001, 0.02, 0.003])
    assert np.allclose(found.axis_rms, [0.001, 0.02 / 2000**0.5, 0.003])


def test_degrees_score_as_the_same_points_in_metres():
    coarse = np.column_stack([FLAT // 75 * 75, GROUND[:, 2]])
    sizes = np.array([111_320 * 0.5, 111_320, 1])
    metres = evaluate(PointCloud(GROUND), PointCloud(coarse))
    degrees = evaluate(*(PointCloud(xyz / sizes + (11, 60, 0)) for xyz in (GROUND, coarse)))
    assert degrees.d1_psnr == pytest.approx(metres.d1_psnr, abs=0.01)
    assert np.allclose(degrees.axis_rms * sizes, metres.axis_rms, rtol=0.01)


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [("u2", 0, 1023), ("u2", 0, 65535), ("i2", -2000, 2000), ("f4", 0, 1), ("f8", 3, 3.01)],
)
def test_any_range_of_colour_scores_as_bytes_do(kind, low, high):
    expected = y_psnr(*(np.rint(each * 255).astype("u1") for each in (SHADES, NOISY)))
    reference, decoded = ((low + each * (high - low)).astype(kind) for each in (SHADES, NOISY))
    assert y_psnr(reference, decoded) == pytest.approx(expected, abs=0.2)


def test_few_levels_of_ten_bit_colour_score_badly():
    reference = (SHADES * 1023).astype("u2")
    assert y_psnr(reference, (np.rint(reference / 257) * 257).astype("u2")) < 27


def test_a_highlight_neither_sets_the_range_nor_goes_unnoticed():
    reference, decoded = ((each * 1023).astype("u2") for each in (SHADES, NOISY))
    expected = y_psnr(reference, decoded)
    reference[5], decoded[5] = 65535, 1023
    found = evaluate(PointCloud(GROUND, reference), PointCloud(GROUND, decoded))
    assert found.y_psnr == pytest.approx(expected, abs=0.1)
    assert found.colour_strays == (1, 0)


@pytest.mark.parametrize("gain", [1, 256, 257])
def test_a_copy_in_another_type_is_a_perfect_copy(gain):
    narrow = np.rint(SHADES * 255).astype("u1")
    wide = narrow.astype("u2") * gain
    assert y_psnr(narrow, wide) == y_psnr(wide, narrow) == np.inf


def test_a_darkened_copy_is_not_taken_for_another_type():
    reference = (SHADES * 1023).astype("u2")
    assert y_psnr(reference, reference // 2) < 15
    assert y_psnr(reference, 0 * reference) < 8


def test_dark_bytes_keep_the_range_of_pc_error():
    dark = PointCloud(GROUND, (SHADES * 20).astype("u1"))
    assert evaluate(dark, replace(dark, rgb=dark.rgb + 1)).y_psnr == pytest.approx(48.13, abs=0.01)
