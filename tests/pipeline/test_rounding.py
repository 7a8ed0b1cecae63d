"""--max-error, --precision, and targets that give up precision before points."""

from dataclasses import replace

import laspy
import numpy as np
import pytest

from pcenhance import PointCloud, decode, describe, encode, read, verify
from pcenhance.errors import InputError


def moves(cloud, decoded):
    return np.linalg.norm(decoded.xyz.astype(float) - cloud.xyz, axis=1)


@pytest.mark.parametrize(("bound", "metres"), [(0.05, 0.05), ("5cm", 0.05), ("1 ft", 0.3048)])
def test_no_point_moves_further_than_the_bound(survey, same, bound, metres):
    data = encode(survey, max_error=bound)
    decoded = decode(data)
    assert 0.85 * metres < moves(survey, decoded).max() <= metres == describe(data).max_error
    assert same(replace(decoded, xyz=survey.xyz), survey)
    assert np.array_equal(
        survey.lattice.positions(survey.lattice.nearest(decoded.xyz)), decoded.xyz
    )
    assert describe(data).column_bits["xyz"] < describe(encode(survey)).column_bits["xyz"] - 4


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_holds_for_any_type_and_magnitude(seed):
    rng = np.random.default_rng(seed)
    size, dtype = 10 ** rng.uniform(0, 4), ["f4", "f8", "i4", "f2", "u1", "i8"][seed % 6]
    xyz = rng.random((600, 3)) * min(size, 250) + rng.choice([0, size]) * (dtype != "u1")
    xyz = (xyz.round(3) if seed == 7 else xyz).astype(dtype)
    xyz[0] = (np.finfo if dtype[0] == "f" else np.iinfo)(dtype).max
    cloud, bound = PointCloud(xyz), min(size, 250) * 10 ** rng.uniform(-4, -1)
    data = encode(cloud, max_error=bound)
    assert moves(cloud, decode(data)).max() <= bound
    assert len(data) <= len(encode(cloud, order="keep"))
    assert verify(data, cloud).compared


def test_a_unit_is_converted_for_each_axis(survey):
    feet = replace(survey, metres=(0.3048, 0.3048, 1))
    offsets = (decode(encode(feet, max_error="5cm")).xyz - feet.xyz) * feet.metres
    assert 0.04 < np.linalg.norm(offsets, axis=1).max() <= 0.05


def test_a_bare_bound_is_refused_on_degrees(survey):
    degrees = PointCloud((survey.xyz - (636_000, 849_000, 0)) * (1e-5, 1e-5, 1) + (8, 47, 0))
    with pytest.raises(InputError, match="degrees"):
        encode(degrees, max_error=0.05)


def test_a_precision_bounds_its_column_and_no_other(survey):
    rng = np.random.default_rng(0)
    heat = rng.normal(size=len(survey)).astype("f4")
    heat[:3] = np.nan, np.inf, 3e38
    cloud = replace(survey, properties={**survey.properties, "heat": heat})
    steps = {"heat": 0.1, "intensity": 16, "z": 0.2, "rgb": 2048}
    data = encode(cloud, precision=steps)
    decoded = decode(data)
    assert np.array_equal(decoded.properties["heat"][:3], heat[:3], equal_nan=True)
    for found, true, step in [
        (decoded.properties["heat"][3:], heat[3:], 0.1),
        (decoded.properties["intensity"], cloud.properties["intensity"], 16),
        (decoded.xyz[:, 2], cloud.xyz[:, 2], 0.2),
        (decoded.rgb, cloud.rgb, 2048),
    ]:
        assert 0.4 * step < np.abs(found.astype(float) - true).max() <= step / 2
    assert np.array_equal(decoded.xyz[:, :2], cloud.xyz[:, :2])
    assert np.array_equal(decoded.properties["gps_time"], cloud.properties["gps_time"])
    assert describe(data).column_bits["heat"] < 6.5
    assert verify(data, cloud).fidelity == "rounded"


def test_a_precision_serves_a_resampled_cloud_too(survey):
    decoded = decode(encode(survey, quality=6, precision={"intensity": 100}))
    assert not (decoded.properties["intensity"] % 100).any()


@pytest.mark.parametrize("share", [0.85, 0.55])
def test_a_target_gives_up_precision_before_points_labels_or_times(survey, share):
    cloud = replace(
        survey, properties={**survey.properties, "column_9": survey.properties["intensity"] % 5}
    )
    limit = int(share * len(encode(cloud)))
    data = encode(cloud, target_size=limit)
    decoded = decode(data)
    assert 0.95 * limit <= len(data) <= limit and len(decoded) == len(cloud)
    for name in ("classification", "gps_time", "column_9"):
        assert np.array_equal(decoded.properties[name], cloud.properties[name])
    assert verify(data, cloud).fidelity == "rounded"


def test_a_target_never_drops_a_splat():
    values = np.random.default_rng(0).normal(size=(7, 3000)).astype("f4")
    splats = PointCloud(
        values[:3].T,
        None,
        dict(zip(["opacity", "scale_0", "rot_0", "f_dc_0"], values[3:], strict=True)),
    )
    data = encode(splats, target_bpp=70)
    assert 0.95 * 70 <= 8 * len(data) / 3000 <= 70 and len(decode(data)) == 3000
    with pytest.raises(InputError, match="out of reach"):
        encode(splats, target_bpp=5)


def test_a_declared_no_data_value_is_never_rounded(tmp_path):
    las = laspy.create(point_format=0)
    las.add_extra_dim(laspy.ExtraBytesParams("amplitude", "i2", no_data=[-9999]))
    las.x = las.y = las.z = np.arange(2000.0)
    las.amplitude = np.where(
        np.arange(2000) % 9, np.random.default_rng(0).integers(999, size=2000), -9999
    )
    las.write(tmp_path / "in.las")
    found = decode(encode(read(tmp_path / "in.las"), precision={"amplitude": 16})).properties[
        "amplitude"
    ]
    assert set(found[::9]) == {-9999} and not (found[1::9] % 16).any()
