"""What a stream says of its whole cloud, and of each chunk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from pcenhance.cloud import Lattice, PointCloud, Rows
from pcenhance.colours import nearest_in_type
from pcenhance.roles import RGB, XYZ, Role, role_of

if TYPE_CHECKING:
    from pcenhance.stream.tool import Plan

MAX_CHUNK_ROWS = 1_300_000
MAX_CHUNK_BYTES = 1 << 29
"""Of a format 2 chunk's decoded values."""
TYPES = tuple(map(np.dtype, ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]))
POSITION, COLOUR = 0, 1
"""The places of those columns. Without colour, the properties start at 1."""


@dataclass(frozen=True)
class Column:
    name: str
    dtype: np.dtype
    role: Role
    width: int = 1
    """3 for `xyz` and `rgb`."""

    @property
    def fields(self) -> tuple[str, ...]:
        """A name for each of its numbers."""
        return (self.name,) if self.width == 1 else XYZ if self.role is Role.POSITION else RGB

    def shape(self, rows: int) -> tuple[int, ...]:
        return (rows,) if self.width == 1 else (rows, self.width)


def columns_with(
    position: np.dtype, colour: np.dtype | None, properties: Mapping[str, np.dtype]
) -> tuple[Column, ...]:
    return (
        Column("xyz", position, Role.POSITION, 3),
        *([] if colour is None else [Column("rgb", colour, Role.COLOUR, 3)]),
        *(Column(name, dtype, role_of(name)) for name, dtype in properties.items()),
    )


def columns_of(cloud: PointCloud) -> tuple[Column, ...]:
    properties = {name: values.dtype for name, values in cloud.properties.items()}
    return columns_with(cloud.xyz.dtype, None if cloud.rgb is None else cloud.rgb.dtype, properties)


def values_of(cloud: PointCloud) -> list[np.ndarray]:
    """An array for each column, with the gaps in their places."""
    xyz, rgb, properties = cloud.rows()
    return [xyz, *([] if rgb is None else [rgb]), *properties.values()]


def fields_of(values: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A view of each number of some columns."""
    return [part for column in values for part in (column.T if column.ndim > 1 else [column])]


class Fidelity(IntEnum):
    EXACT = 0
    """The source's rows, in its order."""
    UNORDERED = 1
    """The source's rows, in another order."""
    ROUNDED = 2
    """The source's rows, in its order, within stated errors."""
    RESAMPLED = 3
    """Other points, on the same surface."""


@dataclass(frozen=True)
class Promise:
    """How the decoded cloud relates to its source. `verify` checks it."""

    fidelity: Fidelity
    distance: float | None = None
    """If ROUNDED, the furthest that a point moves. If RESAMPLED, the furthest that a point of the
    source is from a decoded one; format 1 does not say."""
    metres: tuple[float, ...] | None = None
    """If the distance is in metres, the length of each axis's unit."""
    steps: Mapping[int, float] = field(default_factory=dict)
    """If ROUNDED, by place among the fields: twice the error that a value may have."""
    near: bool = False
    """If RESAMPLED, whether it keeps the rule of `pipeline.closeness`."""
    digest: int = 0
    """If RESAMPLED, 32 bits that stand for the source's points in any order."""

    @property
    def lossless(self) -> bool:
        return self.fidelity <= Fidelity.UNORDERED


@dataclass(frozen=True)
class Header:
    columns: tuple[Column, ...]
    promise: Promise
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    lattice: Lattice | None = None
    measured: bool = False
    width: int = 0
    """As in `PointCloud`, like the three before it."""

    @property
    def coloured(self) -> bool:
        return len(self.columns) > COLOUR and self.columns[COLOUR].width > 1

    @property
    def row_bytes(self) -> int:
        return sum(column.dtype.itemsize * column.width for column in self.columns)

    def positions(self, xyz: np.ndarray, box: "Box") -> np.ndarray:
        """float64 positions as the source could have had them: on its lattice, and in its box."""
        if self.lattice is not None:
            with np.errstate(over="ignore"):
                xyz = self.lattice.positions(self.lattice.nearest(xyz))
        return nearest_in_type(xyz.clip(box.low, box.high), self.columns[POSITION].dtype)

    def rows(self, values: Mapping[int, np.ndarray]) -> Rows:
        """Some columns, by place, as a cloud holds them."""
        first = 1 + self.coloured
        properties = {self.columns[at].name: values[at] for at in sorted(values) if at >= first}
        return values[POSITION], values.get(COLOUR) if self.coloured else None, properties

    def cloud(self, values: Mapping[int, np.ndarray]) -> PointCloud:
        return PointCloud.from_rows(
            *self.rows(values),
            metadata=self.metadata,
            lattice=self.lattice,
            measured=self.measured,
            width=self.width,
        )


@dataclass(frozen=True)
class Box:
    """Positions from `low` to `high`, both included."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def around(cls, xyz: np.ndarray) -> "Box":
        # Adding zero makes -0 into 0, which `min` would choose between by the order of the rows.
        low = tuple(float(axis.min()) + 0.0 for axis in xyz.T)
        return cls(low, tuple(float(axis.max()) + 0.0 for axis in xyz.T))

    @classmethod
    def union(cls, boxes: Sequence["Box"]) -> "Box":
        return cls.around(np.array([corner for box in boxes for corner in (box.low, box.high)]))

    def meets(self, other: "Box") -> bool:
        pairs = zip((*self.low, *other.low), (*other.high, *self.high), strict=True)
        return all(low <= high for low, high in pairs)

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        """(N,) booleans."""
        inside = np.ones(len(xyz), bool)
        for axis, low, high in zip(xyz.T, self.low, self.high, strict=True):
            inside &= (axis >= np.float64(low)) & (axis <= np.float64(high))
        return inside


@dataclass(frozen=True)
class Extent:
    """What the index says of a chunk."""

    points: int
    box: Box | None
    """It holds every decoded point. Format 1 has none, and nor has a chunk with no points."""
    gaps: int = 0

    @property
    def rows(self) -> int:
        return self.points + self.gaps


@dataclass(frozen=True)
class Chunk:
    """A tile of voxels or a run of rows."""

    extent: Extent
    plan: "Plan"
    check: int = 0
    """The CRC-32 of what its tools add to `Work.checked`."""
