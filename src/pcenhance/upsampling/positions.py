"""From sparse positions to dense ones: allot, generate, then relax and project in turn."""

from collections.abc import Callable

import numpy as np

from pcenhance.upsampling.network import LearnedSurface
from pcenhance.upsampling.npm import draw_codes
from pcenhance.upsampling.slices import Over
from pcenhance.upsampling.spacing import allot, relax

RELAXATIONS = 3
_DOUBTFUL = 0.1  # spacings


def dense_positions(
    surface: LearnedSurface,
    total: int,
    rng: np.random.Generator,
    over: Over,
    relaxations: int = RELAXATIONS,
    progress: Callable[[float], None] = lambda done: None,
) -> np.ndarray:
    """(total, 3) float64, in the units of the patches."""
    patches = surface.patches
    counts, distances = allot(surface.areas, patches.neighbours, total, over)
    parents, codes = draw_codes(counts, rng)

    def generate(rows: slice) -> tuple[np.ndarray, ...]:
        own = parents[rows]
        offsets = surface.offsets(own, codes[rows]).detach().cpu().numpy()
        return _projected(surface, patches.xyz[own] + offsets * patches.spacing[own, None])

    def settle(rows: slice) -> tuple[np.ndarray, ...]:
        """Project the relaxed points, but take back a move to where the surface is in doubt."""
        landed = _projected(surface, relaxed[rows])
        back = landed[2] > np.maximum(doubts[rows], _DOUBTFUL)
        for new, old in zip(landed, (xyz, normals, doubts), strict=True):
            new[back] = old[rows][back]
        return landed

    xyz, normals, doubts = over(total, generate)
    for done in range(relaxations):
        progress((done + 1) / (relaxations + 1))
        relaxed = relax(xyz, normals, distances[parents], over)
        xyz, normals, doubts = over(total, settle)
    return xyz


def _projected(surface: LearnedSurface, xyz: np.ndarray) -> tuple[np.ndarray, ...]:
    moves, *rest = (part.detach().cpu().numpy().copy() for part in surface.project(xyz))
    return xyz + moves, *rest
