from dataclasses import replace

import numpy as np
import pytest
from pykdtree.kdtree import KDTree

import pcenhance
from pcenhance import PointCloud, decode, describe, encode, evaluate
from pcenhance.grid.spacing import spacing
from pcenhance.pipeline.encoder import task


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


def test_a_scan_comes_back_in_its_own_frame(scan, codec):
    decoded = decode(encode(scan, codec=codec, quality=6))
    quality, apart = evaluate(scan, decoded), spacing(scan.xyz).median
    assert max(quality.rms_to_decoded, quality.rms_to_reference) < apart / 2
    assert abs(len(decoded) / len(scan) - 1) <= 0.15
    assert (decoded.xyz.dtype, decoded.rgb.dtype) == (np.float64, np.uint16)
    assert quality.y_psnr > 28


def test_properties_are_those_of_the_nearest_input_point(scan):
    labels = (scan.properties["row"] % 251).astype(np.uint8)
    decoded = decode(encode(replace(scan, properties={"label": labels}), rate="r02"))
    assert len(decoded) > len(scan) / 2
    nearest = labels[KDTree(scan.xyz).query(decoded.xyz)[1]]
    assert np.mean(decoded.properties["label"] == nearest) > 0.99  # the rest are ties


@pytest.mark.parametrize("settings", [{"rate": "r02"}, {"quality": 8}, {"target_bpp": 30}], ids=str)
def test_no_time_or_id_is_given_to_two_points(scan, settings):
    decoded = decode(encode(scan, **settings))
    rows = decoded.properties["row"]
    assert len(np.unique(rows)) == len(rows) > len(scan) / 20
    assert np.array_equal(decoded.properties["time"], scan.properties["time"][rows])
    assert np.abs(decoded.xyz - scan.xyz[rows]).max() < 0.04


def test_a_far_outlier_is_kept_and_changes_nothing_else(cloud, rows_of):
    xyz = cloud.xyz * np.float32(0.3)
    outlier = np.float32([[3e38, -1e12, 0.5]])
    expected = np.concatenate([decode(encode(xyz)).xyz, outlier])
    assert rows_of(decode(encode(np.concatenate([xyz, outlier])))) == rows_of(PointCloud(expected))


def test_tiles_leave_no_seams(cut_into):
    """At the tiles' real size, on a ball."""
    x, y = np.indices((300, 300)).reshape(2, -1) - 150
    cap = np.stack([x, y, np.rint(np.sqrt(np.maximum(200**2 - x * x - y * y, 0)))], axis=1)
    cap = cap[cap[:, 2] >= np.abs(cap[:, :2]).max(axis=1)]
    caps = [np.roll(cap, turn, axis=1) * side for turn in range(3) for side in (1, -1)]
    ball = np.unique(np.concatenate(caps) + 0.0, axis=0)
    whole = evaluate(ball, decode(encode(ball)), d2=False)
    cut_into(task.REGION_POINTS)
    data = encode(ball)
    tiled = evaluate(ball, decode(data), d2=False)
    assert describe(data).tiles >= 3
    assert tiled.d1_psnr > whole.d1_psnr - 0.2


def test_the_mirror_mends_a_cut(cloud, codec, cut_into, monkeypatch):
    cut_into(2000)
    mirrored = evaluate(cloud, decode(encode(cloud, codec=codec)), d2=False)
    monkeypatch.setattr("pcenhance.tools.halo._MIRROR_DEPTH", 0)
    assert mirrored.d1_psnr > evaluate(cloud, decode(encode(cloud, codec=codec))).d1_psnr + 0.3
    assert mirrored.hausdorff < 2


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
