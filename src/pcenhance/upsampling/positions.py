"""From sparse positions to dense ones: allot, generate, then relax and project in turn."""

from collections.abc import Callable

import numpy as np

from pcenhance.jit import kernel
from pcenhance.upsampling.allotment import Density, allot, whole
from pcenhance.upsampling.npm import draw_codes
from pcenhance.upsampling.shapes import dots
from pcenhance.upsampling.slices import Over, at_once
from pcenhance.upsampling.spacing import relax
from pcenhance.upsampling.spans import Spans
from pcenhance.upsampling.surface import Surface
from pcenhance.upsampling.wires import narrow

_RELAXATIONS = 2
_SAFE, _RISKY = 0.015, 0.1  # in input spacings
_SLIGHT = 0.25  # in output spacings: so short a slide from a safe place stays on the surface


def dense_positions(
    surface: Surface,
    spans: Spans,
    density: Density,
    own: np.ndarray,
    seed: int,
    over: Over = at_once,
    threads: int = 1,
    progress: Callable[[float], None] = lambda done: None,
) -> np.ndarray:
    """The new points of the input points that are `own`. All is in the units of the patches."""
    patches = surface.patches
    count = len(patches)
    # A span takes the place of half of its start's cell.
    cell_areas = surface.areas * (1 - np.bincount(spans.starts, minlength=count) / 2).clip(0)
    areas = cell_areas + np.bincount(spans.starts, spans.areas, count)
    shares, cells = allot(areas, _means(areas, patches.neighbours), own, density)
    # The pieces of the surface are each point's cell, and then each span.
    owners = np.concatenate([np.arange(count), spans.starts])
    shares = (shares / areas)[owners] * np.concatenate([cell_areas, spans.areas])
    counts = np.empty(len(owners), np.int64)
    for side in own[owners], ~own[owners]:
        counts[side] = whole(shares[side])
    parents = np.repeat(owners, counts)
    codes = draw_codes(counts[:count], surface.deviations, seed)
    between = spans.filled(patches.xyz, counts[count:], seed)
    fixed = np.concatenate([between, patches.xyz]) if density.keep_input else between
    cells = np.concatenate([cells[parents], cells]) if density.keep_input else cells[parents]

    def generate(rows: slice) -> tuple[np.ndarray, ...]:
        """A copy that lands where the surface is in doubt tries again nearer to its parent."""
        copies = surface.copies(parents[rows], codes[rows])
        landed = surface.project(copies, parents[rows])
        if len(again := np.flatnonzero(landed[2] > _RISKY)):
            near = parents[rows][again]
            retried = surface.project((copies[again] + patches.xyz[near]) / 2, near)
            for new, old in zip(retried, landed, strict=True):
                old[again] = new
        return landed

    def settle(rows: slice) -> tuple[np.ndarray, ...]:
        """Project the relaxed points, but take back a move to where the surface is in doubt."""
        steps = relaxed[rows] - xyz[rows]
        far = dots(steps, steps) > _SLIGHT * _SLIGHT * cells[rows]
        again = rows.start + np.flatnonzero(far | (risks[rows] > _SAFE))
        if len(again):
            landed, facing, risk = surface.project(relaxed[again], parents[again])
            good = risk <= np.maximum(risks[again], _RISKY)
            relaxed[again] = np.where(good[:, None], landed, xyz[again])
            normals[again[good]], risks[again[good]] = facing[good], risk[good]
        return ()

    if len(codes):
        xyz, normals, risks = over(len(codes), generate)
        for done in range(_RELAXATIONS):
            progress((done + 1) / (_RELAXATIONS + 1))
            relaxed = relax(np.concatenate([xyz, fixed]), normals, cells, threads)
            over(len(codes), settle)
            xyz = relaxed
        narrow(xyz, parents[: len(xyz)], patches, over)
        between = np.concatenate([xyz, between])
    return between if own.all() else between[own[parents]]


@kernel
def _means(values: np.ndarray, table: np.ndarray) -> np.ndarray:
    result = np.zeros(len(table))
    for row in range(len(table)):
        for rank in range(table.shape[1]):
            result[row] += values[table[row, rank]]
    return result / table.shape[1]
