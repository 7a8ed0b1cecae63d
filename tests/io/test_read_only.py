"""NumPy archives, OBJ and OFF."""

import zipfile

import numpy as np
import pytest

from pcenhance import io
from pcenhance.errors import InputError


def test_npz(tmp_path):
    xyz = np.array([[1, 2, 3]], ">u2")
    np.savez(tmp_path / "a.npz", xyz=xyz, rgb=xyz * 2, uv=[[0.5, 0.25]], note=np.array([{}]))
    cloud = io.read(tmp_path / "a.npz")
    assert (cloud.xyz.dtype, cloud.xyz.tolist()) == (np.uint16, [[1, 2, 3]])
    assert cloud.rgb.tolist() == [[2, 4, 6]]
    assert {k: v[0] for k, v in cloud.properties.items()} == {"uv_0": 0.5, "uv_1": 0.25}
    assert cloud.left_out == {"other arrays": 1}


@pytest.mark.parametrize(
    ("descr", "count", "message"), [("<f4", 400_000_000, "too short"), ("|O", 1, "numbers")]
)
def test_npz_header_is_checked_before_loading(tmp_path, descr, count, message):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("xyz.npy", "w") as file:
        header = {"descr": descr, "fortran_order": False, "shape": (count, 3)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=message):
        io.read(tmp_path / "a.npz")


def test_obj_keeps_normals_only_if_they_belong_to_the_vertices(read):
    text = "# c\nv 1 2 3 0.5 0 1\nvn 0 0 1\nv 4 5 6 0 0 0 # c\nvn 0 1 0\n"
    cloud = read(".obj", text + "f 1//1 2//2 1//1\n")
    assert cloud.xyz.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert cloud.rgb.tolist() == [[0.5, 0, 1], [0, 0, 0]]
    assert (cloud.properties["nz"].tolist(), cloud.left_out) == ([1, 0], {"faces": 1})
    cloud = read(".obj", text + "f 1//2 2//1 1//2\n")
    assert (cloud.properties, cloud.left_out) == ({}, {"faces": 1, "normals": 2})


def test_off(read):
    cloud = read(".off", "CNOFF\n# c\n1 1 0\n1 2 3 0 0 -1 7 8 9 255\n3 0 0 0\n")
    assert (cloud.xyz.tolist(), cloud.rgb.tolist()) == ([[1, 2, 3]], [[7, 8, 9]])
    assert (cloud.properties["nz"][0], cloud.properties["alpha"][0]) == (-1, 255)
    assert cloud.left_out == {"faces": 1}
    assert read(".off", "OFF1 0 0\n1 2 3\n").xyz.tolist() == [[1, 2, 3]]
    with pytest.raises(InputError, match="truncated"):
        read(".off", "OFF\n2 0 0\n1 2 3\n")
