import struct

import numpy as np
import plyfile
import pytest

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError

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
