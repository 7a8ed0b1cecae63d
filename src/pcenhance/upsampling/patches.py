"""Each input point's neighbourhood, with its own axes and unit of length.

The network sees geometry only in these terms, so a cloud's pose, scale and origin do not matter.
"""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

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
    means, covariances = _moments(xyz, neighbours, spacing)
    frames = np.linalg.eigh(covariances)[1].transpose(0, 2, 1)[:, ::-1]
    signs = np.where(frames @ means[:, :, None] > 0, -1, 1)
    return np.ascontiguousarray(frames * signs, np.float32)


@kernel
def _moments(
    xyz: np.ndarray, neighbours: np.ndarray, spacing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means, covariances = np.zeros((len(neighbours), 3)), np.zeros((len(neighbours), 3, 3))
    for row in range(len(neighbours)):
        total = 0.0
        for other in neighbours[row]:
            edge = between(xyz, neighbours[row, 0], xyz, other, spacing[row])
            weight = 1 / (1 + dot(edge, edge) / 2) ** 3
            total += weight
            for a in range(3):
                means[row, a] += weight * edge[a]
                for b in range(3):
                    covariances[row, a, b] += weight * edge[a] * edge[b]
        for a in range(3):
            for b in range(3):
                covariances[row, a, b] -= means[row, a] * means[row, b] / total
    return means, covariances


Vector = tuple[float, float, float]
widen = np.float64  # in a kernel `float` keeps float32, and a tuple of mixed types has no index


@kernel
def between(starts: np.ndarray, start: int, ends: np.ndarray, end: int, unit: float) -> Vector:
    inverse = 1 / unit
    return (
        (ends[end, 0] - starts[start, 0]) * inverse,
        (ends[end, 1] - starts[start, 1]) * inverse,
        (ends[end, 2] - starts[start, 2]) * inverse,
    )


@kernel
def vector(rows: np.ndarray, row: int) -> Vector:
    return widen(rows[row, 0]), widen(rows[row, 1]), widen(rows[row, 2])


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def in_frame(frames: np.ndarray, row: int, v: Vector) -> Vector:
    return (
        frames[row, 0, 0] * v[0] + frames[row, 0, 1] * v[1] + frames[row, 0, 2] * v[2],
        frames[row, 1, 0] * v[0] + frames[row, 1, 1] * v[1] + frames[row, 1, 2] * v[2],
        frames[row, 2, 0] * v[0] + frames[row, 2, 1] * v[1] + frames[row, 2, 2] * v[2],
    )
