"""The point cloud that every part of the package passes around."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcenhance.errors import InputError
from pcenhance.limits import check_size

Rows = tuple[np.ndarray, np.ndarray | None, Mapping[str, np.ndarray]]
"""Positions, colours and properties."""


@dataclass(frozen=True)
class Lattice:
    """The positions `ints * scale + offset`, exact in float64 by that very expression."""

    scale: tuple[float, float, float]
    offset: tuple[float, float, float]

    def __post_init__(self) -> None:
        for name in ("scale", "offset"):
            values = tuple(float(value) for value in getattr(self, name))
            if len(values) != 3 or not all(map(math.isfinite, values)):
                raise InputError(f"the {name} must be three finite numbers, not {values}")
            object.__setattr__(self, name, values)
        if 0 in self.scale:
            raise InputError(f"the scale {self.scale} has a zero")

    def positions(self, ints: np.ndarray) -> np.ndarray:
        """The (N, 3) float64 positions of (N, 3) lattice coordinates."""
        xyz = ints * np.array(self.scale)
        xyz += self.offset
        return xyz

    def nearest(self, xyz: np.ndarray) -> np.ndarray:
        """The nearest lattice coordinates, as whole float64s so that none can overflow."""
        ints = xyz - np.array(self.offset)
        ints /= self.scale
        return np.rint(ints, out=ints)


@dataclass(frozen=True, eq=False)
class Gaps:
    """The rows of a file that have no finite position, such as a depth image's empty pixels."""

    rows: np.ndarray
    """(n,) ascending: their places among all the rows."""
    xyz: np.ndarray
    rgb: np.ndarray | None
    properties: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class PointCloud:
    """Points in their own frame, units and numeric types, a row each.

    Array-likes are accepted, and arrays in native byte order are not copied.
    """

    xyz: np.ndarray
    """(N, 3), integers or floats, all finite."""
    rgb: np.ndarray | None = None
    """(N, 3), in the source's type and range."""
    properties: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Every other per-point value, each (N,)."""
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    """What a file format needs to write the cloud as it was, such as a LAS header."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """What the source held besides points, such as `{"faces": 12}`."""
    lattice: Lattice | None = None
    """Set by whoever knows that every position lies on it. It is not checked against `xyz`."""
    measured: bool = False
    """Whether it is in a format for measurements, such as LAS, and so is lossless by default."""
    width: int = 0
    """If it is organised as an image, the rows in each line of that image, gaps included."""
    gaps: Gaps | None = None
    notes: tuple[str, ...] = ()
    """What its reader had to guess, in short phrases for the user."""
    metres: tuple[float, float, float] | None = None
    """Where the file tells, the most metres that a unit on each axis can be."""

    def __post_init__(self) -> None:
        xyz = _numbers("xyz", self.xyz)
        if xyz.ndim != 2 or xyz.shape[1] != 3:
            raise InputError(f"xyz must have the shape (N, 3), not {xyz.shape}")
        check_size(len(xyz), len(self.properties))
        if not all_finite(xyz):
            raise InputError("xyz holds NaN or infinity: remove those rows")
        object.__setattr__(self, "xyz", xyz)
        if self.rgb is not None:
            object.__setattr__(self, "rgb", _numbers("rgb", self.rgb, xyz.shape))
        properties = {}
        for name, values in self.properties.items():
            if not isinstance(name, str) or not name:
                raise InputError(f"a property's name must be text and not empty, not {name!r}")
            properties[name] = _numbers(f"property {name!r}", values, (len(xyz),))
        object.__setattr__(self, "properties", properties)
        if self.gaps is not None and self.gaps.rows.max(initial=-1) >= self.row_count:
            object.__setattr__(self, "gaps", None)  # the points around them have been replaced

    @classmethod
    def from_rows(
        cls,
        xyz: np.ndarray,
        rgb: np.ndarray | None,
        properties: Mapping[str, np.ndarray],
        **fields: Any,
    ) -> "PointCloud":
        """The cloud of a file's rows. Those with no finite position become its gaps."""
        if all_finite(xyz):
            return cls(xyz, rgb, properties, **fields)
        finite = np.isfinite(xyz[:, 0]) & np.isfinite(xyz[:, 1]) & np.isfinite(xyz[:, 2])
        empty = np.flatnonzero(~finite)
        gaps = Gaps(empty, *_taken(xyz, rgb, properties, empty))
        return cls(*_taken(xyz, rgb, properties, np.flatnonzero(finite)), gaps=gaps, **fields)

    @classmethod
    def joined(cls, parts: Sequence["PointCloud"]) -> "PointCloud":
        """Consecutive parts of one cloud as a whole, with the last one's metadata and notes."""
        last = parts[-1]
        if len(parts) == 1:
            return last
        positions, colours, properties = zip(*(part.rows() for part in parts), strict=True)
        left_out: Counter[str] = Counter()
        for part in parts:
            left_out.update(part.left_out)
        return cls.from_rows(
            np.concatenate(positions),
            None if last.rgb is None else np.concatenate(colours),
            {name: np.concatenate([each[name] for each in properties]) for name in last.properties},
            metadata=last.metadata,
            left_out=dict(left_out),
            lattice=last.lattice,
            measured=last.measured,
            width=last.width,
            notes=last.notes,
            metres=last.metres,
        )

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def row_count(self) -> int:
        """Points and gaps."""
        return len(self) + (0 if self.gaps is None else len(self.gaps.rows))

    def rows(self) -> Rows:
        """Positions, colours and properties with the gaps in their places: undoes `from_rows`."""
        if (gaps := self.gaps) is None:
            return self.xyz, self.rgb, self.properties
        is_point = np.ones(self.row_count, bool)
        is_point[gaps.rows] = False

        def merged(points: np.ndarray, empty: np.ndarray | None) -> np.ndarray:
            values = np.zeros((len(is_point), *points.shape[1:]), points.dtype)
            values[is_point] = points
            if empty is not None:
                values[gaps.rows] = empty
            return values

        return (
            merged(self.xyz, gaps.xyz),
            None if self.rgb is None else merged(self.rgb, gaps.rgb),
            {name: merged(own, gaps.properties.get(name)) for name, own in self.properties.items()},
        )

    def take(self, rows: np.ndarray | slice) -> "PointCloud":
        """The points that indices, a mask or a slice select, with all that they carry.

        The result has no gaps and is not organised.
        """
        if not (isinstance(rows, np.ndarray) and rows.dtype.kind in "iu"):
            rows = np.arange(len(self))[rows]  # `take` is several times quicker than indexing
        xyz, rgb, properties = _taken(self.xyz, self.rgb, self.properties, rows)
        return replace(self, xyz=xyz, rgb=rgb, properties=properties, width=0, gaps=None)


def _taken(
    xyz: np.ndarray, rgb: np.ndarray | None, properties: Mapping[str, np.ndarray], rows: np.ndarray
) -> Rows:
    colours = None if rgb is None else rgb.take(rows, axis=0)
    return xyz.take(rows, axis=0), colours, {name: own[rows] for name, own in properties.items()}


def _numbers(what: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} is not a regular array of numbers") from error
    if array.dtype.kind == "b":
        array = array.astype(np.uint8)
    if array.dtype.kind not in "iuf" or array.itemsize > 8:
        raise InputError(f"{what} must hold integers or floats of up to 64 bits, not {array.dtype}")
    if shape is not None and array.shape != shape:
        raise InputError(f"{what} must have the shape {shape}, not {array.shape}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def all_finite(values: np.ndarray) -> bool:
    """Whether there is no NaN or infinity, found without a temporary array."""
    if values.dtype.kind != "f" or values.size == 0:
        return True
    return math.isfinite(values.min()) and math.isfinite(values.max())
