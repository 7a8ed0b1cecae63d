"""The tools that show a tile what lies beyond its edges, so that its surface does not end there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcenhance.grid import morton
from pcenhance.grid.tiles import CoarseTile
from pcenhance.limits import MAX_POINTS
from pcenhance.stream.contents import Header
from pcenhance.stream.fields import Reader, number
from pcenhance.stream.tool import Stage, Tool, Work

_MOST_NEIGHBOURS = 64
_MIRROR_DEPTH = 4  # cells


@dataclass(frozen=True, eq=False)
class Halo(Tool):
    """The nearby cells of other chunks, on which this one therefore depends."""

    number, name = 4, "halo"
    needs, gives = (Stage.CELLS, Stage.HALO), (Stage.HALO,)

    chunks: Sequence[int]

    def pack(self) -> bytes:
        return b"".join(map(number, [len(self.chunks), *self.chunks]))

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        count = reader.number("count of neighbours", _MOST_NEIGHBOURS, 1)
        return cls(tuple(reader.number("number of a chunk", MAX_POINTS) for _ in range(count)))

    def run(self, work: Work) -> None:
        work.halo = work.mosaic(work, self.chunks).around(work.tile)


@dataclass(frozen=True, eq=False)
class Mirror(Tool):
    """The tile's own cells, reflected in the faces at which it was cut from a larger cloud."""

    number, name = 5, "mirror"
    needs, gives = (Stage.CELLS, Stage.HALO), (Stage.HALO,)

    faces: int
    """Bit 2 × axis for the low face, and the next for the high one."""

    def pack(self) -> bytes:
        return number(self.faces)

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        return cls(reader.number("set of faces", 63, 1))

    def run(self, work: Work) -> None:
        work.halo = self.cells(work.tile)

    def cells(self, tile: CoarseTile) -> np.ndarray:
        own, parts = morton.to_xyz(tile.cells), [np.empty((0, 3), np.int64)]
        for face in range(6):
            if self.faces >> face & 1:
                axis, high = divmod(face, 2)
                plane = own[:, axis].max() if high else 0
                part = own[np.abs(own[:, axis] - plane) < _MIRROR_DEPTH]
                part[:, axis] = 2 * plane + (1 if high else -1) - part[:, axis]
                parts.append(part)
        return np.concatenate(parts) + tile.origin
