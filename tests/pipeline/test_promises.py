"""What lossy coding promises of awkward clouds, measured without the encoder's own code."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pcenhance import PointCloud, decode, describe, encode, verify
from pcenhance.cloud import Lattice

RANGES = [("u1", 0, 255), ("u2", 0, 1023), ("u2", 30_000, 33_000), ("f4", -1, 1), ("f8", 0, 0.1)]
UNITS = [(1, 1, 1), (1e-5, 1e-5, 1), (1, 1, 1e-3), (1000, 1000, 1), (1, 1, 1000), (1e-3, 1, 1e3)]


def hills(rng, count, width=500.0):
    x, y = rng.random((2, count)) * width
    z = width / 25 * np.sin(9 * x / width) * np.cos(7 * y / width)
    return np.stack([x, y, z + rng.normal(0, width / 5000, count)], axis=1)


def shades(xyz, dtype="u1", low=0, high=255):
    waves = np.sin((xyz[:, [0, 1, 0]] + xyz[:, [1, 2, 2]]) / (40, 25, 60))
    return (low + (high - low) * (waves + 1) / 2).astype(dtype)


def awkward(seed):
    rng = np.random.default_rng(seed)
    parts = [hills(rng, rng.integers(1200, 2500))]
    for _ in range(rng.integers(3)):  # much denser parts
        parts.append(hills(rng, rng.integers(30, 1200), 10 ** rng.uniform(-2, 2)) + parts[0][0])
    parts.append(rng.normal(size=(rng.integers(6), 3)) * 10 ** rng.uniform(3, 9))  # strays
    parts.append(np.repeat(parts[0][: rng.integers(60)], rng.integers(1, 8), axis=0))
    xyz = rng.permutation(np.concatenate(parts))
    rgb = shades(xyz, *RANGES[rng.integers(len(RANGES))])
    xyz = (xyz * UNITS[rng.integers(len(UNITS))] + rng.choice([0, 40])).astype(
        rng.choice(["f8"] * 3 + ["f4"])
    )
    properties = {"gps_time": 3e8 + np.arange(len(xyz)) / 1000} if rng.random() < 0.4 else {}
    return PointCloud(xyz, rgb, properties)


def errors(original, decoded):
    """(N, 3) from each point to the nearest decoded one."""
    return decoded[KDTree(decoded).query(original)[1]] - original


@pytest.mark.parametrize("seed", range(24))
def test_an_awkward_cloud_keeps_every_promise(seed, toolkit):
    cloud, quality = awkward(seed), 6 + seed % 4
    data = encode(cloud, quality=quality, toolkit=toolkit)
    decoded, about = decode(data, toolkit=toolkit), describe(data)
    xyz, back = cloud.xyz.astype(float), decoded.xyz.astype(float)

    distances = np.linalg.norm(errors(xyz, back), axis=1)
    assert np.mean(distances <= KDTree(xyz).query(xyz, 5)[0][:, 4]) >= 0.999
    assert distances.max() <= (about.max_error or 0)
    spans = np.ptp(np.quantile(xyz, [0.02, 0.98], axis=0), axis=0)
    assert (np.abs(errors(xyz / spans, back / spans)).mean(axis=0) < 0.02).all()
    nearest = KDTree(xyz / spans).query(back / spans)[1]
    wrong = decoded.rgb.astype(float) - cloud.rgb[nearest]
    assert np.sqrt(np.mean(wrong**2)) < 0.06 * np.ptp(cloud.rgb.astype(float))
    if cloud.properties:
        assert len(np.unique(decoded.properties["gps_time"])) == len(decoded)
    assert len(data) <= len(encode(cloud, lossless=True, toolkit=toolkit))
    assert verify(data, cloud, toolkit=toolkit).compared


@pytest.mark.parametrize("quality", [1, 6])
@pytest.mark.parametrize("units", UNITS[1:], ids=str)
def test_other_units_cost_no_accuracy(units, quality, toolkit):
    xyz = hills(np.random.default_rng(0), 4000)

    def error(units):
        decoded = decode(encode(xyz * units, quality=quality, toolkit=toolkit)).xyz / units
        return np.sqrt(np.mean(errors(xyz, decoded) ** 2))

    assert error(units) < 2 * error((1, 1, 1))


@pytest.mark.parametrize("dtype", ["f8", "i4"])
@pytest.mark.parametrize("quality", [1, 6])
def test_a_nearly_flat_grid_keeps_its_relief(dtype, quality):
    rng, (x, y) = np.random.default_rng(0), np.indices((60, 60)).reshape(2, -1) * 30
    z = 100 + 2 * np.sin(x / 200) * np.cos(y / 150) + rng.random(len(x))
    xyz = np.stack([x, y, z], axis=1).astype(dtype)
    decoded = decode(encode(xyz, quality=quality)).xyz
    assert np.abs(errors(xyz.astype(float), decoded.astype(float))[:, 2]).mean() < np.ptp(z) / 15
    assert np.ptp(decoded[:, 2]) > 0.75 * np.ptp(xyz[:, 2])


def test_a_thin_sheet_of_voxels_is_not_flattened():
    x, y = np.indices((50, 50)).reshape(2, -1)
    xyz = np.stack([x, y, 1 + (x // 5 + y // 7) % 2], axis=1)
    assert not errors(xyz, decode(encode(PointCloud(xyz, shades(xyz * 9.0)))).xyz).any()


@pytest.mark.parametrize("quality", [2, 6])
def test_a_small_object_on_wide_ground_keeps_its_shape(quality):
    rng = np.random.default_rng(0)
    ball = rng.normal(size=(600, 3))
    ball *= 0.15 / np.linalg.norm(ball, axis=1, keepdims=True)
    decoded = decode(encode(np.concatenate([hills(rng, 4000), ball + 200]), quality=quality)).xyz
    assert np.linalg.norm(errors(ball + 200, decoded), axis=1).mean() < 0.03


def test_one_far_point_changes_nothing_for_integers():
    xyz = (hills(np.random.default_rng(0), 2000) * 1000).astype(np.int32)
    spoiled = np.concatenate([xyz, np.int32([[2**30, 0, 0]])])
    assert np.abs(errors(spoiled, decode(encode(spoiled)).xyz)).max() <= 1


@pytest.mark.parametrize(("dtype", "low", "high"), RANGES[1:], ids=str)
def test_any_range_of_colour_is_as_good_as_8_bits(cloud, dtype, low, high):
    def error(rgb, span):
        decoded = decode(encode(replace(cloud, rgb=rgb), quality=6))
        wrong = decoded.rgb.astype(float) - rgb[KDTree(cloud.xyz).query(decoded.xyz)[1]]
        return np.sqrt(np.mean(wrong**2)) / span

    usual = shades(cloud.xyz * 9.0)
    assert error(shades(cloud.xyz * 9.0, dtype, low, high), high - low) < 1.1 * error(usual, 255)


@pytest.mark.parametrize(
    ("dtype", "peak", "stray"), [("f4", 1, 40), ("u2", 255, 256), ("f4", 1, np.nan)]
)
def test_a_stray_colour_is_kept_and_sets_no_range(cloud, dtype, peak, stray):
    rgb = shades(cloud.xyz * 9.0, dtype, 0, peak)
    rgb[100] = stray
    decoded = decode(encode(replace(cloud, rgb=rgb)))
    assert len(np.unique(decoded.rgb)) > 240
    own = decoded.rgb[(decoded.xyz == cloud.xyz[100]).all(axis=1)]
    assert any(np.array_equal(colour, rgb[100], equal_nan=True) for colour in own)


@pytest.mark.parametrize("count", [1000, 30_000])
def test_a_cloud_that_is_simpler_exact_is_coded_exactly(count, rows_of):
    raster = np.stack([*np.divmod(np.arange(count), 173), np.zeros(count)], axis=1) * 0.37 + 0.1
    for xyz in raster, np.full((count, 3), (0.4, 0.3, 0.45)):
        data = encode(xyz, quality=6)
        assert len(data) <= len(encode(xyz, lossless=True))
        assert not describe(data).lossless or rows_of(decode(data)) == rows_of(PointCloud(xyz))


def test_only_a_picture_is_lossy_by_default(cloud):
    ones, ramp = np.ones(len(cloud), np.float32), np.arange(len(cloud), dtype=np.uint8)
    normals = {"normal_x": ramp % 2 * ones, "normal_y": 1 - ramp % 2 * ones, "normal_z": 0 * ones}
    for more in {}, {"alpha": ramp // 128}, normals, {"class": ones}:
        assert not describe(encode(replace(cloud, properties=more))).lossless
    for change in {"properties": {"class": ramp}}, {"measured": True}, {"width": 96}:
        assert describe(encode(replace(cloud, **change))).lossless


def test_decoded_points_stay_on_the_sources_lattice():
    lattice = Lattice((0.01, 0.01, 0.001), (636_000, 849_000, 0))
    xyz = lattice.positions(np.rint(hills(np.random.default_rng(0), 2000) * 100))
    decoded = decode(encode(PointCloud(xyz, lattice=lattice), quality=6))
    assert np.array_equal(lattice.positions(lattice.nearest(decoded.xyz)), decoded.xyz)


def test_normals_are_coded_as_directions_to_the_qualitys_accuracy():
    normals = np.random.default_rng(0).normal(size=(4000, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    names = "NormalX", "NormalY", "NormalZ"
    ball, angles = PointCloud(normals * 3, None, dict(zip(names, normals.T, strict=True))), []
    for quality in 3, 6:
        data = encode(ball, quality=quality)
        decoded = decode(data)
        found = np.stack([decoded.properties[name] for name in names], axis=1)
        cosines = (found * normals[KDTree(ball.xyz).query(decoded.xyz)[1]]).sum(axis=1)
        angles.append(np.degrees(np.arccos(cosines.clip(-1, 1))).mean())
        assert sum(describe(data).column_bits[name] for name in names) < 6
    assert angles[1] < min(angles[0], 3)
