"""How a LAS file stores each point, and the way between its records and columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import laspy
import numpy as np
from laspy.point.dims import COMPOSED_FIELDS

from pcenhance.cloud import Lattice
from pcenhance.errors import InputError
from pcenhance.io import columns
from pcenhance.io.columns import Columns
from pcenhance.io.las import extras
from pcenhance.io.las.envelope import Envelope
from pcenhance.io.las.extras import Extra
from pcenhance.limits import check_size
from pcenhance.roles import RGB, XYZ

STORED = "_stored"
"""It ends the name of a scaled property's raw values, where float64 could not give them back."""


@dataclass(frozen=True)
class Dimension:
    """A standard property: a field of the record, or some bits of one."""

    field: str
    dtype: np.dtype
    mask: int = 0

    @property
    def shift(self) -> int:
        return (self.mask & -self.mask).bit_length() - 1

    def get(self, records: np.ndarray) -> np.ndarray:
        values = records[self.field]
        return (values & self.mask) >> self.shift if self.mask else values

    def stored(self, values: np.ndarray) -> np.ndarray | None:
        """None if a value does not fit."""
        cast = columns.cast_exactly(values, self.dtype)
        if cast is None or not self.mask:
            return cast
        return cast << self.shift if cast.max(initial=0) <= self.mask >> self.shift else None


@cache
def dimensions(point_format: int) -> dict[str, Dimension]:
    """All but X, Y and Z."""
    dtype = laspy.PointFormat(point_format).dtype()
    found: dict[str, Dimension] = {}
    for field in dtype.names[3:]:
        bits = COMPOSED_FIELDS[point_format].get(field, [(field, 0)])
        found |= {name: Dimension(field, dtype[field], mask) for name, mask in bits}
    return found


@dataclass(frozen=True)
class Layout:
    point_format: int
    lattice: Lattice
    extras: Mapping[str, Extra]

    @classmethod
    def of(cls, envelope: Envelope) -> "Layout":
        point_format = envelope["format"] & 0x3F  # the top bits mark compression
        if point_format not in COMPOSED_FIELDS:
            raise InputError(f"LAS has no point format {point_format}")
        room = envelope["point_bytes"] - laspy.PointFormat(point_format).size
        if room < 0:
            raise InputError(f"its points are too short for point format {point_format}")
        check_size(0, room // 8)
        taken = {*XYZ, *RGB, *dimensions(point_format)}
        found = extras.parse(envelope.find(*extras.RECORD), room, taken)
        check_size(0, len(found))
        return cls(point_format, envelope.lattice, found)

    @cached_property
    def dtype(self) -> np.dtype:
        """A record. The extras' fields are named by their index."""
        more = [(str(index), f"<{e.dtype}") for index, e in enumerate(self.extras.values())]
        return np.dtype(laspy.PointFormat(self.point_format).dtype().descr + more)

    def columns(self, records: np.ndarray) -> Columns:
        """World coordinates, and every property in its own units."""
        axes = zip(XYZ, self.lattice.scale, self.lattice.offset, strict=True)
        with np.errstate(over="ignore", invalid="ignore"):
            block = {axis: records[axis.upper()] * scale + offset for axis, scale, offset in axes}
        block |= {name: each.get(records) for name, each in dimensions(self.point_format).items()}
        for index, (name, extra) in enumerate(self.extras.items()):
            columns.add(block, [name], [extra.values(records[str(index)])])
            if not extra.reversible:
                columns.add(block, [name + STORED], [records[str(index)]])
        return block
