import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from pcenhance import PointCloud, decode, describe, encode, evaluate
from pcenhance.codecs.builtin.codec import BuiltinCodec
from pcenhance.errors import InputError
from pcenhance.pipeline.encoder.resampling import Resampler
from pcenhance.pipeline.encoder.secant import Secant
from pcenhance.pipeline.settings import LADDER, Settings


@pytest.fixture(scope="module")
def scan(cloud):
    rng = np.random.default_rng(0)
    xyz = (cloud.xyz + rng.normal(0, 0.2, cloud.xyz.shape)) * 0.013
    return PointCloud(xyz, cloud.rgb, {"intensity": rng.integers(256, size=len(xyz), dtype="u1")})


def test_size_rises_up_the_ladder_and_neither_quality_falls(cloud, codec):
    streams = [encode(cloud, codec=codec, quality=quality) for quality in LADDER]
    assert all(len(low) < len(high) for low, high in pairwise(streams))
    for low, high in pairwise(evaluate(cloud, decode(data), d2=False) for data in streams):
        assert high.d1_psnr >= low.d1_psnr
        assert high.y_psnr > low.y_psnr
    assert encode(cloud, codec=codec) in streams


@pytest.mark.parametrize("size", [300, 900, 2500])
def test_a_target_is_met_from_just_under(cloud, codec, size):
    data = encode(cloud, codec=codec, target_size=size)
    assert 0.95 * size <= len(data) <= size
    assert len(decode(data)) == describe(data).points


def test_a_target_is_met_without_colour(cloud, codec):
    data = encode(cloud.xyz, codec=codec, target_bpp=0.5)
    assert 0.95 * 0.5 <= 8 * len(data) / len(cloud) <= 0.5
    assert len({"poge", "refinement"} & set(describe(data).identities)) == 1


@pytest.mark.parametrize("bpp", [2, 14, 50])
def test_a_target_is_met_on_a_scan_with_a_costly_property(scan, bpp):
    data = encode(scan, target_bpp=bpp)
    assert 0.95 * bpp <= 8 * len(data) / len(scan) <= bpp
    assert list(decode(data).properties) == ["intensity"]


def test_geometry_fills_a_jump_in_size_between_two_qps(cloud, monkeypatch):
    honest, drafts, draft = BuiltinCodec.encode_colour, [], Resampler.shape

    def jumping(self, voxels, rgb, qp):
        data, decoded = honest(self, voxels, rgb, qp)
        return data + bytes(len(data) // 2 * (qp is not None and qp < 24)), decoded

    monkeypatch.setattr(BuiltinCodec, "encode_colour", jumping)
    limit = len(encode(cloud, codec="builtin", quality=7)) * 107 // 100
    monkeypatch.setattr(Resampler, "shape", lambda *all: drafts.append(all[1]) or draft(*all))
    assert 0.95 * limit <= len(encode(cloud, codec="builtin", target_size=limit)) <= limit
    assert sum(len(region.cloud) == len(cloud) for region in drafts) <= 3


def test_a_target_does_not_depend_on_the_order_of_points(cloud):
    shuffled = cloud.take(np.random.default_rng(0).permutation(len(cloud)))
    assert encode(shuffled, target_bpp=1) == encode(cloud, target_bpp=1)


def test_too_small_a_target_names_one_that_can_be_met(cloud):
    with pytest.raises(InputError, match=r"out of reach: the smallest stream takes") as caught:
        encode(cloud, target_size=10)
    smallest = int(re.search(r"takes (\d+) bytes", str(caught.value))[1])
    assert len(encode(cloud, target_size=smallest)) <= smallest < 80


def test_a_target_that_has_room_for_everything_gives_lossless(cloud, scan, rows_of):
    for source in (cloud, replace(scan, rgb=None)):
        assert rows_of(decode(encode(source, target_size="1M"))) == rows_of(source)


def test_eighths_of_a_qp_lie_between_whole_ones(cloud, codec):
    streams = [encode(cloud, codec=codec, scale=1, qp=qp) for qp in (16, 16.5, 17)]
    assert len(streams[0]) > len(streams[1]) > len(streams[2])
    assert describe(streams[1]).qp == 16.5
    high, middle, low = (evaluate(cloud, decode(data)).y_psnr for data in streams)
    assert high > middle > low - 0.1


@pytest.mark.parametrize(
    ("text", "size"), [("500k", 500_000), (" 1.5 MB", 1_500_000), ("2KiB", 2048), (80, 80)]
)
def test_sizes_are_read_as_people_type_them(text, size):
    assert Settings(target_size=text).target_bytes(1) == size


def test_the_secant_recovers_from_a_wrong_slope():
    secant, setting = Secant(5, -10, 10), 0.0
    for _ in range(4):
        setting = secant.after(setting, np.exp(0.5 * (setting - 3)))
    assert setting == pytest.approx(3, abs=0.2)
