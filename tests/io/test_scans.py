"""E57 and PTX."""

import sys

import numpy as np
import pytest

from pcenhance import io
from pcenhance.cloud import Lattice
from pcenhance.errors import InputError

AXES = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
STILL = f"2\n2\n{AXES}1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
TURNED = f"1\n2\n{AXES}0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 30 1\n"
ROWS = "1 2 3 0.25 7 8 9\n0 0 0 0.5\n0.000 0 0 0.5 0 0 0\n4 5 6 0.75 1 2 3\n"


def test_ptx_scans_are_registered_and_keep_their_empty_rows(read):
    cloud = read(".ptx", STILL + ROWS + TURNED + "1 2 3 0.125\n0 0 0 0.5\n")
    assert cloud.xyz.tolist() == [[1, 2, 3], [4, 5, 6], [8, 21, 33]]
    assert cloud.rgb.tolist() == [[7, 8, 9], [1, 2, 3], [0, 0, 0]]
    values = {name: column.tolist() for name, column in cloud.properties.items()}
    assert values == {"intensity": [0.25, 0.75, 0.125], "scan_index": [0, 0, 1]}
    assert (cloud.width, cloud.gaps.rows.tolist(), cloud.measured) == (2, [1, 2, 5], True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STILL + ROWS[:17], "truncated: it declares 4 points in a scan and holds 1"),
        (STILL + ROWS * 4, "line 15 does not belong"),
        (STILL + ROWS.replace("7 8 9", "7 8"), "line 11 has 6 values"),
        (ROWS, "not PTX"),
    ],
)
def test_ptx_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(".ptx", text)


@pytest.fixture
def e57(tmp_path):
    """Write scans, each a dictionary of fields. A field's values may come with a scale."""
    pye57 = pytest.importorskip("pye57")
    lib = pye57.libe57

    def node(file, values, scale):
        if values.dtype.kind == "f":
            return lib.FloatNode(file, 0.0)
        low, high = int(values.min()), int(values.max())
        if scale:
            return lib.ScaledIntegerNode(file, low, low, high, scale, 0.0)
        return lib.IntegerNode(file, low, low, high)

    def pose(file, numbers):
        made = lib.StructureNode(file)
        for name, parts in (("rotation", "wxyz"), ("translation", "xyz")):
            made.set(name, inner := lib.StructureNode(file))
            for part in parts:
                inner.set(part, lib.FloatNode(file, float(numbers.pop(0))))
        return made

    def write(*scans):
        with pye57.E57(str(tmp_path / "a.e57"), "w") as made:
            file = made.image_file
            for fields in scans:
                scan, prototype = lib.StructureNode(file), lib.StructureNode(file)
                if "pose" in fields:
                    scan.set("pose", pose(file, fields.pop("pose")))
                arrays, buffers = [], lib.VectorSourceDestBuffer()
                for name, given in fields.items():
                    values, scale = given if isinstance(given, tuple) else (given, 0)
                    prototype.set(name, node(file, np.array(values), scale))
                    arrays.append(np.array(values, "d"))
                    buffers.append(lib.SourceDestBuffer(file, name, arrays[-1], len(values), True))
                points = lib.CompressedVectorNode(file, prototype, lib.VectorNode(file, True))
                scan.set("points", points)
                made.data3d.append(scan)
                writer = points.writer(buffers)
                writer.write(len(arrays[0]))
                writer.close()
        return tmp_path / "a.e57"

    return write


def test_e57_scans_of_different_kinds(e57):
    path = e57(
        {"cartesianX": [1.0, 9], "cartesianY": [2.0, 9], "cartesianZ": [3.0, 9]}
        | {"colorRed": [60000, 0], "colorGreen": [1, 0], "colorBlue": [2, 0]}
        | {"cartesianInvalidState": [0, 2], "pose": [0.5**0.5, 0, 0, 0.5**0.5, 10, 20, 30]},
        {
            "sphericalRange": [2.0],
            "sphericalAzimuth": [np.pi / 2],
            "sphericalElevation": [np.pi / 6],
        }
        | {"timeStamp": [1e9 + 0.5], "rowIndex": [2**40]},
    )
    cloud = io.read(path)
    np.testing.assert_allclose(cloud.xyz, [[8, 21, 33], [0, 3**0.5, 1]], atol=1e-12)
    assert cloud.rgb.tolist() == [[60000, 1, 2], [0, 0, 0]] and cloud.gaps.rows.tolist() == [1]
    values = {name: column.tolist() for name, column in cloud.properties.items()}
    assert values == {"timestamp": [0, 1e9 + 0.5], "row": [0, 2**40], "scan_index": [0, 1]}
    assert np.frombuffer(cloud.metadata["scan.poses"])[[3, 7, 11]].tolist() == [10, 20, 30]


def test_e57_integers_keep_their_lattice_and_come_in_parts(e57, monkeypatch):
    ints = np.random.default_rng(0).integers(-9999, 9999, (50, 3))
    path = e57({f"cartesian{axis}": (own, 0.001) for axis, own in zip("XYZ", ints.T, strict=True)})
    monkeypatch.setattr("pcenhance.io.columns.BLOCK_ROWS", 16)
    parts = list(io.read_parts(path, 20))
    assert parts[0].lattice == Lattice((0.001,) * 3, (0,) * 3)
    assert np.array_equal(np.concatenate([part.xyz for part in parts]), ints * 0.001)
    assert len(next(io.read_parts(path, 20))) == 20  # and the rest is abandoned


def test_damaged_e57(e57, read):
    data = e57({f"cartesian{axis}": [1.0] * 500 for axis in "XYZ"}).read_bytes()
    for damaged in (b"ply", data[:-1024], data[:2000] + b"?" + data[2001:]):
        with pytest.raises(InputError, match=r"damaged or not E57 [^\n]+$"):
            read(".e57", damaged)


def test_e57_without_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    monkeypatch.delitem(sys.modules, "pcenhance.io.e57", raising=False)
    with pytest.raises(InputError, match="the extra e57"):
        read(".e57", "ASTM-E57")
