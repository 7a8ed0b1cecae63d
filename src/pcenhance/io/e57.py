"""ASTM E57, through libE57Format as pye57 binds it.

pye57's own reader takes a scan whole, and knows few fields: it would cut 16-bit colour to 8 bits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pcenhance.cloud import Lattice, PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns, scans
from pcenhance.io.columns import NORMAL, Columns, Types
from pcenhance.roles import RGB, XYZ

try:
    from pye57 import libe57
except ImportError as error:
    raise InputError("E57 needs the extra e57: pip install pye57") from error

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_STATES = {_CARTESIAN: "cartesianInvalidState", _SPHERICAL: "sphericalInvalidState"}
_NAMES = {
    **dict(zip(("colorRed", "colorGreen", "colorBlue"), RGB, strict=True)),
    **dict(zip(("nor:normalX", "nor:normalY", "nor:normalZ"), NORMAL, strict=True)),
    "rowIndex": "row",
    "columnIndex": "column",
    "returnIndex": "return_index",
    "returnCount": "return_count",
    "timeStamp": "timestamp",
}
_INTEGERS = ("u1", "i1", "u2", "i2", "u4", "i4", "i8")


@dataclass(frozen=True)
class _Field:
    """A number that each point has, whose value is `stored * scale + offset`."""

    dtype: np.dtype
    is_integer: bool
    """As stored."""
    scale: float = 1.0
    offset: float = 0.0

    def values(self, stored: np.ndarray) -> np.ndarray:
        if (self.scale, self.offset) != (1, 0):
            return stored * self.scale + self.offset
        return stored.astype(self.dtype)


@dataclass(frozen=True)
class _Scan:
    points: Any
    count: int
    fields: dict[str, _Field]
    """By the file's names."""
    axes: tuple[str, str, str]
    pose: np.ndarray
    others: int
    """How many of its fields are not numbers."""

    @property
    def is_as_stored(self) -> bool:
        return self.axes == _CARTESIAN and np.array_equal(self.pose, scans.NO_POSE)

    @property
    def lattice(self) -> Lattice | None:
        x, y, z = (self.fields[name] for name in self.axes)
        if not (self.is_as_stored and x.is_integer and y.is_integer and z.is_integer):
            return None
        return Lattice((x.scale, y.scale, z.scale), (x.offset, y.offset, z.offset))

    @property
    def names(self) -> dict[str, str]:
        """The column that each field becomes. The state goes into the position."""
        others = [name for name in self.fields if name not in (*self.axes, _STATES[self.axes])]
        return dict(zip(self.axes, XYZ, strict=True)) | {n: _NAMES.get(n, n) for n in others}


def read_parts(path: Path, rows: int) -> Iterator[PointCloud]:
    """Read every scan, with its pose applied and its index. An invalid point is a gap."""
    try:
        file = libe57.ImageFile(str(path), "r")
        try:
            yield from _read(file, rows)
        finally:
            file.close()
    except (libe57.E57Exception, KeyError, IndexError, TypeError, AttributeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"it is truncated, damaged or not E57 ({cause})") from error


def _read(file: Any, rows: int) -> Iterator[PointCloud]:
    root = file.root()
    found = [_scan(root["data3D"][index]) for index in range(root["data3D"].childCount())]
    filled = [scan for scan in found if scan.count]
    count, types = sum(scan.count for scan in found), _types(filled)
    columns.check_claim(count, len(types), 0, 0)
    types[scans.INDEX] = np.min_scalar_type(len(found) - 1)
    lattices = {scan.lattice for scan in filled}
    metadata = scans.metadata([scan.pose for scan in found])
    if root.isDefined("coordinateMetadata") and (crs := root["coordinateMetadata"].value()):
        metadata["e57.crs"] = crs.encode()
    images = root["images2D"].childCount() if root.isDefined("images2D") else 0
    blocks = (
        scans.completed(block | {scans.INDEX: np.full(columns.length(block), index)}, types)
        for index, scan in enumerate(found)
        for block in _blocks(file, scan)
    )
    return columns.to_parts(
        (
            {name: block[name].astype(t, copy=False) for name, t in types.items()}
            for block in blocks
        ),
        count,
        rows,
        metadata=metadata,
        left_out={"images": images, "other fields": sum(scan.others for scan in found)},
        lattice=lattices.pop() if len(lattices) == 1 else None,
        measured=True,
        metres=(1.0, 1.0, 1.0),
    )


def _scan(node: Any) -> _Scan:
    points = node["points"]
    prototype = libe57.StructureNode(points.prototype())
    children = [prototype[index] for index in range(prototype.childCount())]
    fields = {child.elementName(): field for child in children if (field := _field(child))}
    axes = next((each for each in _STATES if set(each) <= set(fields)), None)
    if axes is None:
        raise InputError("a scan has neither Cartesian nor spherical coordinates")
    pose = _pose(node["pose"]) if node.isDefined("pose") else scans.NO_POSE
    return _Scan(points, points.childCount(), fields, axes, pose, len(children) - len(fields))


def _field(node: Any) -> _Field | None:
    if isinstance(node, libe57.FloatNode):
        is_single = node.precision() == libe57.FloatPrecision.E57_SINGLE
        return _Field(np.dtype("f4" if is_single else "f8"), False)
    if isinstance(node, libe57.ScaledIntegerNode):
        return _Field(np.dtype("f8"), True, node.scale(), node.offset())
    if isinstance(node, libe57.IntegerNode):
        low, high = node.minimum(), node.maximum()
        fitting = (t for t in _INTEGERS if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
        return _Field(np.dtype(next(fitting)), True)
    return None


def _pose(node: Any) -> np.ndarray:
    def numbers(name: str, parts: str, otherwise: list[float]) -> list[float]:
        return [node[name][part].value() for part in parts] if node.isDefined(name) else otherwise

    w, x, y, z = numbers("rotation", "wxyz", [1, 0, 0, 0])
    twice = 2 / ((w * w + x * x + y * y + z * z) or 1)  # some writers leave it all zeros
    cross = [
        [-y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, -x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, -x * x - y * y],
    ]
    rotation = np.eye(3) + twice * np.array(cross)
    return np.column_stack([rotation, numbers("translation", "xyz", [0, 0, 0])])


def _types(found: list[_Scan]) -> Types:
    """Those that hold every scan's values."""
    types: Types = dict.fromkeys(XYZ, np.dtype(np.float32))
    for scan in found:
        for field, name in scan.names.items():
            own = scan.fields[field].dtype
            if name in XYZ and (scan.lattice or not scan.is_as_stored):
                own = np.dtype(np.float64)
            types[name] = np.result_type(own, types.get(name, own))
    return types


def _blocks(file: Any, scan: _Scan) -> Iterator[Columns]:
    if not scan.count:
        return
    size = min(scan.count, columns.BLOCK_ROWS)
    # The binding knows a 64-bit integer only by the code "q".
    stored = {name: np.empty(size, "q" if f.is_integer else "d") for name, f in scan.fields.items()}
    buffers = libe57.VectorSourceDestBuffer()
    for name, room in stored.items():
        buffers.append(libe57.SourceDestBuffer(file, name, room, size, True, False))
    reader = scan.points.reader(buffers)
    try:
        while count := reader.read():
            values = {name: f.values(stored[name][:count]) for name, f in scan.fields.items()}
            block = {name: values[field] for field, name in scan.names.items()}
            if scan.axes == _SPHERICAL:
                reach, azimuth, elevation = (block[axis].astype(np.float64) for axis in XYZ)
                flat = reach * np.cos(elevation)
                block["x"], block["y"] = flat * np.cos(azimuth), flat * np.sin(azimuth)
                block["z"] = reach * np.sin(elevation)
            yield scans.posed(block, scan.pose, values.get(_STATES[scan.axes], np.zeros(1)) != 0)
    finally:
        reader.close()
