"""The encoder's side of turning cells into points: by refinement, or by PoGE if it gains."""

from dataclasses import replace
from functools import partial

import numpy as np
import zstandard

from pcenhance.enhance import closing_choice, poge, poge_choice, poge_network, refinement
from pcenhance.enhance.sampling import sample_rows
from pcenhance.grid import morton, scaling
from pcenhance.nn.entropy import Encoder
from pcenhance.parallel import side_by_side
from pcenhance.pipeline.encoder.tiling import brief_trial
from pcenhance.pipeline.encoder.voxelised import Voxelised
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream.contents import MAX_CHUNK_ROWS
from pcenhance.tools.closing import ClosedPoge
from pcenhance.tools.placement import Placed, Window, middles
from pcenhance.tools.voxels import Poge, Refinement

_DENSE_TRIAL, _SPARSE_TRIAL = (80_000, 4), (25_000, 6)
"""The voxels in a trial, and the bits of the width of the cubes of cells that it is made of."""
_PROPERTY_SAMPLE = 20_000


def refined(
    window: Window, source: Voxelised, doubt: int, toolkit: Toolkit
) -> tuple[Refinement, Placed]:
    ops, coder = toolkit.network("refinement"), Encoder()
    # A cell's first voxel is odd, so the next coordinates up are its children's in an octree.
    voxels = morton.voxel_set(source.distinct_voxels - (window.first_voxel - 1))
    masks = morton.child_masks(window.cells.keys[window.cells.own], voxels, 0)
    positions = refinement.refine(ops, coder, window.cells, len(voxels), doubt, masks)
    return Refinement(toolkit.identity("refinement"), doubt, coder.finish()), window.place(
        positions
    )


def enhanced(
    window: Window, source: Voxelised, toolkit: Toolkit, *, thrifty: bool, closes: bool, brief: bool
) -> tuple[Poge | ClosedPoge, Placed] | None:
    """Where every point pays for its properties, PoGE adds points only to a dense cloud, and not
    even then if it must be `thrifty`. If it `closes`, it leaves no sieve, at a small cost in D1."""
    ops, scale, grid = toolkit.network("poge"), window.cells.scale, source.grid
    own, count = window.cells.keys[window.cells.own], len(source.merged.voxels)
    density = poge_network.density_code(count, len(own), scale)
    views = poge.affordable_views(scale)
    sparse = density > 2 * poge_network.DENSITY_STEPS
    voxels, bits = _SPARSE_TRIAL if sparse else _DENSE_TRIAL
    voxels = min(voxels, brief_trial(count) * (1 if sparse else 3)) if brief else voxels
    rows = sample_rows(own, len(own) * voxels // count, bits)

    # PoGE often has nothing to give a sparse cloud, so there the trial runs first and alone.
    candidates, most = None, count * poge_choice.MOST // poge_choice.ALL
    if sparse and 2 * len(rows) < len(own):
        part = replace(window.cells, keys=own[rows], own=np.arange(len(rows)))
        tried = poge.predict(ops, part, density, views)
    else:
        candidates = poge.predict(ops, window.cells, density, views, most)
        tried = candidates.take(rows)
    plain = middles(morton.to_xyz(own[rows]) + window.first_cell, scale, grid)
    trial = poge_choice.Trial(
        tried,
        original=_original(source, window, np.unique(own[rows] >> 3 * bits), bits),
        plain=plain - window.first_voxel * poge.SUBSTEPS,
        whole=grid.whole,
        coloured=source.cloud.rgb is not None,
        may_fill=not ((sparse or thrifty) and _has_costly_properties(source)),
    )
    if (found := poge_choice.choose(trial, density, views, toolkit.threads)) is None:
        return None
    choice, share = found
    candidates = candidates or poge.predict(ops, window.cells, density, views, most)
    ranking = candidates.ranked(choice.evenness, choice.block)
    wanted = min(count * share // poge_choice.ALL, MAX_CHUNK_ROWS)
    tool = Poge(toolkit.identity("poge"), density, views, choice.evenness, choice.block)
    positions = ranking.top(ranking.feasible(wanted))
    if not closes or sparse or choice.block:
        return tool, window.place(positions)

    def close() -> closing_choice.Closure | None:
        original = source.distinct_voxels - window.first_voxel
        return closing_choice.choose(ranking, positions, original, MAX_CHUNK_ROWS, toolkit.threads)

    closed, placed = side_by_side(close, partial(window.place, positions), toolkit.threads)
    if closed is None:
        return tool, placed
    return ClosedPoge(tool, closed.plugs), window.place(closed.positions)


def _has_costly_properties(source: Voxelised) -> bool:
    """Whether they take over a bit for each point."""
    stride = -(-len(source.cloud) // _PROPERTY_SAMPLE)
    sample = [values[::stride] for values in source.cloud.properties.values()]
    return sum(8 * len(zstandard.compress(values.tobytes())) / len(values) for values in sample) > 1


def _original(source: Voxelised, window: Window, cubes: np.ndarray, bits: int) -> np.ndarray:
    """A true position for each voxel in some cubes of cells, in SUBSTEPS of the window."""
    cells = scaling.cells_of(source.distinct_voxels, window.cells.scale) - window.first_cell
    inside = np.isin(morton.to_keys(cells) >> 3 * bits, cubes)
    xyz = source.cloud.xyz.take(source.merged.starts[inside], axis=0)
    lattice = source.grid.lattice
    voxels = (xyz - np.array(lattice.offset)) / lattice.scale - window.first_voxel
    return np.rint(voxels * poge.SUBSTEPS)
