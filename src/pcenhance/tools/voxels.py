"""The tools that turn a tile's cells into its points."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from pcenhance.stream.contents import POSITION, Header
from pcenhance.stream.fields import Reader, damaged, number, sized
from pcenhance.stream.tool import IDENTITY_BYTES, Product, Stage, Tool, Work

if TYPE_CHECKING:
    from pcenhance.enhance.poge import Ranking
    from pcenhance.tools.placement import Placed, Window

_VIEWS, _DENSITIES, _EVENNESSES, _BLOCKS = 6, 64, 8, 4
MOST_DOUBT = 1024


class Placing(Tool):
    needs, gives = (Stage.GRID, Stage.CELLS, Stage.HALO), (Stage.VOXELS, POSITION)

    @abstractmethod
    def place(self, work: Work) -> "Placed": ...

    def run(self, work: Work) -> None:
        from pcenhance.tools.placement import leave_grid

        placed = self.place(work)
        work.voxels, work.positions = placed.voxels, placed.positions
        work.checked.append(placed.voxels)
        work.values[POSITION] = leave_grid(work.positions, work.grid, work.header, work.extent.box)


class Middles(Placing):
    """A point in the middle of each cell."""

    number, name = 6, "middles"

    def place(self, work: Work) -> "Placed":
        from pcenhance.tools.placement import Placed

        return Placed.in_middles(work.tile, work.scale, work.grid)


@dataclass(frozen=True, eq=False)
class Poge(Placing):
    """The likeliest voxels, as many as the chunk has points. See `enhance.poge`."""

    number, name = 7, "poge"

    identity: bytes
    density: int
    views: int
    evenness: int
    block: int

    def pack(self) -> bytes:
        numbers = self.block * _EVENNESSES + self.evenness, self.density * _VIEWS + self.views - 1
        return b"".join([*map(number, numbers), self.identity])

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        ranking = reader.number("choice for PoGE", _BLOCKS * _EVENNESSES - 1)
        inputs = cls.parse_inputs(reader)
        return cls.of(reader.take(IDENTITY_BYTES), ranking, inputs)

    @staticmethod
    def parse_inputs(reader: Reader) -> int:
        return reader.number("density", _DENSITIES * _VIEWS - 1)

    @classmethod
    def of(cls, identity: bytes, ranking: int, inputs: int) -> Self:
        """From the two numbers that both formats store."""
        density, views = divmod(inputs, _VIEWS)
        return cls(identity, density, views + 1, ranking % _EVENNESSES, ranking // _EVENNESSES)

    def place(self, work: Work) -> "Placed":
        window, ranking = self.rank(work)
        return window.place(ranking.top(work.extent.points))

    def rank(self, work: Work) -> tuple["Window", "Ranking"]:
        from pcenhance.enhance import poge, poge_network
        from pcenhance.tools.placement import Window

        if not poge_network.MIN_SCALE <= work.scale < 1:
            raise damaged("it names an enhancement that cannot apply")
        ops = work.models.network_of_stream(self.name, self.identity)
        window = Window.of(work.tile, work.halo, work.scale, work.grid)
        candidates = poge.predict(ops, window.cells, self.density, self.views, work.extent.points)
        return window, candidates.ranked(self.evenness, self.block)

    def identities(self) -> Mapping[str, bytes]:
        return {self.name: self.identity}


@dataclass(frozen=True, eq=False)
class Refinement(Placing):
    """See `enhance.refinement`."""

    number, name = 8, "refinement"

    identity: bytes
    doubt: int
    data: bytes

    def pack(self) -> bytes:
        return self.identity + number(self.doubt) + sized(self.data)

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        return cls(reader.take(IDENTITY_BYTES), reader.number("doubt", MOST_DOUBT), reader.sized())

    def place(self, work: Work) -> "Placed":
        from pcenhance.enhance import refinement
        from pcenhance.nn.entropy import Decoder
        from pcenhance.tools.placement import Window

        if work.scale != refinement.SCALE:
            raise damaged("it names an enhancement that cannot apply")
        ops, coder = work.models.network_of_stream(self.name, self.identity), Decoder(self.data)
        window = Window.of(work.tile, work.halo, work.scale, work.grid)
        count = work.extent.points
        return window.place(refinement.refine(ops, coder, window.cells, count, self.doubt, None))

    def costs(self) -> Mapping[Product | None, int]:
        return {POSITION: len(self.data)}

    def identities(self) -> Mapping[str, bytes]:
        return {self.name: self.identity}
