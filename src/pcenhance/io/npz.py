"""NumPy archives: `xyz`, `rgb` if coloured, and any other per-point arrays."""

import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns
from pcenhance.limits import check_size
from pcenhance.roles import RGB, XYZ

_DEFLATE_RATIO = 1032  # the most that one deflated byte can stand for


def read_parts(path: Path, rows: int) -> Iterator[PointCloud]:
    """Read the arrays that have a row for each point, and count the others."""
    try:
        with ZipFile(path) as archive:
            table, others = _read(archive, path.stat().st_size)
    except (BadZipFile, EOFError, RuntimeError, ValueError, zlib.error) as error:
        raise InputError(f"it is truncated or not a NumPy archive ({error})") from error
    return columns.to_parts([table], len(table["x"]), rows, left_out={"other arrays": others})


def _read(archive: ZipFile, file_size: int) -> tuple[columns.Columns, int]:
    members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
    if "xyz" not in members:
        raise InputError(f"it has no array named xyz, only {list(members)}")
    layouts = {name: _layout(archive, member) for name, member in members.items()}
    count = (*layouts["xyz"][0], 0)[0]
    kept = {
        name: shape
        for name, (shape, dtype) in layouts.items()
        if shape[:1] == (count,) and dtype.kind in "biuf"
    }
    for name in ("xyz", "rgb"):
        if name in layouts and kept.get(name) != (count, 3):
            shape, dtype = layouts[name]
            raise InputError(f"{name} must be ({count}, 3) numbers, not {shape} of {dtype}")
    check_size(count)
    table: columns.Columns = {}
    for name, shape in kept.items():
        width = math.prod(shape[1:])
        held = min(members[name].file_size, file_size * _DEFLATE_RATIO)
        needed = count * width * layouts[name][1].itemsize
        columns.check_claim(count, len(table) + width, needed, held)
        with archive.open(members[name]) as file:
            values = npy.read_array(file, allow_pickle=False).reshape(count, width)
        values = values.astype(np.uint8) if values.dtype == bool else values
        names = {"xyz": XYZ, "rgb": RGB}.get(name)
        columns.add(table, names or columns.numbered(name, width), values.T)
    return table, len(members) - len(kept)


def _layout(archive: ZipFile, member: ZipInfo) -> tuple[tuple[int, ...], np.dtype]:
    with archive.open(member) as file:
        first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    return shape, dtype
