import struct

import numpy as np
import pytest
from plyfile import PlyData

from pcenhance.codecs.tmc13 import exchange
from pcenhance.errors import InputError, Tmc13Error

OUTPUT = (
    b"ply\nformat binary_little_endian 1.0\nelement vertex 1\n"
    b"property float64 x\nproperty float64 y\nproperty float64 z\n"
    b"property uchar green\nproperty uchar blue\nproperty uchar red\n"
    b"element face 0\nproperty list uint8 int32 vertex_index\nend_header\n"
) + struct.pack("<3d3B", 1, 2, 3, 20, 30, 10)


def test_input_is_valid_ply(tmp_path):
    path = tmp_path / "input.ply"
    xyz, rgb = np.array([[1, 2, 2**21 - 1], [4, 5, 6]]), np.array([[7, 8, 9], [0, 1, 255]])
    exchange.write_input(path, exchange.Points(xyz, rgb))
    assert PlyData.read(path)["vertex"].data.tolist() == list(map(tuple, np.hstack([xyz, rgb])))
    assert exchange.check_input(path, colour=True) == 2


def test_output_colours_are_put_in_rgb_order():
    cloud = exchange.parse_output(OUTPUT)
    assert (cloud.xyz.tolist(), cloud.rgb.tolist()) == ([[1, 2, 3]], [[10, 20, 30]])


def test_output_may_have_reflectance_and_its_axes_in_any_order():
    data = OUTPUT.replace(b"element face", b"property uint16 refc\nelement face") + b"\1\2"
    data = data.replace(b"x\nproperty float64 y", b"z\nproperty float64 x", 1)
    cloud = exchange.parse_output(data.replace(b"z\nproperty uchar", b"y\nproperty uchar"))
    assert cloud.xyz.tolist() == [[2, 3, 1]]
    assert cloud.properties["reflectance"].tolist() == [513]


@pytest.mark.parametrize(
    "data",
    [
        b"",
        OUTPUT[:-1],
        OUTPUT + b"x",
        OUTPUT.replace(b"64", b"32"),
        OUTPUT.replace(b"little", b"big"),
    ],
    ids=["empty", "cut", "long", "float32", "big-endian"],
)
def test_other_output_is_refused(data):
    with pytest.raises(Tmc13Error):
        exchange.parse_output(data)


@pytest.mark.parametrize(
    ("old", "new"), [(b"float64", b"int32"), (b"little", b"big"), (b"uchar", b"float")]
)
def test_input_that_tmc3_would_misread_is_refused(tmp_path, old, new):
    path = tmp_path / "input.ply"
    path.write_bytes(OUTPUT.replace(old, new))
    with pytest.raises(InputError, match="tmc3 needs"):
        exchange.check_input(path, colour=True)
