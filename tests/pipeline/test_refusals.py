import struct
import zlib
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from pcenhance import PcenhanceError, PointCloud, Toolkit, decode, describe, encode
from pcenhance.errors import InputError, StreamError, Tmc13Error
from pcenhance.grid.levels import Level
from pcenhance.stream import container
from pcenhance.stream.contents import Box, Extent
from pcenhance.stream.tool import Plan
from pcenhance.tools import TABLE
from pcenhance.tools.cells import Tmc13Cells


def altered(data, **chunk):
    stream = container.parse_compact(data, TABLE)
    return container.pack_compact(stream.header, [replace(stream.chunks[0], **chunk)])


def for_tmc13(data, identity=b"\xb5\x3c"):
    cells, *rest = container.parse_compact(data, TABLE).chunks[0].plan.tools
    return altered(
        data, plan=Plan((Tmc13Cells(cells.scale, cells.count, identity, cells.data), *rest))
    )


@pytest.fixture(scope="module")
def data(cloud):
    return encode(cloud, codec="builtin", rate="r02")


def test_a_damaged_stream_never_reaches_tmc3(data, fake, tmp_path):
    toolkit = Toolkit(tmc3=fake(f"touch {tmp_path}/ran"))
    good = for_tmc13(data)
    for bad in (good[:-1], good[:60], good[:50] + bytes([good[50] ^ 4]) + good[51:]):
        with pytest.raises(StreamError, match="checksum"):
            decode(bad, toolkit=toolkit)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(Tmc13Error):
        decode(good, toolkit=toolkit)
    assert (tmp_path / "ran").exists()


def test_colour_spliced_on_other_geometry_is_caught(cloud, codec):
    data = encode(cloud, codec=codec)
    extent = container.parse_compact(data, TABLE).extents[0]
    with pytest.raises(PcenhanceError):
        decode(altered(data, extent=replace(extent, points=extent.points - 1)))


def test_another_build_of_tmc3_is_named(cloud, tmc3):
    with pytest.raises(StreamError, match="needs a tmc3 that behaves as abcd"):
        decode(for_tmc13(encode(cloud, codec="tmc13"), b"\xab\xcd"))


def test_a_stream_says_when_it_needs_tmc3(data, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("pcenhance.codecs.tmc13.locate.configured", lambda explicit: None)
    with pytest.raises(Tmc13Error, match="needs tmc3"):
        decode(for_tmc13(data), toolkit=Toolkit())


@pytest.mark.parametrize("kind", ["poge", "octree"])
def test_a_users_weights_are_needed_for_their_streams_only(cloud, data, toolkit, tmp_path, kind):
    model = toolkit.network(kind).model
    (tmp_path / "own").write_bytes(replace(model, shape={**model.shape, "mine": 1}).to_bytes())
    own = Toolkit(weights=[tmp_path / "own"])
    stream = encode(cloud, codec="builtin", rate="r02", toolkit=own)
    with pytest.raises(StreamError, match="--weights"):
        decode(stream)
    assert np.array_equal(decode(stream, toolkit=own).xyz, decode(data, toolkit=own).xyz)


def test_auto_uses_tmc13_only_where_it_is_set_up(cloud, tmc3, monkeypatch):
    small = cloud.take(slice(2000))
    assert describe(encode(small, toolkit=Toolkit(tmc3=tmc3))).codec == "tmc13"
    monkeypatch.setattr("pcenhance.codecs.tmc13.locate.configured", lambda explicit: None)
    assert describe(encode(small, toolkit=Toolkit())).codec == "builtin"


@pytest.mark.parametrize(
    "settings",
    [
        {"rate": "r09"},
        {"rate": "r01", "qp": 30},
        {"lossless": True, "scale": 1},
        {"qp": 3},
        {"qp": float("nan")},
        {"quality": 10},
        {"quality": 3, "qp": 30},
        {"target_bpp": 0},
        {"target_size": "5 kittens"},
        {"target_size": 5000, "lossless": True},
        {"scale": 0},
        {"scale": 2},
        {"scale": "1/0"},
        {"scale": float("nan")},
        {"voxel_size": -1},
        {"codec": "zip"},
        {"drop": ["xyz"]},
        {"max_error": 0},
        {"max_error": "5 kittens"},
        {"max_error": "5mm"},  # the cloud has no known unit
        {"max_error": 1, "quality": 3},
        {"max_error": 1, "order": "any"},
        {"max_error": 1, "precision": {"z": 1}},
        {"precision": {"rgb": 0}},
        {"precision": {"absent": 1}},
        {"precision": {"rgb": 4}, "quality": 3},
        {"precision": {"rgb": 4}, "lossless": True},
        {"order": "keep", "quality": 3},
        {"order": "sorted"},
    ],
    ids=str,
)
def test_bad_settings_are_refused(cloud, settings):
    with pytest.raises(InputError):
        encode(cloud, **settings)


def test_an_empty_cloud_is_refused():
    with pytest.raises(InputError, match="no points"):
        encode(np.zeros((0, 3)))


@pytest.mark.parametrize(
    "settings", [{"rate": "r02", "voxel_size": 0.31}, {"lossless": True}], ids=str
)
def test_damage_behind_the_checksum_gives_an_error_or_a_cloud(cloud, settings):
    rng, part = np.random.default_rng(0), cloud.take(slice(400))
    source = PointCloud(part.xyz * 0.31, part.rgb, {"label": np.arange(400) // 100})
    body = encode(source, codec="builtin", **settings)[:-4]
    refused = 0
    for _ in range(120):
        bad = bytearray(body)
        bad[rng.integers(4, 60 if rng.random() < 0.6 else len(bad))] = rng.integers(256)
        refused += 1
        with suppress(StreamError):
            assert len(decode(bad + struct.pack("<I", zlib.crc32(bad)))) > 0
            refused -= 1
    assert refused > 60


@pytest.mark.parametrize("filler", [b"\0", b"\xff", b"\xa5"])
def test_a_forged_tile_is_refused_as_soon_as_its_data_run_out(data, filler, monkeypatch):
    """A few bytes claim a million cells. The levels that they cannot hold are never made."""
    chunk = container.parse_compact(data, TABLE).chunks[0]
    cells, *rest = chunk.plan.tools
    forged = replace(cells, count=10**6, data=b"\xe0" + filler * 119)
    extent = Extent(10**6, Box((0, 0, 0), (10**6,) * 3))
    sizes, honest = [0], Level.__len__
    monkeypatch.setattr(Level, "__len__", lambda level: sizes.append(honest(level)) or sizes[-1])
    with pytest.raises(StreamError):
        decode(altered(data, extent=extent, plan=Plan((forged, *rest))))
    assert 0 < max(sizes) < 100_000
