"""The tools that give a few points of a chunk quickly. A full decode does not run them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcenhance.cloud import Lattice
from pcenhance.grid import morton, scaling
from pcenhance.roles import Role
from pcenhance.stream.contents import COLOUR, MAX_CHUNK_ROWS, POSITION, Box, Column, Header
from pcenhance.stream.fields import Reader, number, sized
from pcenhance.stream.tool import IDENTITY_BYTES, Plan, Product, Stage, Tool, Work
from pcenhance.tools.cells import Cells
from pcenhance.tools.colour import BuiltinColour, Levels
from pcenhance.tools.rows import described

SKETCH_SHADE = 17
"""The 8-bit levels between two of a sketch's 16."""
_FINEST_SKETCH = 1 << 20
_SKETCH_COLUMNS = (
    Column("xyz", np.dtype(np.int32), Role.POSITION, 3),
    Column("rgb", np.dtype(np.uint8), Role.COLOUR, 3),
)
_LEAST_SHARE = 0.8  # of the points asked for, that will do
_MOST_POINTS_A_COLOUR = 64  # more would look like blocks, where a full decode costs little more


@dataclass(frozen=True, eq=False)
class TopLevels(Tool):
    """A tile's octree above its cells, with a colour for each node of one level."""

    number, name = 15, "top levels"
    needs = (Stage.CELLS,)

    height: int
    """Of that level, above the cells."""
    nodes: int
    """How many it has."""
    colour: BuiltinColour | None

    def pack(self) -> bytes:
        return (
            number(self.height) + number(self.nodes) + (self.colour.pack() if self.colour else b"")
        )

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        height = reader.number("height of a preview", morton.BITS - 1)
        nodes = reader.number("count of nodes", MAX_CHUNK_ROWS, 1)
        return cls(height, nodes, BuiltinColour.parse(reader, header) if header.coloured else None)

    def preview(self, work: Work, plan: Plan, count: int) -> Mapping[int, np.ndarray] | None:
        cells = next(tool for tool in plan.tools if isinstance(tool, Cells))
        levels = next((tool for tool in plan.tools if isinstance(tool, Levels)), None)
        blocky = self.colour and count > _MOST_POINTS_A_COLOUR * self.nodes
        if blocky or count * _LEAST_SHARE > cells.count or work.extent.box is None:
            return None
        # The levels between these two are taken to grow by a constant factor.
        sizes = np.geomspace(cells.count, self.nodes, self.height + 1)
        coarser = max(int(np.count_nonzero(sizes >= count)) - 1, 0)
        plan.run(work, [Stage.GRID])
        cells.descend(work, coarser)
        nodes = work.tile.cells
        values = {POSITION: _centres(work, work.extent.box, coarser)}
        if self.colour and levels:
            above = nodes >> 3 * (self.height - coarser)
            starts = morton.run_starts(above)
            work.voxels = above[starts]
            self.colour.run(work)
            work.rgb8 = np.repeat(work.rgb8, np.diff(starts, append=len(nodes)), axis=0)
            levels.run(work)
            values[COLOUR] = work.values[COLOUR]
        return values

    def costs(self) -> Mapping[Product | None, int]:
        return {None: len(self.pack()) + 1}


def _centres(work: Work, box: Box, coarser: int) -> np.ndarray:
    first = (morton.to_xyz(work.tile.cells) << coarser) + work.tile.origin
    scale = work.scale
    ends = scaling.first_voxels(first, scale) + scaling.first_voxels(first + (1 << coarser), scale)
    voxels = (ends - 1) // 2 if work.grid.whole else (ends - 1) / 2
    return work.header.positions(work.grid.positions(voxels, np.dtype(np.float64)), box)


@dataclass(frozen=True, eq=False)
class Sketch(Tool):
    """Some of a chunk's points, roughly, through the row coder."""

    number, name = 16, "sketch"

    count: int
    divisions: tuple[int, ...]
    """The steps across the chunk's box, on each axis."""
    levels: Levels | None
    identity: bytes
    payloads: Sequence[bytes]

    @staticmethod
    def columns(coloured: bool) -> list:
        return described(_SKETCH_COLUMNS[: 1 + coloured])

    @staticmethod
    def lattice(box: Box, divisions: Sequence[int]) -> Lattice:
        halves = (np.array(box.high) / 2 - np.array(box.low) / 2) / divisions
        steps = np.where(halves > 0, np.minimum(halves, np.finfo(np.float64).max / 2) * 2, 1)
        return Lattice(tuple(steps), (box.low[0], box.low[1], box.low[2]))

    def pack(self) -> bytes:
        parts = [*map(number, (self.count, *self.divisions)), self.identity]
        parts += [self.levels.pack()] if self.levels else []
        return b"".join(parts + [sized(data) for data in self.payloads])

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        count = reader.number("count of points", MAX_CHUNK_ROWS, 1)
        divisions = tuple(reader.number("size of a sketch", _FINEST_SKETCH, 1) for _ in range(3))
        identity = reader.take(IDENTITY_BYTES)
        levels = Levels.parse(reader, header) if header.coloured else None
        payloads = [reader.sized() for _ in range(6 if levels else 3)]
        return cls(count, divisions, levels, identity, payloads)

    def preview(self, work: Work, plan: Plan, count: int) -> Mapping[int, np.ndarray] | None:
        from pcenhance.codecs import rows

        box = work.extent.box
        if box is None or not count * _LEAST_SHARE <= self.count <= work.extent.points:
            return None
        model = work.models.model_of_stream("rows", self.identity)
        found = rows.decode(model, self.columns(bool(self.levels)), self.payloads, self.count)
        fields = [part for part in found if part is not None]
        with np.errstate(over="ignore"):
            xyz = self.lattice(box, self.divisions).positions(np.stack(fields[:3], axis=1))
        values = {POSITION: work.header.positions(xyz, box)}
        if self.levels:
            shades = np.stack(fields[3:], axis=1)
            work.rgb8 = shades * np.uint8(SKETCH_SHADE)
            self.levels.run(work)
            values[COLOUR] = work.values[COLOUR]
        return values

    def costs(self) -> Mapping[Product | None, int]:
        return {None: len(self.pack()) + 1}
