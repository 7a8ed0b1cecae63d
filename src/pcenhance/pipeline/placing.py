"""The encoder's side of turning cells into points: by refinement, or by PoGE if it gains."""

from dataclasses import replace

import numpy as np

from pcenhance.enhance import poge, poge_choice, poge_network, refinement
from pcenhance.enhance.sampling import sample_rows
from pcenhance.grid import morton, scaling
from pcenhance.grid.tiles import Mosaic
from pcenhance.grid.voxelising import Grid
from pcenhance.nn.entropy import Encoder
from pcenhance.nn.exact import ExactOps
from pcenhance.pipeline import geometry
from pcenhance.pipeline.geometry import Frame, Placed
from pcenhance.pipeline.source import Source
from pcenhance.stream import columns
from pcenhance.stream.contents import MAX_TILE_POINTS, Choice

_DENSE_TRIAL, _SPARSE_TRIAL = (80_000, 4), (25_000, 6)
"""The voxels in a trial, and the bits of the width of the cubes of cells that it is made of."""
_PROPERTY_SAMPLE = 20_000


def refined(
    ops: ExactOps, mosaic: Mosaic, index: int, grid: Grid, source: Source, doubt: int
) -> tuple[bytes, Placed]:
    frame, coder = Frame.of(mosaic, index, grid), Encoder()
    # A cell's first voxel is odd, so the next coordinates up are its children's in an octree.
    voxels = morton.voxel_set(source.distinct_voxels - (frame.first_voxel - 1))
    masks = morton.child_masks(frame.cells.keys[frame.cells.own], voxels, 0)
    positions = refinement.refine(ops, coder, frame.cells, len(voxels), doubt, masks)
    return coder.finish(), frame.place(positions)


def enhanced(
    ops: ExactOps, mosaic: Mosaic, index: int, grid: Grid, source: Source, thrifty: bool
) -> tuple[Choice, Placed] | None:
    """Where every point pays for its properties, PoGE adds points only to a dense cloud, and not
    even then if it must be `thrifty`."""
    frame, scale = Frame.of(mosaic, index, grid), mosaic.scale
    own, count = frame.cells.keys[frame.cells.own], len(source.merged.voxels)
    density = poge_network.density_code(count, len(own), scale)
    views = poge_choice.affordable_views(scale)
    sparse = density > 2 * poge_network.DENSITY_STEPS
    voxels, bits = _SPARSE_TRIAL if sparse else _DENSE_TRIAL
    rows = sample_rows(own, len(own) * voxels // count, bits)

    # PoGE often has nothing to give a sparse cloud, so there the trial runs first and alone.
    candidates = None
    if sparse and 2 * len(rows) < len(own):
        part = replace(frame.cells, keys=own[rows], own=np.arange(len(rows)))
        tried = poge.predict(ops, part, density, views)
    else:
        candidates = poge.predict(ops, frame.cells, density, views)
        tried = candidates.take(rows)
    plain = geometry.middles(morton.to_xyz(own[rows]) + frame.first_cell, mosaic, grid)
    trial = poge_choice.Trial(
        tried,
        original=_original(source, frame, grid, np.unique(own[rows] >> 3 * bits), bits),
        plain=plain - frame.first_voxel * poge.SUBSTEPS,
        whole=grid.whole,
        coloured=source.cloud.rgb is not None,
        may_fill=not ((sparse or thrifty) and _has_costly_properties(source)),
    )
    if (found := poge_choice.choose(trial, density, views)) is None:
        return None
    choice, share = found
    candidates = candidates or poge.predict(ops, frame.cells, density, views)
    ranking = candidates.ranked(choice.evenness, choice.block)
    wanted = min(count * share // poge_choice.ALL, MAX_TILE_POINTS)
    return choice, frame.place(ranking.top(ranking.feasible(wanted)))


def _has_costly_properties(source: Source) -> bool:
    """Whether they take over a bit for each point."""
    stride = -(-len(source.cloud) // _PROPERTY_SAMPLE)
    sample = [values[::stride] for values in source.cloud.properties.values()]
    return sum(8 * len(columns.pack(values)) / len(values) for values in sample) > 1


def _original(source: Source, frame: Frame, grid: Grid, cubes: np.ndarray, bits: int) -> np.ndarray:
    """A true position for each voxel in some cubes of cells, in SUBSTEPS of the frame."""
    cells = scaling.cells_of(source.distinct_voxels, frame.cells.scale) - frame.first_cell
    inside = np.isin(morton.to_keys(cells) >> 3 * bits, cubes)
    xyz = source.cloud.xyz[source.merged.starts[inside]]
    voxels = (xyz - np.array(grid.lattice.offset)) / grid.lattice.scale - frame.first_voxel
    return np.rint(voxels * poge.SUBSTEPS)
