"""One tile of voxels as a chunk, in two steps, so that several QPs can be tried on one geometry."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from pcenhance.colours import ColourRange
from pcenhance.enhance import poae
from pcenhance.enhance.sampling import sample_rows
from pcenhance.grid.tiles import CoarseTile
from pcenhance.grid.voxelising import Grid
from pcenhance.pipeline.encoder.previews import with_top_levels
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream.contents import Chunk, Extent
from pcenhance.stream.tool import Plan, Tool, checksum
from pcenhance.tools.cells import OctreeCells, Tmc13Cells
from pcenhance.tools.colour import BuiltinColour, Levels, Poae, Tmc13Colour
from pcenhance.tools.grid import OwnGrid

_FEWEST_TRIED, _POINTS_FOR_EACH_TRIED, _TRIAL_BLOCK_BITS = 10_000, 16, 7


def brief_trial(points: int) -> int:
    """How many of a tile's points to try a choice on, if it is one of many tiles."""
    return max(points // _POINTS_FOR_EACH_TRIED, _FEWEST_TRIED)


def cell_tools(
    tile: CoarseTile, scale: Fraction, grid: Grid, codec: str, toolkit: Toolkit
) -> list[Tool]:
    kind = Tmc13Cells if codec == "tmc13" else OctreeCells
    data = toolkit.codec(codec).encode_geometry(tile.cells)
    cells = kind(scale, len(tile.cells), toolkit.identity(kind.name), data)
    own = Grid(grid.lattice, grid.whole)
    return [cells] if own == Grid() else [OwnGrid(own), cells]


@dataclass(frozen=True, eq=False)
class Shaped:
    """A tile that waits for its colour to be coded."""

    extent: Extent
    geometry: Sequence[Tool]
    voxels: np.ndarray
    """The set that carries the colours."""
    rgb: np.ndarray | None
    """8 bits of `colours`."""
    colours: ColourRange
    others: Sequence[Tool] = ()
    """For the remaining columns."""
    checked: Sequence[np.ndarray] = field(default=())
    """What those add to the content check."""
    preview: tuple[np.ndarray, np.ndarray | None] | None = None
    """The cells and their colours, if the tile is to have a preview."""

    def finish(self, codec: str, qp: float | None, enhance: bool, toolkit: Toolkit) -> Chunk:
        """With no `qp`, the colour is lossless."""
        tools, checked = [*self.geometry], [self.voxels]
        if self.rgb is not None:
            kind = Tmc13Colour if codec == "tmc13" else BuiltinColour
            data, decoded = toolkit.codec(codec).encode_colour(self.voxels, self.rgb, qp)
            tools.append(kind(qp, toolkit.identity(kind.kind), data))
            checked.append(decoded)
            if enhance and qp is not None:
                ops = toolkit.network("poae")
                rows: slice | np.ndarray = slice(None)
                if self.preview is not None:
                    rows = sample_rows(self.voxels, brief_trial(len(decoded)), _TRIAL_BLOCK_BITS)
                strengths = poae.choose_strengths(
                    ops, self.voxels[rows], decoded[rows], qp, codec, self.rgb[rows]
                )
                tools += [Poae(strengths, toolkit.identity("poae"))] if any(strengths) else []
            tools.append(Levels(self.colours))
        plan = Plan((*tools, *self.others))
        chunk = Chunk(self.extent, plan, checksum([*checked, *self.checked]))
        return chunk if self.preview is None else with_top_levels(chunk, *self.preview, toolkit)
