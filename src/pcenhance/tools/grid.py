"""The tool that gives a tile a grid other than the integers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pcenhance.grid.voxelising import Grid
from pcenhance.stream.contents import Header
from pcenhance.stream.fields import Reader
from pcenhance.stream.records import pack_lattice, parse_lattice
from pcenhance.stream.tool import Stage, Tool, Work


@dataclass(frozen=True, eq=False)
class OwnGrid(Tool):
    number, name = 1, "grid"
    needs = gives = (Stage.GRID,)

    grid: Grid
    """Only format 1 gives it bounds. In format 2 they come from the chunk's box."""

    def pack(self) -> bytes:
        return bytes([self.grid.whole]) + pack_lattice(self.grid.lattice)

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        whole = bool(reader.number("kind of grid", 1))
        return cls(Grid(parse_lattice(reader), whole))

    def run(self, work: Work) -> None:
        work.grid = self.grid

    def facts(self) -> Mapping[str, Any]:
        return {"voxel_size": self.grid.lattice.scale}
