"""The tool that keeps columns exactly, with the row coder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pcenhance.roles import RGB, XYZ, Role
from pcenhance.stream.contents import POSITION, Column, Header
from pcenhance.stream.fields import Reader, damaged, sized
from pcenhance.stream.tool import IDENTITY_BYTES, Product, Stage, Tool, Work

if TYPE_CHECKING:
    from pcenhance.codecs import rows


@dataclass(frozen=True, eq=False)
class Rows(Tool):
    """Unless it codes the positions itself, it is told the tile's voxels."""

    number, name = 13, "rows"

    identity: bytes
    payloads: Mapping[int, Sequence[bytes]]
    """For the columns that it codes, by ascending place: the bytes of each field."""

    @property
    def needs(self) -> tuple[Product, ...]:  # type: ignore[override]
        return () if POSITION in self.payloads else (Stage.VOXELS,)

    @property
    def gives(self) -> tuple[Product, ...]:  # type: ignore[override]
        return tuple(self.payloads)

    def pack(self) -> bytes:
        mask = sum(1 << place for place in self.payloads)
        parts = [self.identity, sized(mask.to_bytes(-(-mask.bit_length() // 8), "little"))]
        return b"".join(parts + [sized(data) for each in self.payloads.values() for data in each])

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        identity, mask = reader.take(IDENTITY_BYTES), int.from_bytes(reader.sized(), "little")
        if not 0 < mask.bit_length() <= len(header.columns):
            raise damaged("a chunk does not have the stream's columns")
        coded = [(at, column) for at, column in enumerate(header.columns) if mask >> at & 1]
        return cls(identity, {at: [reader.sized() for _ in column.fields] for at, column in coded})

    def run(self, work: Work) -> None:
        from pcenhance.codecs import rows

        columns = {place: work.header.columns[place] for place in self.payloads}
        given = [] if POSITION in columns else voxel_fields(work.positions)
        if given and len(given[0]) != work.extent.rows:
            raise damaged("a tile's point count is impossible")
        wanted = {place: column for place, column in columns.items() if place in work.wanted}
        found = rows.decode(
            work.models.model_of_stream(self.name, self.identity),
            described(list(columns.values())),
            [data for each in self.payloads.values() for data in each],
            work.extent.rows,
            given=given,
            wanted=[name for column in wanted.values() for name in field_names(column)],
        )
        fields = iter(found)
        for place, column in columns.items():
            parts = [part for _ in column.fields if (part := next(fields)) is not None]
            if place in wanted:
                work.values[place] = np.stack(parts, axis=1) if column.width > 1 else parts[0]
                work.checked.append(work.values[place])

    def costs(self) -> Mapping[Product | None, int]:
        return {place: sum(map(len, each)) for place, each in self.payloads.items()}

    def identities(self) -> Mapping[str, bytes]:
        return {self.name: self.identity}


def described(columns: Sequence[Column]) -> list["rows.Column"]:
    """The fields as the row coder knows them, after a tile's voxels if there is no position."""
    from pcenhance.codecs import rows

    if columns[0].role is not Role.POSITION:
        columns = [Column("xyz", np.dtype(np.int32), Role.POSITION, 3), *columns]
    return [rows.Column(name, c.dtype, c.role) for c in columns for name in field_names(c)]


def field_names(column: Column) -> tuple[str, ...]:
    """A property named like a position or a colour is not one."""
    mistakable = column.width == 1 and column.name.rstrip("'") in XYZ + RGB
    return (f"{column.name}'",) if mistakable else column.fields


def voxel_fields(positions: np.ndarray) -> list[np.ndarray]:
    """A tile's nearest voxels from their low corner, as int32 x, y and z."""
    from pcenhance.enhance.poge import nearest_voxels

    return [(axis - axis.min()).astype(np.int32) for axis in nearest_voxels(positions).T]
