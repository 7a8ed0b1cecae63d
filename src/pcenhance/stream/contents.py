"""What a stream holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from pcenhance.enhance.choice import Choice
from pcenhance.grid.voxelising import Grid

MAX_TILE_POINTS = 1_300_000
ENHANCERS = ("poge", "poae", "refinement")


@dataclass(frozen=True)
class Header:
    codec: str
    codec_identity: bytes
    scale: Fraction
    lossless: bool
    position_type: np.dtype
    grid: Grid
    colour_type: np.dtype | None = None
    colour_peak: float = 255.0
    qp: float | None = None
    models: Mapping[str, bytes] = field(default_factory=dict)
    """The identities of the ENHANCERS that the stream needs, by kind."""
    doubt: int | None = None
    """If there is refinement: see `enhance.refinement`."""
    properties: Mapping[str, np.dtype] = field(default_factory=dict)
    metadata: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def column_names(self) -> list[str]:
        colour = [] if self.colour_type is None else ["red", "green", "blue"]
        return ["x", "y", "z", *colour, *self.properties]


@dataclass(frozen=True)
class Tile:
    points: int
    """How many it decodes to: K, where PoGE is on."""
    cells: int = 0
    """0 for a tile of points that are stored in columns alone."""
    origin: tuple[int, ...] = (0, 0, 0)
    choice: Choice | None = None
    strengths: tuple[int, int] = (0, 0)
    """PoAE's, for luma and chroma."""
    geometry: bytes = b""
    refinement: bytes = b""
    colour: bytes = b""
    repeats: bytes = b""
    """A column: the points in each cell, less one."""
    columns: Mapping[int, bytes] = field(default_factory=dict)
    """By place in `Header.column_names`: how the values differ from what the codec gives."""


@dataclass(frozen=True)
class Stream:
    header: Header
    tiles: Sequence[Tile]
    content_check: int
    """A CRC-32 of the voxels that carry colour and of their colours as the codec returns them."""

    @property
    def points(self) -> int:
        return sum(tile.points for tile in self.tiles)
