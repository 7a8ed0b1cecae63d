import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList

from pcenhance import io
from pcenhance.cloud import Lattice, PointCloud
from pcenhance.errors import InputError, OutputError

WKT = b'PROJCS["somewhere"]\0'
FORMAT_1 = {"las": struct.pack("<BBHHH6d", 2, 3, 1, 7, 0, 0.01, 0.01, 0.001, 6e5, 5e6, -7.5)}


def make_las(path, point_format=3):
    """Random bits in every dimension, with a coordinate system and extra bytes."""
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.array([0.01, 0.01, 0.001]), np.array([6e5, 5e6, -7.5])
    header.global_encoding.value = 1
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams("height", "i2", "m", np.array([5.0]), np.array([0.1]), [-99]),
            laspy.ExtraBytesParams("tree", "u8"),
        ]
    )
    header.vlrs.append(laspy.VLR("vendor", 1, "", b"private"))
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(50, header=header))
    las.points.array.view(np.uint8)[:] = list(
        np.random.default_rng(0).bytes(las.points.array.nbytes)
    )
    crs = laspy.VLR("LASF_Projection", 2112, "", WKT)
    if point_format < 6:
        las.vlrs.append(crs)
    else:
        las.evlrs = VLRList([crs])
    las.write(path)
    return las


@pytest.fixture
def source(tmp_path):
    make_las(tmp_path / "source.las")
    return io.read(tmp_path / "source.las")


@pytest.mark.parametrize("point_format", range(11))
@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_round_trip_is_exact(tmp_path, written, point_format, suffix):
    las = make_las(tmp_path / "in.las", point_format)
    cloud = io.read(tmp_path / "in.las")
    assert np.array_equal(cloud.xyz, las.xyz)
    assert np.array_equal(cloud.properties["height"], las.height)
    assert cloud.lattice == Lattice((0.01, 0.01, 0.001), (6e5, 5e6, -7.5))
    assert not cloud.left_out
    path = written(suffix, cloud)
    back = laspy.read(path)
    assert back.points.array.tobytes() == las.points.array.tobytes()
    assert (back.header.version, back.header.global_encoding.value) == (las.header.version, 1)
    assert (back.evlrs or back.vlrs).get("WktCoordinateSystemVlr")[0].record_data_bytes() == WKT
    assert back.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[0].no_data == [-99]
    assert written(".las", io.read(path)).read_bytes() == (tmp_path / "in.las").read_bytes()


def test_waveforms_that_an_old_lazrs_would_damage_are_refused(tmp_path, written, monkeypatch):
    monkeypatch.setattr("pcenhance.io.las.laz.version", lambda _: "0.8.2")
    make_las(tmp_path / "in.las", 9)
    with pytest.raises(OutputError, match="several scanner channels"):
        written(".laz", io.read(tmp_path / "in.las"))


def test_positions_off_the_lattice_are_rounded_to_it(source, written):
    moved = replace(source, xyz=source.xyz + 0.0004, lattice=None)
    assert np.array_equal(io.read(written(".las", moved)).xyz, source.xyz)


def test_dropped_colour_and_properties(source, written):
    las = laspy.read(written(".las", replace(source, rgb=None, properties={})))
    assert (las.point_format.id, las.point_format.num_extra_bytes) == (1, 0)
    assert np.array_equal(las.xyz, source.xyz)


def test_cloud_from_another_format(written):
    xyz = np.random.default_rng(0).normal(size=(100, 3))
    values = {"intensity": np.full(100, 0.25, "f4"), "classification": np.full(100, 200.0)}
    las = laspy.read(written(".las", PointCloud(xyz, np.full((100, 3), 0.2), values)))
    assert np.abs(las.xyz - xyz).max() < 1e-8
    assert (las.red[0], las.source_intensity[0], las.classification[0]) == (13107, 0.25, 200)


def test_scale_is_no_finer_than_the_data(cloud, written):
    assert io.read(written(".las", cloud)).lattice.scale == (0.001,) * 3


def test_a_span_that_would_ruin_the_points_is_refused(written):
    xyz = np.random.default_rng(0).normal(size=(100, 3))
    xyz[0] = 1e8
    with pytest.raises(OutputError, match="span too much"):
        written(".las", PointCloud(xyz))


@pytest.mark.parametrize(
    "damage",
    [
        {"las": b"short"},
        {"las": struct.pack("<BBHHH6d", 2, 7, 0, 0, 0, 1, 1, 1, 0, 0, 0)},
        {"las": struct.pack("<BBHHH6d", 2, 3, 0, 0, 0, 0, 1, 1, 0, 0, 0)},
        {"las.crs": b"\1\0\xff\xff\xff\xff"},
        {"las.extra": b"\xff"},
        {"las.extra": b"[" * 9999},
        {"las.extra": b'{"height": ["O"]}'},
        {"las.extra": b'{"height": ["i2", 5]}'},
        {"las.extra": b'{"height": ["i2", "", 0.1, 5.0, 70000]}'},
    ],
)
def test_damaged_metadata(source, written, damage):
    with pytest.raises(OutputError, match="LAS metadata is damaged"):
        written(".las", replace(source, metadata=FORMAT_1 | damage))


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("at", [96, 100, 107], ids=["offset", "records", "points"])
def test_header_that_claims_too_much(written, read, suffix, at):
    data = bytearray(written(suffix, PointCloud([[1, 2, 3]])).read_bytes())
    struct.pack_into("<I", data, at, 400_000_000)
    with pytest.raises(InputError, match="too short"):
        read(suffix, data)
