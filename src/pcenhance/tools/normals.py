"""The tool that codes a tile's normals as directions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pcenhance.stream.contents import Header
from pcenhance.stream.fields import Reader, damaged, number, sized
from pcenhance.stream.tool import Product, Stage, Tool, Work

DEGREE = 32
"""The unit of `accuracy`, in a degree."""
_COARSEST = 45 * DEGREE


@dataclass(frozen=True, eq=False)
class Normals(Tool):
    number, name = 14, "normals"
    needs = (Stage.VOXELS,)

    places: tuple[int, ...]
    """The columns of x, y and z, which hold floats."""
    accuracy: int
    """The mean error aimed at."""
    data: bytes

    @property
    def gives(self) -> tuple[Product, ...]:  # type: ignore[override]
        return self.places

    def pack(self) -> bytes:
        return b"".join([*map(number, (*self.places, self.accuracy)), sized(self.data)])

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        last, first = len(header.columns) - 1, 1 + header.coloured
        places = tuple(reader.number("column", last, first) for _ in range(3))
        if len(set(places)) < 3 or any(header.columns[at].dtype.kind != "f" for at in places):
            raise damaged("its normals are impossible")
        return cls(places, reader.number("accuracy of normals", _COARSEST, 1), reader.sized())

    def run(self, work: Work) -> None:
        from pcenhance.codecs import normals

        found = normals.decode(self.data, work.positions, self.accuracy / DEGREE)
        work.checked.append(found)
        for place, axis in zip(self.places, found.T, strict=True):
            work.values[place] = axis.astype(work.header.columns[place].dtype)

    def costs(self) -> Mapping[Product | None, int]:
        return {place: (len(self.data) + at) // 3 for at, place in enumerate(self.places)}

    def facts(self) -> Mapping[str, Any]:
        return {"normal_degrees": self.accuracy / DEGREE}
