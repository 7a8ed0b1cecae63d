"""LAS and LAZ files put together byte by byte, as no one library would write them."""

import struct
from dataclasses import replace
from io import BytesIO

import laspy
import lazrs
import numpy as np
import pytest

from pcenhance import io
from pcenhance.errors import InputError, OutputError

INTS = np.random.default_rng(0).integers(100, 999, (40, 3), "i4")


def record(user, number, data, length="H"):
    return struct.pack(f"<H16sH{length}32s", 0xAABB, user, number, len(data), b"a\0\xff") + data


def extra(name, kind, scale=0.0, no_data=None):
    options = (8 if scale else 0) | (no_data is not None)
    return struct.pack("<2xBB32s4xq64x3d56x", kind, options, name, no_data or 0, *[scale] * 3)


def points(point_format=1, spare=0):
    size = laspy.PointFormat(point_format).size + spare
    rows = np.random.default_rng(1).integers(0, 256, (len(INTS), size), "u1")
    rows[:, :12] = INTS.view("u1")
    return rows


def las(minor=2, point_format=1, spare=0, records=(), extended=(), **odd):
    """Its counts by return and its bounds are wrong, as they often are."""
    size = {3: 235, 4: 375, 5: 393}.get(minor, 227) + len(odd.get("more_header", b""))
    middle = b"".join(records) + odd.get("padding", b"")
    rows = points(point_format, spare)
    body = odd.get("body", rows.tobytes()) + odd.get("gap", b"")
    count, start = odd.get("count", len(rows)), size + len(middle)
    header = struct.pack(
        "<4sHH16sBB32s32sHH", b"LASF", 9, 1, bytes(range(16)), 1, minor, b"\xe9\0x", b"b", 400, 7
    )
    flagged = point_format | 0x80 * ("body" in odd)
    header += struct.pack("<HIIBH", size, start, len(records), flagged, rows.shape[1])
    header += struct.pack("<6I", count, *[3] * 5)
    header += struct.pack("<12d", *[0.01] * 3, 0, 0, 0, *[20, 0] * 3)
    after = (start + len(body)) * bool(extended)
    waveforms = after * bool(extended and extended[0][18:20] == b"\xff\xff")
    header += struct.pack("<QQIQ", waveforms, after, len(extended), count).ljust(166, b"\1")
    header = header[: size - len(odd.get("more_header", b""))] + odd.get("more_header", b"")
    return header + middle + body + b"".join(extended) + odd.get("trailer", b"")


def laz(point_format=1, chunks=(40,), settings=None, records=(), **odd):
    vlr = lazrs.LazVlr.new_for_compression(point_format, 0, len(chunks) > 1)
    own = [*records, record(b"laszip encoded", 22204, (settings or bytes)(vlr.record_data()))]
    minor = 4 if point_format >= 6 else 2
    start = len(las(minor, point_format, records=own, body=b"", padding=odd.get("padding", b"")))
    file = BytesIO(bytes(start))
    file.seek(start)
    compressor = lazrs.LasZipCompressor(file, vlr)
    for index, rows in enumerate(np.split(points(point_format), np.cumsum(chunks)[:-1])):
        if index:
            compressor.finish_current_chunk()
        compressor.compress_many(rows.tobytes())
    compressor.done()
    body = odd.pop("change", bytes)(file.getvalue()[start:])
    return las(minor, point_format, records=own, body=body, **odd)


VENDOR = record(b"vendor\0junk", 7, b"\1\2\3")
WAVEFORMS = record(b"LASF_Spec", 65535, bytes(range(99)), "Q")
ODD_FILES = {
    "1.0": las(0, padding=b"\xdd\xcc"),
    "records": las(records=[VENDOR, VENDOR], more_header=b"more"),
    "1.3 waveforms": las(
        3, 4, records=[record(b"LASF_Spec", 100, bytes(26))], extended=[WAVEFORMS]
    ),
    "legacy count": las(4, extended=[WAVEFORMS, record(b"a", 1, b"", "Q")], trailer=b"end"),
    "1.5": las(5, 10),
    "undescribed bytes": las(spare=3),
    "arrays": las(4, 6, 16, [record(b"LASF_Spec", 4, extra(b"n", 24, 0.5) + extra(b"p", 19))]),
    "scaled beyond float64": las(
        4, 7, 16, [record(b"LASF_Spec", 4, extra(b"long", 7, 1e-9) + extra(b"real", 10, 0.1))]
    ),
    "described beyond the room": las(spare=1, records=[record(b"LASF_Spec", 4, extra(b"a", 5))]),
}


@pytest.mark.parametrize("name", ODD_FILES)
def test_the_same_file_comes_back_even_by_way_of_laz(read, streamed, name):
    cloud = read(".las", ODD_FILES[name])
    assert np.array_equal(cloud.xyz, INTS * 0.01)
    packed = streamed([cloud.take(slice(9)), cloud.take(slice(9, None))], ".laz")[0]
    assert streamed([read(".laz", packed)], ".las") == (ODD_FILES[name], [])


@pytest.mark.parametrize("gap", [b"\1\2", bytes(56), b"made by a program that signs its files"])
def test_padding_is_kept_and_mentioned(read, gap):
    data = las(4, gap=gap, extended=[WAVEFORMS])
    assert io.to_bytes(cloud := read(".las", data), ".las") == data
    assert cloud.notes == (f"{len(gap)} bytes of padding follow the last point",)


@pytest.mark.parametrize("point_format", [1, 6])
def test_laz_comes_back_as_it_was(read, point_format):
    data = laz(point_format, records=[VENDOR], padding=b"\xdd\xcc")
    assert io.to_bytes(read(".laz", data), ".laz") == data


def test_laz_has_the_only_wave_packet_version_that_laszip_knows(read):
    data = io.to_bytes(read(".las", las(3, 4)), ".laz")
    assert struct.pack("<3H", 9, 29, 1) in data[:400]


@pytest.mark.parametrize("rows", [slice(5, 30), slice(None, None, -1), slice(0)])
@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_other_points_get_their_own_counts_and_bounds(read, streamed, rows, suffix):
    extended = [record(b"LAStools", 30, b"index", "Q"), record(b"mine", 1, b"kept", "Q")]
    part = read(".las", las(4, extended=extended)).take(rows)
    data = streamed([part], suffix)[0]
    back = laspy.read(BytesIO(data))
    assert np.array_equal(back.xyz.reshape(-1, 3), part.xyz)
    assert struct.unpack_from("<I", data, 107) == (len(part),)
    by_return = np.bincount(part.properties["return_number"], minlength=16)[1:]
    assert np.array_equal(back.header.number_of_points_by_return, by_return)
    if len(part):
        assert np.array_equal([back.header.mins, back.header.maxs], np.sort(part.xyz, 0)[[0, -1]])
    assert [each.record_data for each in back.evlrs] == [b"kept"]


def test_extra_bytes_of_every_record_are_named_apart(read):
    first = extra(b"H\xf6he", 1) + extra(b"intensity", 3)
    records = [record(b"LASF_Spec", 4, each) for each in (first, extra(b"hag", 4, 0.01, -9999))]
    cloud, rows = read(".las", las(4, 6, 5, records)), points(6, 5)
    assert list(cloud.properties)[-3:] == ["H\ufffdhe", "intensity_extra", "hag"]
    assert np.array_equal(cloud.properties["intensity_extra"], rows[:, 31:33].view("<u2")[:, 0])
    assert np.array_equal(cloud.properties["hag"], rows[:, 33:].view("<i2")[:, 0] * 0.01)
    only = replace(cloud, properties={"hag": cloud.properties["hag"]})
    for each in (cloud, read(".las", io.to_bytes(only, ".las"))):
        assert io.no_data(each) == {"hag": -9999 * 0.01}
        assert np.array_equal(each.properties["hag"], only.properties["hag"])


def test_a_value_that_outgrew_its_field_is_never_cut(read, streamed):
    cloud = read(".las", las())
    grown = replace(cloud, properties={"classification": np.full(40, 200, "u1")})
    assert read(".las", io.to_bytes(grown, ".las")).properties["source_classification"][0] == 200
    with pytest.raises(OutputError, match="classification no longer fits"):
        streamed([grown], ".las")


def with_chunk_size_0(compressor):
    return lambda own: struct.pack("<H", compressor) + own[2:12] + bytes(4) + own[16:]


def without_table(body):
    return body[8 : body.rindex(bytes(4) + b"\1\0\0\0")]


@pytest.mark.parametrize(
    "data",
    [
        laz(0, settings=with_chunk_size_0(1), change=without_table),
        laz(6, (15, 25), with_chunk_size_0(3)),
        laz(1, (15, 25)),
        laz(6, change=lambda body: b"\xff" * 8 + body[8:] + body[:8]),
    ],
    ids=["unchunked", "chunk size 0", "variable chunks", "from a pipe"],
)
def test_every_kind_of_laz(read, capfd, data):
    cloud = read(".laz", data)
    assert np.array_equal(cloud.xyz, INTS * 0.01) and not cloud.left_out
    assert np.array_equal(laspy.read(BytesIO(io.to_bytes(cloud, ".laz"))).xyz, cloud.xyz)
    assert not capfd.readouterr().err


def test_copc_is_read_and_never_claimed(read, tmp_path):
    index = record(b"copc", 1000, bytes(32), "Q")
    data = laz(6, (15, 25), records=[record(b"copc", 1, bytes(160)), VENDOR], extended=[index])
    cloud = read(".laz", data)
    assert io.to_bytes(cloud, ".las") == las(4, 6, records=[VENDOR])
    with pytest.raises(OutputError, match="not COPC"):
        io.write(tmp_path / "a.copc.laz", cloud)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (las(count=3), "declares 3 points, but it holds 40"),
        (las(count=0), "declares 0 points, but it holds 40"),
        (las(count=3)[:-5], "declares 3 points, but it holds 39"),
        (las(4, count=39, extended=[WAVEFORMS]), "declares 39 points, but it holds 40"),
        (laz(1, count=30), "does not hold the 30 points"),
        (laz(6, count=39), "does not hold the 39 points"),
        (laz(6, count=41), "does not hold the 41 points"),
        (laz(1, (15, 25), count=15), "does not hold the 15 points"),
        (laz(0, settings=with_chunk_size_0(1), change=without_table, count=9), "hold the 9 points"),
        (laz(6, change=lambda body: struct.pack("<q", 469) + without_table(body)), "unfinished"),
        (las() + las(), "joined end to end"),
        (laz() + laz(), "joined end to end"),
        (laz(6, change=lambda body: body[:42] + b"\xff" * 4 + body[46:]), "truncated"),
        (laz(settings=lambda own: own[:34] + b"\x08" + own[35:]), "LASzip record disagree"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_header_that_disagrees_with_the_points(read, data, message):
    with pytest.raises(InputError, match=message):
        read(".laz", data)


def test_bytes_after_compressed_points_are_counted(read):
    assert read(".laz", laz(gap=bytes(500))).left_out == {"bytes after the last point": 500}


def test_a_panic_is_one_line(read, monkeypatch):
    def panic(*_):
        raise type("PanicException", (BaseException,), {})("out of\nbounds")

    monkeypatch.setattr(lazrs, "LasZipDecompressor", panic)
    with pytest.raises(InputError, match=r"damaged \(out of bounds\)$"):
        read(".laz", laz())


def keys(*pairs, padding=0):
    entries = [1, 1, 0, len(pairs) + padding] + [n for k, v in pairs for n in (k, 0, 1, v)]
    return np.array(entries + [0] * 4 * padding, "<u2").tobytes()


FEET = 'UNIT["foot",0.3048]'
GLOBE = 'GEOGCS["a [b]",DATUM["c",SPHEROID["d",6378137,298]],UNIT["degree",0.0174532925199433]]'
AXES = 'CS[Cartesian,2],AXIS["x",east,LENGTHUNIT["foot",0.3048]]'


@pytest.mark.parametrize(
    ("number", "data", "across", "up"),
    [
        (34735, keys((1024, 1), (3072, 32633)), 1, 1),
        (34735, keys((3072, 2992), (3076, 9002)), 0.3048, 0.3048),
        (34735, keys((3076, 9003), (4099, 9001)), 1200 / 3937, 1),
        (34735, keys((1024, 2), (2048, 4326)), 111_700, 1),
        (34735, keys((3076, 32767)), None, None),
        (2112, f'PROJCS["p",{GLOBE},{FEET}]'.encode(), 0.3048, 0.3048),
        (2112, f'COMPD_CS["c",{GLOBE},VERT_CS["v",{FEET}]]'.encode(), 111_700, 0.3048),
        (2112, f'PROJCRS["p",CONVERSION["c",LENGTHUNIT["m",1]],{AXES}]'.encode(), 0.3048, 0.3048),
        (2112, b"", None, None),
    ],
    ids=range(9),
)
def test_units(read, number, data, across, up):
    cloud = read(".las", las(records=[record(b"LASF_Projection", number, data)]))
    assert cloud.metres == (across and (across, across, up))


def test_a_coordinate_system_left_behind_is_mentioned(read, streamed):
    cloud = read(".las", las(records=[record(b"LASF_Projection", 34735, keys((3072, 32633)))]))
    assert streamed([cloud], ".csv")[1] == ["the coordinate system is not kept in .csv"]


def test_metadata_of_format_1(read):
    directory = keys((3072, 2992), padding=1)  # its reader counted the padding as a key
    metadata = {
        "las": struct.pack("<BBHHH6d", 2, 1, 1, 7, 0, 0.01, 0.01, 0.01, 1, 2, 3),
        "las.crs": struct.pack("<HI", 34735, len(directory)) + directory,
        "las.extra": b'{"height":["i2","m",0.5,0.0,-99]}',
    }
    source = read(".las", las())
    values = {**source.properties, "height": np.arange(40) / 2}
    cloud = replace(source, properties=values, metadata=metadata)
    data = io.to_bytes(cloud, ".las")
    back = laspy.read(BytesIO(data))
    assert (back.header.file_source_id, back.header.offsets.tolist()) == (7, [1, 2, 3])
    assert np.allclose(back.xyz, cloud.xyz) and back.points.array["height"].tolist() == [*range(40)]
    assert keys((3072, 2992)) + bytes(8) in data
    assert io.no_data(cloud) == {"height": -49.5}


def test_damaged_metadata_gives_a_file_or_an_output_error(read):
    cloud, rng = read(".las", ODD_FILES["arrays"]), np.random.default_rng(0)
    refused = 0
    for _ in range(100):
        data = bytearray(cloud.metadata["las.file"])
        data[rng.choice([rng.integers(94, 107), rng.integers(len(data))])] = rng.integers(256)
        try:
            io.to_bytes(replace(cloud, metadata={"las.file": bytes(data)}), ".las")
        except OutputError:
            refused += 1
    assert 0 < refused < 100
