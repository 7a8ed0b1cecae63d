"""The two fixed PLY layouts that `tmc3` takes and gives, as single array copies."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcenhance.errors import Tmc13Error

_MAX_HEADER = 4096
_COUNT = re.compile(rb"^element vertex (\d+)\r?$", re.MULTILINE)
_PROPERTY = re.compile(rb"^property (\w+ \w+)\r?$", re.MULTILINE)
_END = re.compile(rb"end_header\r?\n")
_OUTPUT_XYZ = [b"float64 x", b"float64 y", b"float64 z"]
_OUTPUT_COLOUR = [b"uchar green", b"uchar blue", b"uchar red"]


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


def declared_count(path: Path) -> int | None:
    """The number of points in the header of any PLY file."""
    with path.open("rb") as file:
        match = _COUNT.search(file.read(_MAX_HEADER))
    return int(match[1]) if match else None


def parse_output(data: bytes) -> Points:
    """The float64 positions and the colours of a reconstruction, in coding order."""
    end = _END.search(data, 0, _MAX_HEADER)
    header = data[: end.end()] if end else b""
    count = _COUNT.search(header)
    properties = _PROPERTY.findall(header)
    coloured = properties == _OUTPUT_XYZ + _OUTPUT_COLOUR
    known = b"binary_little_endian" in header and (coloured or properties == _OUTPUT_XYZ)
    if not count or not known:
        raise Tmc13Error("tmc3 wrote a cloud in an unknown layout")
    row = np.dtype([("xyz", "<f8", 3), ("gbr", "u1", 3 * coloured)])
    if len(data) - len(header) != int(count[1]) * row.itemsize:
        raise Tmc13Error("tmc3 wrote an incomplete cloud; is the temporary folder full?")
    rows = np.frombuffer(data, row, offset=len(header))
    if not coloured:
        return Points(rows["xyz"])
    return Points(rows["xyz"], np.stack([rows["gbr"][:, index] for index in (2, 0, 1)], axis=1))
