"""What the row coder finds in a table, seen in the bits that it spends."""

import numpy as np
import pytest


def rng():
    return np.random.default_rng(0)


def test_a_survey_costs_little_more_than_its_noise(tables, survey):
    bits = tables.bits(survey)
    assert bits["x"] + bits["y"] < 4
    assert bits["z"] < 5
    assert bits["gps_time"] < 0.7
    assert bits["number_of_returns"] + bits["classification"] < 0.15
    assert bits["scan_angle_rank"] < 0.3
    assert 4 < bits["red"] < 4.8  # of which 4 are noise, once the factor of 257 is found
    assert 1 < bits["green"] < 1.8
    assert 5 < bits["intensity"] < 5.5


@pytest.mark.parametrize("order", ["shuffled", "reversed"])
def test_rows_out_of_order_cost_only_their_places(tables, survey, order):
    count = len(survey["x"])
    rows = rng().permutation(count) if order == "shuffled" else np.arange(count)[::-1]
    moved = {name: values[rows] for name, values in survey.items()}
    extra = sum(tables.bits(moved).values()) - sum(tables.bits(survey).values())
    assert extra < (np.log2(count) + 1 if order == "shuffled" else 1.5)
    (time,) = tables.decode(moved, tables.encode(moved), wanted={"gps_time"})[-1:]
    assert np.array_equal(time, moved["gps_time"])


@pytest.mark.parametrize(
    "stored",
    [
        lambda whole: whole.astype("u2") * 256,
        lambda whole: whole * 7 + 3,
        lambda whole: (whole / 1000).astype("f4"),
        lambda whole: (whole / 1000).astype("f4").astype("f8"),
        lambda whole: whole * 0.01 + 4_000_000,
        lambda whole: (whole / 64).astype("f2"),
        lambda whole: (whole / 255).astype("f4"),
        lambda whole: np.sqrt(whole),
        lambda whole: (whole.astype("u8") << np.uint64(50)) + np.uint64(1 << 63),
        lambda whole: np.where(np.arange(len(whole)) // 900 == 2, np.nan, whole * 0.1),
    ],
)
def test_the_integers_behind_a_column_are_found(tables, stored):
    whole = np.abs(np.cumsum(rng().integers(-8, 8, 20_000)) % 400 - 200)
    assert tables.bits({"a": stored(whole)})["a"] < tables.bits({"a": whole})["a"] + 0.6


def test_a_hint_is_used_but_not_trusted(tables):
    whole = np.cumsum(rng().integers(-8, 8, 20_000) + rng().integers(2, size=20_000))
    table = {"a": whole * 0.0731 + 17.3}
    assert tables.bits(table, lattices={"a": (0.0731, 17.3)})["a"] < 5
    tables.bits(table, lattices={"a": (0.5, 0.0)})


def test_positions_on_a_coarser_comb_cost_no_more_than_their_steps(tables, survey):
    coarse = {name: np.rint(survey[name] * 12) for name in "xyz"}
    fine = {name: np.rint(values / 12 * 1000) for name, values in coarse.items()}
    assert sum(tables.bits(fine).values()) < sum(tables.bits(coarse).values()) + 1.5


@pytest.mark.parametrize("by_ring", [False, True])
def test_a_sweep_costs_little_more_than_its_ranges(tables, by_ring):
    beam, firing = np.meshgrid(np.arange(16), np.arange(600), indexing="ij" if by_ring else "xy")
    elevation, azimuth = np.radians(2 * beam.ravel() - 33), np.radians(firing.ravel() * 0.2)
    ranges = 10 + np.sin(azimuth * 5) + rng().random(len(azimuth)) * 0.256
    flat = ranges * np.cos(elevation)
    xyz = flat * np.cos(azimuth), flat * np.sin(azimuth), ranges * np.sin(elevation)
    table = {name: axis.round(3).astype("f4") for name, axis in zip("xyz", xyz, strict=True)}
    assert sum(tables.bits(table).values()) < 8 + 5


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_depth_image_costs_only_its_depths_and_holes(tables, dtype):
    v, u = np.divmod(np.arange(96 * 128), 128)
    z = ((1000 + 3 * u + v * v // 16 + rng().integers(2, size=len(u))) / 1000).astype(dtype)
    z[(u - 40) ** 2 + (v - 50) ** 2 < 400] = np.nan
    x, y = ((pixel - centre).astype(dtype) * z / 525 for pixel, centre in ((u, 63.5), (v, 47.5)))
    bits = tables.bits({"x": x, "y": y, "z": z}, width=128)
    assert bits["x"] + bits["y"] < 0.1
    assert bits["z"] < 2.5


def test_given_positions_tell_which_rows_are_alike(tables):
    x, y = np.divmod(rng().permutation(128 * 128).astype("i4"), 128)
    table = {"x": x, "y": y, "z": x // 4, "heat": (x * x + y * y) // 64, "label": x // 16 % 3}
    alone = tables.bits({name: table[name] for name in ("heat", "label")})
    bits = tables.bits(table, given=3)
    assert list(bits) == ["heat", "label"]
    assert all(bits[name] < 0.6 * alone[name] for name in bits)


def test_a_normal_costs_little_more_than_two_of_its_parts(tables):
    normals = rng().normal(size=(3, 4000))
    normals = (normals / np.linalg.norm(normals, axis=0)).astype("f4")
    normals[:, ::50] = 0
    bits = tables.bits(dict(zip(("nx", "ny", "nz"), normals, strict=True)))
    assert bits["nz"] < 7 and bits["ny"] > 20


def test_a_column_follows_a_distant_one(tables):
    noise = rng().normal(size=(21, 4000))
    table = {f"f{at}": values.astype("f4") for at, values in enumerate(noise[:20])}
    table["like"] = (3 * noise[2] + 3 / 64 * noise[20]).astype("f4")
    bits = tables.bits(table)
    assert bits["like"] < bits["f2"] - 5
