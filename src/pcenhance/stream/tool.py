"""What a tool is, and what it works on. The tools themselves are in `pcenhance.tools`."""

import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from pcenhance.grid.tiles import CoarseTile, Mosaic
from pcenhance.grid.voxelising import Grid
from pcenhance.stream.contents import Extent, Header
from pcenhance.stream.fields import Reader, damaged

IDENTITY_BYTES = 4
"""How much of a model's digest names it."""


class Stage(Enum):
    """What tools hand to each other. Each is described in `Work`."""

    GRID = "grid"
    CELLS = "cells"
    HALO = "halo"
    VOXELS = "voxels"
    RGB8 = "8-bit colours"


Product = Stage | int
"""A stage, or the column at some place."""
_DEFAULTS = {Stage.GRID, Stage.HALO}


class Models(Protocol):
    """The part of a `Toolkit` that tools use."""

    def model_of_stream(self, kind: str, identity: bytes) -> Any: ...

    def network_of_stream(self, kind: str, identity: bytes) -> Any: ...

    def codec_of_stream(self, kind: str, identity: bytes) -> Any: ...


def _nothing() -> np.ndarray:
    return np.empty((0, 3), np.int64)


@dataclass(eq=False)
class Work:
    """A chunk on its way to being decoded."""

    header: Header
    extent: Extent
    models: Models
    mosaic: Callable[["Work", Sequence[int]], Mosaic]
    """Gives this work the cells of some chunks."""
    wanted: Collection[int] = ()
    """The columns that the caller will look at."""
    grid: Grid = field(default_factory=Grid)
    scale: Fraction = Fraction(1)
    tile: CoarseTile = field(init=False)
    """The CELLS."""
    halo: np.ndarray = field(default_factory=_nothing)
    """(n, 3) cells around the tile, which networks see and do not fill."""
    voxels: np.ndarray = field(init=False)
    """The set, from its own low corner, that carries the colours."""
    positions: np.ndarray = field(init=False)
    """(N, 3) for each of those, in sixteenths of a voxel of the grid."""
    rgb8: np.ndarray = field(init=False)
    values: dict[int, np.ndarray] = field(default_factory=dict)
    """The finished columns, by place."""
    checked: list[np.ndarray] = field(default_factory=list)
    """What the encoder had too, and took a checksum of."""
    done: list["Tool"] = field(default_factory=list)


class Tool:
    """Codes or derives one thing. An instance holds the parameters and the bytes for one chunk."""

    number: ClassVar[int]
    """In the stream. It never changes."""
    name: ClassVar[str]
    needs: Collection[Product] = ()
    gives: Collection[Product] = ()
    """What it both needs and gives, it improves."""

    def pack(self) -> bytes:
        return b""

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        return cls()

    def run(self, work: Work) -> None:
        """Add what it gives to the work."""

    def preview(self, work: Work, plan: "Plan", count: int) -> Mapping[int, np.ndarray] | None:
        """Position and colour of `count` points or more, if it has a quick way to them."""
        return None

    def costs(self) -> Mapping[Product | None, int]:
        """The bytes that it spends on each column, and under None on previews."""
        return {}

    def facts(self) -> Mapping[str, Any]:
        """What `info` shows of its parameters."""
        return {}

    def identities(self) -> Mapping[str, bytes]:
        """The models or the program that it needs, by kind."""
        return {}


Table = Mapping[int, type[Tool]]
"""The tools that a stream may name, by number."""


@dataclass(frozen=True)
class Plan:
    """A chunk's tools, in the order in which they run."""

    tools: tuple[Tool, ...]

    def check(self, header: Header) -> None:
        """Refuse a plan in which something is used before it is finished, or is never made."""
        made: set[Product] = {*_DEFAULTS}
        used: set[Product] = set()
        for tool in self.tools:
            needs, gives = {*tool.needs}, {*tool.gives}
            if needs - made or gives & used or gives & made - needs:
                raise damaged(f"its {tool.name} tool is out of place")
            made |= gives
            used |= needs - gives
        if len({tool.number for tool in self.tools}) < len(self.tools):
            raise damaged("a chunk has one tool twice")
        if {each for each in made if isinstance(each, int)} != set(range(len(header.columns))):
            raise damaged("a chunk does not have the stream's columns")

    def run(self, work: Work, wanted: Iterable[Product]) -> None:
        """Run the tools that lead to some products, unless they have been run."""
        lacking, chosen = set(wanted), list[Tool]()
        for tool in reversed(self.tools):
            if lacking.intersection(tool.gives):
                lacking.update(tool.needs)
                chosen.insert(0, tool)
        for tool in chosen:
            if tool not in work.done:
                tool.run(work)
                work.done.append(tool)


def checksum(arrays: Iterable[np.ndarray], so_far: int = 0) -> int:
    """Continue a content check."""
    for array in arrays:
        so_far = zlib.crc32(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data, so_far)
    return so_far
