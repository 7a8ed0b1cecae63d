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
