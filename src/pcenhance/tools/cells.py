"""The tools that code a tile's cells losslessly."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Self

import numpy as np

from pcenhance.grid import morton, scaling
from pcenhance.grid.tiles import TILE_EXTENT, CoarseTile
from pcenhance.grid.voxelising import REACH
from pcenhance.limits import MAX_DENOMINATOR
from pcenhance.stream.contents import MAX_CHUNK_ROWS, POSITION, Header
from pcenhance.stream.fields import Reader, damaged, number, sized
from pcenhance.stream.tool import IDENTITY_BYTES, Product, Stage, Tool, Work

TMC13_IDENTITY_BYTES = 2


def parse_scale(reader: Reader) -> Fraction:
    numerator = reader.number("scale", MAX_DENOMINATOR, 1)
    return Fraction(numerator, reader.number("scale", MAX_DENOMINATOR, numerator))


@dataclass(frozen=True, eq=False)
class Cells(Tool):
    identity_bytes: ClassVar[int]
    needs, gives = (Stage.GRID,), (Stage.CELLS,)

    scale: Fraction
    count: int
    identity: bytes
    data: bytes
    origin: tuple[int, ...] | None = None
    """Format 1's. In format 2, the cells start at the low corner of the chunk's box."""

    def pack(self) -> bytes:
        numbers = self.scale.numerator, self.scale.denominator, self.count
        return b"".join([*map(number, numbers), self.identity, sized(self.data)])

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        scale, count = parse_scale(reader), reader.number("count of cells", MAX_CHUNK_ROWS, 1)
        return cls(scale, count, reader.take(cls.identity_bytes), reader.sized())

    def run(self, work: Work) -> None:
        self.descend(work, 0)

    def descend(self, work: Work, coarser: int) -> None:
        """Leave in `work.tile` the octree's nodes so many levels above the cells."""
        if self.count > work.extent.points:
            raise damaged("a tile has more cells than points")
        origin, widest = np.array(self.origin), np.full(3, int(TILE_EXTENT * self.scale))
        if self.origin is None and (box := work.extent.box) is not None:
            work.grid = work.grid.between(box.low, box.high)
            corners = np.array([work.grid.low, work.grid.high])
            origin, last = scaling.cells_of(corners, self.scale)
            if np.abs(corners).max() >= REACH or (last - origin > widest).any():
                raise damaged("a tile is too wide")
            widest = last - origin
        codec = work.models.codec_of_stream(self.name, self.identity)
        cells = codec.decode_geometry(self.data, self.count, coarser)
        if (morton.high_corner(morton.to_xyz(cells)) > widest >> coarser).any():
            raise damaged("a tile is too wide")
        work.scale, work.tile = self.scale, CoarseTile(origin, cells)

    def costs(self) -> Mapping[Product | None, int]:
        return {POSITION: len(self.data)}

    def facts(self) -> Mapping[str, Any]:
        return {"scale": self.scale}

    def identities(self) -> Mapping[str, bytes]:
        return {self.name: self.identity}


class OctreeCells(Cells):
    number, name, identity_bytes = 2, "octree", IDENTITY_BYTES


class Tmc13Cells(Cells):
    number, name, identity_bytes = 3, "tmc13", TMC13_IDENTITY_BYTES
