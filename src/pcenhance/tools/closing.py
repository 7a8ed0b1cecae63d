"""The tool that places a tile's points by PoGE, and closes the holes between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from pcenhance.stream.contents import MAX_CHUNK_ROWS, Header
from pcenhance.stream.fields import Reader, damaged, number
from pcenhance.stream.tool import Work
from pcenhance.tools.voxels import Placing, Poge

if TYPE_CHECKING:
    from pcenhance.tools.placement import Placed


@dataclass(frozen=True, eq=False)
class ClosedPoge(Placing):
    """See `enhance.closing`."""

    number, name = 17, "closed poge"

    poge: Poge
    plugs: int
    """How many of the chunk's points are not PoGE's own."""

    def pack(self) -> bytes:
        return self.poge.pack() + number(self.plugs)

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        poge = Poge.parse(reader, header)
        if poge.block:
            raise damaged("it names an enhancement that cannot apply")
        return cls(poge, reader.number("count of plugs", MAX_CHUNK_ROWS))

    def place(self, work: Work) -> "Placed":
        from pcenhance.enhance import closing

        window, ranking = self.poge.rank(work)
        chosen = ranking.first(work.extent.points - self.plugs)
        plugs = closing.Lines.of(ranking.candidates).plugs(chosen, self.plugs)
        if len(plugs) < self.plugs:
            raise damaged("it has more plugs than holes")
        return window.place(closing.closed(ranking.candidates, chosen, plugs))

    def identities(self) -> Mapping[str, bytes]:
        return self.poge.identities()
