"""Each input point's neighbourhood, with its own axes and unit of length.

The network sees geometry only in these terms, so a cloud's pose, scale and origin do not matter.
"""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.grid.pca import moments
from pcenhance.grid.vectors import Vector, between, dot
from pcenhance.jit import kernel
from pcenhance.upsampling.slices import Over, at_once

NEIGHBOURS = 32  # the paper's k, the point itself included


@dataclass(frozen=True, eq=False)
class Patches:
    xyz: np.ndarray
    """(N, 3) float64, distinct."""
    tree: KDTree
    neighbours: np.ndarray
    """(N, k) int32, nearest first."""
    spacing: np.ndarray
    """(N,) the side of the square that each point would have on a flat, even surface."""
    frames: np.ndarray
    """(N, 3, 3) float32, whose rows are two tangents and the PCA normal."""

    @classmethod
    def of(cls, xyz: np.ndarray, over: Over = at_once) -> "Patches":
        tree = KDTree(xyz)

        def fit(rows: slice) -> tuple[np.ndarray, ...]:
            squares, neighbours = tree.query(xyz[rows], k=NEIGHBOURS, sqr_dists=True)
            spacing = np.sqrt(squares.mean(axis=1) * (2 * np.pi / NEIGHBOURS))
            return neighbours.astype(np.int32), spacing, local_frames(xyz, neighbours, spacing)

        return cls(xyz, tree, *over(len(xyz), fit))

    def __len__(self) -> int:
        return len(self.xyz)


def local_frames(xyz: np.ndarray, neighbours: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Principal axes, longest first, each pointing away from the neighbours' weighted mean."""
    means, scatters = _moments(xyz, neighbours, spacing)
    # Symmetric patches leave the axes open, and the network was trained on LAPACK's choice.
    frames = np.linalg.eigh(scatters)[1].transpose(0, 2, 1)[:, ::-1]
    signs = np.where(frames @ means[:, :, None] > 0, -1, 1)
    return np.ascontiguousarray(frames * signs, np.float32)


@kernel
def _moments(
    xyz: np.ndarray, neighbours: np.ndarray, spacing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means, scatters = np.empty((len(neighbours), 3)), np.empty((len(neighbours), 3, 3))
    count = neighbours.shape[1]
    edges, weights = np.empty((count, 3)), np.empty(count)
    for row in range(len(neighbours)):
        for rank in range(count):
            edge = between(xyz, neighbours[row, 0], xyz, neighbours[row, rank], spacing[row])
            edges[rank], weights[rank] = edge, 1 / (1 + dot(edge, edge) / 2) ** 3
        means[row], scatter = moments(edges, weights, count)
        scatters[row, 0], scatters[row, 1], scatters[row, 2] = scatter
    return means, scatters


@kernel
def in_frame(frames: np.ndarray, row: int, v: Vector) -> Vector:
    return (
        frames[row, 0, 0] * v[0] + frames[row, 0, 1] * v[1] + frames[row, 0, 2] * v[2],
        frames[row, 1, 0] * v[0] + frames[row, 1, 1] * v[1] + frames[row, 1, 2] * v[2],
        frames[row, 2, 0] * v[0] + frames[row, 2, 1] * v[1] + frames[row, 2, 2] * v[2],
    )
