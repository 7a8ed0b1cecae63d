import struct
from dataclasses import replace

import numpy as np
import plyfile
import pytest

from pcenhance import io
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError

XYZ = "property float x\nproperty float y\nproperty float z\n"
FACES = "element face 2\nproperty list uchar int vertex_indices\n"


def header(form, elements):
    return f"ply\nformat {form} 1.0\ncomment é\n{elements}end_header\n".encode()


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("corners", [3, 4])
@pytest.mark.parametrize(("order", "form"), [("<", "little"), (">", "big")])
def test_binary_with_faces_first(read, newline, corners, order, form):
    colour = "".join(f"property ushort diffuse_{name}\n" for name in ("red", "green", "blue"))
    head = header(f"binary_{form}_endian", f"{FACES}element vertex 2\n{XYZ}{colour}")
    faces = struct.pack(f"{order}B3iB{corners}i", 3, 0, 0, 0, corners, *[1] * corners)
    points = struct.pack(f"{order}3f3H3f3H", 1, 2, 3, 4, 5, 600, np.nan, 0, 0, 0, 0, 0)
    cloud = read(".ply", head.replace(b"\n", newline) + faces + points)
    assert (cloud.xyz.dtype, cloud.xyz.tolist()) == (np.float32, [[1, 2, 3]])
    assert (cloud.rgb.dtype, cloud.rgb.tolist()) == (np.uint16, [[4, 5, 600]])
    assert cloud.left_out == {"faces": 2}
    assert cloud.gaps.rows.tolist() == [1]


@pytest.mark.parametrize(
    ("form", "body"),
    [
        ("ascii", b"1 2 3 2 7 7 9.0\n\n4 5 6 0 8"),
        ("binary_little_endian", struct.pack("<3f4B3f2B", 1, 2, 3, 2, 7, 7, 9, 4, 5, 6, 0, 8)),
    ],
)
def test_vertex_lists_are_counted(read, form, body):
    elements = f"element vertex 2\n{XYZ}property list uchar uchar views\nproperty uchar alpha\n"
    cloud = read(".ply", header(form, elements) + body)
    assert cloud.xyz.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert cloud.properties["alpha"].tolist() == [9, 8]
    assert cloud.left_out == {"views lists": 2}


@pytest.mark.parametrize(
    ("count", "body", "message"),
    [
        (0, "", "no points"),
        (1, "nan 0 0 0\n", "no points with a finite position"),
        (400_000_000, "1 2 3 4\n", "too short for the 400,000,000 points"),
        (500_000_001, "1 2 3 4\n", "limit of 500,000,000"),
        (1, "1 2 3 256\n", "line 10: '256' does not fit alpha"),
        (1, "1 two 3 4\n", "line 10: 'two' in column y"),
        (1, "1 2 3 4\n1 2 3 4\n", "line 11 is beyond"),
    ],
)
def test_refusals(read, count, body, message):
    head = header("ascii", f"element vertex {count}\n{XYZ}property uchar alpha\n")
    with pytest.raises(InputError, match=message):
        read(".ply", head + body.encode())


def test_truncated_faces(read):
    head = header("binary_little_endian", f"element vertex 1\n{XYZ}{FACES}")
    with pytest.raises(InputError, match="inside its face element"):
        read(".ply", head + struct.pack("<3fB3iBi", 1, 2, 3, 3, 0, 0, 0, 3, 0))


@pytest.mark.parametrize("ascii", [False, True])
def test_plyfile_reads_every_bit(written, ascii):
    odd = np.array([-0.0, 1e-45, 0.1], np.float32)
    cloud = PointCloud(np.eye(3, dtype=int), None, {"my f": odd, "h": odd.astype("f2")})
    vertex = plyfile.PlyData.read(written(".ply", cloud, ascii=ascii))["vertex"]
    assert (vertex["y"].dtype, vertex["y"].tolist()) == (np.int32, [0, 1, 0])
    assert vertex["my_f"].tobytes() == odd.tobytes()
    assert np.array_equal(vertex["h"], odd.astype("f2"))


ROWS = np.arange(1.5, 25, dtype="<f4").tobytes()


@pytest.mark.parametrize(
    ("count", "body", "message"),
    [
        (8, b"\xef\xbb\xbf" + ROWS, "a byte order mark between"),
        (8, b"\n" + ROWS[:-1] + b"\0", "an empty line between"),
        (8, b"\r\n" + ROWS, "an empty line between"),
        (3, ROWS, "60 bytes more than the 3 points"),
        (8, np.arange(24, dtype="<f8").tobytes(), "96 bytes more.*count or types"),
    ],
    ids=range(5),
)
def test_a_body_longer_than_its_header_says(read, count, body, message):
    with pytest.raises(InputError, match=message):
        read(".ply", header("binary_little_endian", f"element vertex {count}\n{XYZ}") + body)


def test_a_last_line_feed_is_mentioned(read):
    cloud = read(".ply", header("binary_little_endian", f"element vertex 8\n{XYZ}") + ROWS + b"\n")
    assert cloud.xyz.tobytes() == ROWS and "padding" in cloud.notes[0]


def test_packed_splats_are_named(read):
    elements = "element vertex 1\nproperty uint packed_position\n"
    with pytest.raises(InputError, match="compressed Gaussian splats"):
        read(".ply", header("binary_little_endian", elements) + bytes(4))


def test_lists_of_many_lengths_across_buffers(read, monkeypatch):
    monkeypatch.setattr("pcenhance.io.ply.reader._WALK_BYTES", 50)
    lengths = [2] * 9 + [0, 70, 3, 1] * 3
    body = b"".join(struct.pack(f"<B{n}x3f", n, at, 0, 0) for at, n in enumerate(lengths))
    elements = f"element vertex {len(lengths)}\nproperty list uchar uchar views\n{XYZ}"
    cloud = read(".ply", header("binary_little_endian", elements) + body)
    assert cloud.xyz[:, 0].tolist() == [*range(len(lengths))]


@pytest.mark.parametrize(
    ("cell", "dtype"),
    [("5412345.21", "f8"), ("8.50623741", "f8"), ("16777217", "f8"), ("1e39", "f8")]
    + [(form % np.float32(5412.34521), "f4") for form in ("%f", "%.9g", "%.17g", "%.2f", "%s")],
)
def test_text_keeps_the_digits_that_float32_would_lose(read, cell, dtype):
    cloud = read(".ply", header("ascii", f"element vertex 1\n{XYZ}") + f"1 {cell} 3\n".encode())
    assert (cloud.xyz.dtype, cloud.xyz[0, 1]) == (dtype, np.array(cell, dtype))
    assert bool(cloud.notes) == (dtype == "f8")


def test_comments_names_and_order_come_back(read):
    names = ["x", "y", "z", "normal_x", "normal_y", "normal_z", "r", "g", "b"]
    elements = "obj_info  two \nelement vertex 2\n" + "".join(
        f"property float {n}\n" for n in names
    )
    data = header("binary_little_endian", elements) + ROWS[:36] + b"\1\0\xc0\xff" * 9
    cloud = read(".ply", data)
    assert io.to_bytes(cloud, ".ply") == data
    assert all(key.startswith("exact.") for key in cloud.metadata)
    with pytest.raises(OutputError, match="comments are damaged"):
        io.to_bytes(replace(cloud, metadata={"exact.ply.comments": b"end_header"}), ".ply")


def test_a_plain_file_needs_no_metadata(cloud, written):
    assert io.read(written(".ply", cloud)).metadata == {}
