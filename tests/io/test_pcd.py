import struct
from dataclasses import replace

import lzf
import numpy as np
import pypcd4
import pytest

from pcenhance import io
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError

HEADER = """# .PCD v0.7
VERSION 0.7
FIELDS x y z _ rgba hist
SIZE 4 4 4 1 4 2
TYPE F F F U U I
COUNT 1 1 1 4 1 2
WIDTH {0}
HEIGHT 1
VIEWPOINT 1 2 3 1 0 0 0
POINTS {0}
DATA {1}
"""
PLANES = struct.pack("<6f2I4h", 1, 4, 2, 5, 3, 6, 0x04010203, 0, 7, -8, 9, 10)
PACKED = lzf.compress(PLANES, 100)
BODIES = {
    "ascii": f"1 2 3 {0x04010203} 7 -8\n4 5 6 0 9 10\n".encode(),
    "binary": struct.pack("<3f4xI2h3f4xI2h", 1, 2, 3, 0x04010203, 7, -8, 4, 5, 6, 0, 9, 10),
    "binary_compressed": struct.pack("<II", len(PACKED), len(PLANES)) + PACKED,
}


@pytest.mark.parametrize("encoding", BODIES)
def test_encodings(read, written, encoding):
    cloud = read(".pcd", HEADER.format(2, encoding).encode() + BODIES[encoding])
    assert cloud.xyz.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert cloud.rgb.tolist() == [[1, 2, 3], [0, 0, 0]]
    values = {name: column.tolist() for name, column in cloud.properties.items()}
    assert values == {"hist_0": [7, 9], "hist_1": [-8, 10], "alpha": [4, 0]}
    back = pypcd4.PointCloud.from_path(written(".pcd", cloud))
    assert back.pc_data["rgba"].tolist() == [0x04010203, 0]
    assert back.metadata.viewpoint == (1, 2, 3, 1, 0, 0, 0)


@pytest.mark.parametrize("encoding", BODIES)
def test_header_that_claims_too_much(read, encoding):
    with pytest.raises(InputError, match="too short"):
        read(".pcd", HEADER.format(400_000_000, encoding).encode() + BODIES[encoding])


@pytest.mark.parametrize("cell", ["4.2108e+06", "8421600"])
def test_old_header_with_float_colour(read, cell):
    head = "FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 1\nHEIGHT 1\nDATA ascii\n"
    cloud = read(".pcd", f"{head}1 2 3 {cell}\n")
    assert cloud.rgb.tolist() == [[128, 128, 224]] and "pcd.viewpoint" not in cloud.metadata


def test_deep_colour_and_long_integers_survive(written):
    cloud = PointCloud([[1, 2, 3]], np.array([[1, 2, 60001]], "u2"), {"t": [2**60 + 1]})
    back = io.read(written(".pcd", cloud, ascii=True))
    assert back.rgb.tolist() == [[1, 2, 60001]]
    assert back.properties["t"].tolist() == [2**60 + 1]


def test_damaged_viewpoint(cloud, written):
    with pytest.raises(OutputError, match="viewpoint is damaged"):
        written(".pcd", replace(cloud, metadata={"pcd.viewpoint": b"?"}))


def pcd(fields, body, width, height=1, encoding="binary"):
    """`fields` has each one's name, size, type and count."""
    lines = zip(("FIELDS", "SIZE", "TYPE", "COUNT"), *map(str.split, fields), strict=True)
    return (
        "VERSION 0.7\n"
        + "".join(" ".join(line) + "\n" for line in lines)
        + f"WIDTH {width}\nHEIGHT {height}\nVIEWPOINT 0 0 0 1 0 0 0\n"
        + f"POINTS {width * height}\nDATA {encoding}\n"
    ).encode() + body


XYZ = ["x 4 F 1", "y 4 F 1", "z 4 F 1"]
FLOATS = np.arange(1.5, 19, dtype="<f4").tobytes()
SAME = {
    "organised": pcd(XYZ, FLOATS[:12] + b"\1\0\xc0\xff" * 3 + FLOATS[24:], 3, 2),
    "as text": pcd(XYZ, b"1.5 2.25 3\nnan nan nan\n", 1, 2, "ascii"),
    "opaque": pcd([*XYZ, "rgb 4 F 1"], (FLOATS[:12] + b"<Z\xc8\xff") * 2, 2),
    "varied alpha": pcd([*XYZ, "rgb 4 F 1"], FLOATS[:12] + b"<Z\x88\xff" + FLOATS[:16], 2),
    "padding": pcd([*XYZ, "_ 1 U 4", "h 4 F 2", "_ 1 U 0"], FLOATS[:12] + bytes(4) + FLOATS[:8], 1),
    "doubles": pcd(["t 8 F 1", "x 8 F 1", "y 8 F 1", "z 8 F 1"], FLOATS[:64], 2),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_header_and_rows_come_back(read, name):
    assert io.to_bytes(read(".pcd", SAME[name]), ".pcd", ascii=name == "as text") == SAME[name]


def test_a_top_byte_is_alpha_only_if_it_varies(read):
    assert not read(".pcd", SAME["opaque"]).properties
    assert read(".pcd", SAME["varied alpha"]).properties["alpha"].tolist() == [255, 64]


def test_compressed_data_that_was_left_plain(read):
    planes = np.random.default_rng(0).random((3, 8), "f4")
    data = pcd(XYZ, struct.pack("<II", 96, 96) + planes.tobytes(), 8, 1, "binary_compressed")
    assert np.array_equal(read(".pcd", data).xyz, planes.T)


def test_more_rows_than_declared(read):
    with pytest.raises(InputError, match="48 bytes more than the 2 points"):
        read(".pcd", pcd(XYZ, FLOATS, 2))
    assert "padding" in read(".pcd", pcd(XYZ, FLOATS + bytes(3000), 6)).notes[0]


def test_text_keeps_the_digits_that_float32_would_lose(read):
    cloud = read(".pcd", pcd(XYZ, b"512345.67 5412345.21 301.25\n", 1, 1, "ascii"))
    for each in (cloud, read(".pcd", io.to_bytes(cloud, ".pcd"))):
        assert each.xyz.tolist() == [[512345.67, 5412345.21, 301.25]]
