from dataclasses import replace

import numpy as np
import pytest
from pykdtree.kdtree import KDTree

import pcenhance
from pcenhance import PointCloud, decode, describe, encode, evaluate
from pcenhance.grid import tiles, voxelising


@pytest.fixture(scope="module")
def scan(cloud):
    """Noisy doubles in metres, far from the origin, with 16-bit colour and two properties."""
    rng = np.random.default_rng(0)
    xyz = (cloud.xyz + rng.normal(0, 0.2, cloud.xyz.shape)) * 0.013 + (636_000, 4_850_000, -120)
    properties = {"row": np.arange(len(cloud), dtype=np.uint32), "time": rng.random(len(cloud))}
    return PointCloud(xyz, cloud.rgb.astype(np.uint16) * 257, properties)


@pytest.mark.parametrize("rate", ["r01", "r02", "r03", "r04", "r05"])
def test_enhancement_gains_at_every_rate(cloud, codec, rate):
    plain, enhanced = (
        evaluate(cloud, decode(encode(cloud, codec=codec, rate=rate, enhance=enhance)))
        for enhance in ("none", "all")
    )
    assert enhanced.d1_psnr > plain.d1_psnr + 3
    assert enhanced.y_psnr > plain.y_psnr
    assert abs(enhanced.decoded_points / len(cloud) - 1) <= 0.15


def test_the_defaults_are_scale_one_half_and_qp_28(cloud, codec):
    data = encode(cloud, codec=codec)
    about, decoded = describe(data), decode(data)
    assert (about.codec, about.scale, about.qp, about.points) == (codec, "1/2", 28, len(decoded))
    assert sum(about.section_bytes.values()) == len(data)
    assert (decoded.xyz.dtype, decoded.rgb.dtype) == (np.float32, np.uint8)
    assert np.array_equal(decoded.xyz, decoded.xyz.round())


def test_enhance_geometry_leaves_out_poae_alone(cloud):
    streams = [encode(cloud, rate="r03", enhance=enhance) for enhance in ("geometry", "all")]
    assert ["poae" in describe(data).identities for data in streams] == [False, True]
    without, both = map(decode, streams)
    assert np.array_equal(without.xyz, both.xyz)
    assert not np.array_equal(without.rgb, both.rgb)


@pytest.mark.parametrize("scale", ["1/20", 0.3, "5/8", 1])
def test_any_scale_works_without_colour(cloud, codec, scale):
    decoded = decode(encode(cloud.xyz, codec=codec, scale=scale))
    assert decoded.rgb is None
    limit = 0 if scale == 1 else 18 if scale == "1/20" else 4
    assert evaluate(cloud, decoded).hausdorff <= limit


def test_poge_is_turned_off_where_the_cells_are_already_the_answer(cloud, codec, rows_of):
    spread = PointCloud(cloud.xyz * 2)
    data = encode(spread, codec=codec)
    assert "poge" not in describe(data).identities
    assert rows_of(decode(data)) == rows_of(spread)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_points_stay_within_their_type_and_bit_depth(dtype):
    side = np.indices((64, 64, 1)).reshape(3, -1).T
    walls = np.concatenate([side + np.array([192, 0, 255]), side[:, ::-1]]).astype(dtype)
    for enhance in ("none", "all"):
        decoded = decode(encode(walls, rate="r02", enhance=enhance))
        assert decoded.xyz.dtype == dtype
        assert 0 <= decoded.xyz.min() <= decoded.xyz.max() <= 255
        assert evaluate(PointCloud(walls), decoded).hausdorff < 6


def test_a_scan_comes_back_in_its_own_frame_with_no_options(scan, codec):
    decoded = decode(encode(scan, codec=codec))
    quality, spacing = evaluate(scan, decoded), voxelising.spacing(scan.xyz).median
    assert max(quality.rms_to_decoded, quality.rms_to_reference) < spacing / 2
    assert abs(len(decoded) / len(scan) - 1) <= 0.15
    assert (decoded.xyz.dtype, decoded.rgb.dtype) == (np.float64, np.uint16)
    assert quality.y_psnr > 28


@pytest.mark.parametrize("tile_points", [tiles.TILE_POINTS, 3000])
def test_properties_are_those_of_the_nearest_input_point(scan, monkeypatch, tile_points):
    monkeypatch.setattr(tiles, "TILE_POINTS", tile_points)
    decoded = decode(encode(scan, rate="r02"))
    rows = decoded.properties["row"]
    assert np.array_equal(rows, KDTree(scan.xyz).query(decoded.xyz)[1])
    assert np.array_equal(decoded.properties["time"], scan.properties["time"][rows])


def test_a_far_outlier_is_kept_and_changes_nothing_else(cloud, rows_of):
    xyz = cloud.xyz * np.float32(0.3)
    outlier = np.float32([[3e38, -1e12, 0.5]])
    expected = np.concatenate([decode(encode(xyz)).xyz, outlier])
    assert rows_of(decode(encode(np.concatenate([xyz, outlier])))) == rows_of(PointCloud(expected))


def test_tiles_leave_no_seams(cloud, codec, monkeypatch):
    whole = evaluate(cloud, decode(encode(cloud, codec=codec)))
    monkeypatch.setattr(tiles, "TILE_POINTS", 2500)
    data = encode(cloud, codec=codec)
    tiled = evaluate(cloud, decode(data))
    assert describe(data).tiles >= 4
    assert tiled.d1_psnr > whole.d1_psnr - 0.2


def test_drop_and_only_choose_what_is_stored(scan):
    assert list(describe(encode(scan, drop=["time"])).property_bytes) == ["row"]
    bare = decode(encode(scan, only=["xyz"]))
    assert bare.rgb is None and not bare.properties
    with pytest.raises(pcenhance.PcenhanceError, match="no 'tim': it has xyz, rgb, row, time"):
        encode(scan, drop=["tim"])


def test_fragile_clouds_are_lossless_unless_a_rate_is_asked_for(cloud):
    ones = np.ones(len(cloud))
    splats = replace(cloud, properties={"opacity": ones, "scale_0": ones, "rot_0": ones})
    for fragile in (cloud.take(slice(300)), splats):
        assert describe(encode(fragile)).lossless
        assert not describe(encode(fragile, qp=30)).lossless
