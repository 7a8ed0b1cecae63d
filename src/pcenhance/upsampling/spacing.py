"""Pushing apart the new points that crowd."""

import numpy as np

from pcenhance.grid.vectors import between, dot, moved, vector
from pcenhance.jit import kernel
from pcenhance.upsampling.exact import unsigned
from pcenhance.upsampling.patches import put
from pcenhance.upsampling.search import Tree
from pcenhance.upsampling.slices import in_slices

HEXAGONAL = 1.074569931823542  # (4/3)^¼: the distance between points of unit area each, at best
_RIVALS = 10
_SWEEPS = 5  # after more, points meet others that are not their rivals
_REACH = 1.15  # in distances: a slight squeeze, which closes gaps
_PUSH = 0.27  # a stronger one overshoots, and drifts in the order of the rows
_BLOCK = 1 << 15  # rows that see each other move


def relax(xyz: np.ndarray, normals: np.ndarray, cells: np.ndarray, threads: int = 1) -> np.ndarray:
    """The points that have normals, slid along their tangent planes until each has an area of about
    `cells`. Any further points stay, and only repel."""
    tree, width = Tree(xyz), min(_RIVALS + 1, len(xyz))
    tightness = 1 / (cells * (_REACH * HEXAGONAL * _REACH * HEXAGONAL))

    def repel(rows: slice) -> tuple[np.ndarray]:
        return (_repel(xyz, normals, tightness, tree.nearest(xyz[rows], width)[1], rows.start),)

    return in_slices(threads, _BLOCK)(len(normals), repel)[0]


@kernel
def _repel(
    xyz: np.ndarray, normals: np.ndarray, tightness: np.ndarray, rivals: np.ndarray, start: int
) -> np.ndarray:
    """Move the block of rows that `rivals` is for. `tightness` is one over the square of the
    distance at which points begin to repel."""
    stop = start + len(rivals)
    block = xyz[start:stop].copy()
    for _ in range(_SWEEPS):
        for row in range(unsigned(start), unsigned(stop)):
            own, step = unsigned(row - start), (0.0, 0.0, 0.0)
            for rank in range(1, rivals.shape[1]):
                other = unsigned(rivals[own, rank])
                inside = unsigned(other - start)
                if inside < len(block):
                    away = between(block, inside, block, own, 1.0)
                else:
                    away = between(xyz, other, block, own, 1.0)
                # The lesser reach, or a sparse region's points would flee from a dense one.
                square = dot(away, away) * max(tightness[row], tightness[other])
                step = moved(step, away, max(1 - square, 0.0) / (square + 0.1))
            normal = vector(normals, row)
            step = moved(step, normal, -dot(step, normal))
            put(block, own, moved(vector(block, own), step, _PUSH))
    return block
