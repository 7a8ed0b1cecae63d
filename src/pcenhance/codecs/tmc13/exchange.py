"""The PLY layouts that `tmc3` takes and gives, as single array copies."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.codecs.tmc13.parameters import REFLECTANCE
from pcenhance.errors import InputError, Tmc13Error

_MAX_HEADER = 4096
_COUNT = re.compile(rb"^element vertex (\d+)\r?$", re.MULTILINE)
_PROPERTY = re.compile(rb"^property (\w+ \w+)\r?$", re.MULTILINE)
_END = re.compile(rb"end_header\r?\n")
_INPUT_XYZ = re.compile(rb"property float(?:32|64)? [xyz]\s")
_INPUT_COLOUR = re.compile(rb"property (?:uchar|uint8) (?:red|green|blue)\s")
_OUTPUT_XYZ = [b"float64 x", b"float64 y", b"float64 z"]
_OUTPUT_COLOUR = [b"uchar green", b"uchar blue", b"uchar red"]
_OUTPUT_REFLECTANCE = [b"uint16 refc"]


class Points(NamedTuple):
    xyz: np.ndarray
    """(N, 3)."""
    rgb: np.ndarray | None = None
    """(N, 3) uint8."""


def write_input(path: Path, points: Points) -> None:
    """Write integer positions, which float32 holds exactly up to 2^24."""
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points.xyz)}"]
    header += [f"property float {axis}" for axis in "xyz"]
    rows = np.ascontiguousarray(points.xyz, "<f4")
    if points.rgb is not None:
        header += [f"property uchar {channel}" for channel in ("red", "green", "blue")]
        # As opaque blocks, each field moves in one step a row.
        fields = [rows.view("V12"), np.ascontiguousarray(points.rgb, np.uint8).view("V3")]
        rows = np.empty((len(rows), 1), "V12,V3")
        rows["f0"], rows["f1"] = fields
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        file.write(rows.view(np.uint8).data)


def check_input(path: Path, *, colour: bool = False) -> int:
    """The point count of a PLY file, refused if `tmc3` would crash on its types or misread them."""
    try:
        with path.open("rb") as file:
            header = _header(file.read(_MAX_HEADER))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    count = _COUNT.search(header)
    if not count or not int(count[1]):
        raise InputError(f"{path} is not a PLY file with points")
    if b"binary_big_endian" in header or len(_INPUT_XYZ.findall(header)) != 3:
        raise InputError(f"tmc3 needs little-endian float positions, which {path} lacks")
    if colour and len(_INPUT_COLOUR.findall(header)) != 3:
        raise InputError(f"tmc3 needs uchar red, green and blue, which {path} lacks")
    return int(count[1])


def parse_output(data: bytes) -> PointCloud:
    """A reconstruction in coding order, with float64 positions."""
    header = _header(data)
    count = _COUNT.search(header)
    properties = _PROPERTY.findall(header)
    axes, rest = properties[:3], properties[3:]
    coloured, reflective = rest[:3] == _OUTPUT_COLOUR, rest[-1:] == _OUTPUT_REFLECTANCE
    known = sorted(axes) == _OUTPUT_XYZ and len(rest) == 3 * coloured + reflective
    if not count or not known or b"binary_little_endian" not in header:
        raise Tmc13Error("tmc3 wrote a cloud in an unknown layout")
    row = np.dtype([("xyz", "<f8", 3), ("gbr", "u1", 3 * coloured), ("r", "<u2", (+reflective,))])
    if len(data) - len(header) != int(count[1]) * row.itemsize:
        raise Tmc13Error("tmc3 wrote an incomplete cloud; is the temporary folder full?")
    rows = np.frombuffer(data, row, offset=len(header))
    xyz = rows["xyz"]
    if axes != _OUTPUT_XYZ:  # they come in the order in which they were coded
        xyz = xyz[:, [axes.index(axis) for axis in _OUTPUT_XYZ]]
    rgb = np.stack([rows["gbr"][:, index] for index in (2, 0, 1)], axis=1) if coloured else None
    return PointCloud(xyz, rgb, {REFLECTANCE: rows["r"][:, 0].copy()} if reflective else {})


def _header(data: bytes) -> bytes:
    end = _END.search(data, 0, _MAX_HEADER)
    return data[: end.end()] if end else b""
