"""Each input point's neighbourhood, with its own axes and unit of length.

The network sees geometry only in these terms, so a cloud's pose, scale and origin do not matter.
"""

from dataclasses import dataclass

import numpy as np

from pcenhance.grid.pca import Matrix, moments
from pcenhance.grid.vectors import Vector, between, dot, moved, scaled
from pcenhance.jit import helper, kernel
from pcenhance.upsampling.search import Tree
from pcenhance.upsampling.slices import Over, at_once

NEIGHBOURS = 32  # the paper's k, the point itself included
_JACOBI_SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Patches:
    xyz: np.ndarray
    """(N, 3) float64, distinct."""
    tree: Tree
    neighbours: np.ndarray
    """(N, k) int32, nearest first."""
    spacing: np.ndarray
    """(N,) the side of the square that each point would have on a flat, even surface."""
    frames: np.ndarray
    """(N, 3, 3) float32, whose rows are two tangents and the PCA normal."""

    @classmethod
    def of(cls, xyz: np.ndarray, over: Over = at_once) -> "Patches":
        tree = Tree(xyz)

        def fit(rows: slice) -> tuple[np.ndarray, ...]:
            neighbours = tree.nearest(tree.xyz[rows], NEIGHBOURS)[1]
            return neighbours, *fitted(tree.xyz, neighbours)

        return cls(tree.xyz, tree, *over(len(xyz), fit))

    def __len__(self) -> int:
        return len(self.xyz)


@kernel
def fitted(xyz: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spacings, and principal axes, longest first, each pointing away from the neighbours' weighted
    mean. The first of each row of neighbours is the point itself."""
    rows, count = neighbours.shape
    spacing, frames = np.empty(rows), np.empty((rows, 3, 3), np.float32)
    edges, weights = np.empty((count, 3)), np.empty(count)
    for row in range(rows):
        own, total = neighbours[row, 0], 0.0
        for rank in range(count):
            edge = between(xyz, own, xyz, neighbours[row, rank], 1.0)
            total += dot(edge, edge)
        spacing[row] = np.sqrt(total * 2 * np.pi) / count
        for rank in range(count):
            edge = between(xyz, own, xyz, neighbours[row, rank], spacing[row])
            falling = 1 + dot(edge, edge) / 2
            edges[rank, 0], edges[rank, 1], edges[rank, 2] = edge
            weights[rank] = 1 / (falling * falling * falling)
        mean, scatter = moments(edges, weights, count)
        axes = eigen(scatter)[1]
        for axis in range(3):
            sign = -1 if dot(axes[axis], mean) > 0 else 1
            for each in range(3):
                frames[row, axis, each] = sign * axes[axis][each]
    return spacing, frames


@helper
def eigen(scatter: Matrix) -> tuple[Vector, Matrix]:
    """Eigenvalues, largest first, and unit vectors. Jacobi's turns need only square roots."""
    a, b, c = scatter[0][0], scatter[1][1], scatter[2][2]
    ab, bc, ca = scatter[0][1], scatter[1][2], scatter[0][2]
    u, v, w = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    for _ in range(3 * _JACOBI_SWEEPS):
        if abs(ab) > 1e-9 * (a + b + c):
            half = (b - a) / 2
            tangent = ab / (half + np.copysign(np.sqrt(half * half + ab * ab), half))
            cosine = 1 / np.sqrt(1 + tangent * tangent)
            sine = tangent * cosine
            a, b, ab = a - tangent * ab, b + tangent * ab, 0.0
            ca, bc = cosine * ca - sine * bc, sine * ca + cosine * bc
            u, v = moved(scaled(u, cosine), v, -sine), moved(scaled(v, cosine), u, sine)
        a, b, c, ab, bc, ca, u, v, w = b, c, a, bc, ca, ab, v, w, u
    if a < b:
        a, b, u, v = b, a, v, u
    if b < c:
        b, c, v, w = c, b, w, v
    if a < b:
        a, b, u, v = b, a, v, u
    return (a, b, c), (u, v, w)


@helper
def axes_of(frames: np.ndarray, row: int) -> Matrix:
    return _axis(frames, row, 0), _axis(frames, row, 1), _axis(frames, row, 2)


@helper
def _axis(frames: np.ndarray, row: int, axis: int) -> Vector:
    x, y, z = frames[row, axis, 0], frames[row, axis, 1], frames[row, axis, 2]
    return np.float64(x), np.float64(y), np.float64(z)


@helper
def to_local(axes: Matrix, v: Vector) -> Vector:
    return dot(axes[0], v), dot(axes[1], v), dot(axes[2], v)


@helper
def to_world(axes: Matrix, v: Vector) -> Vector:
    return moved(moved(scaled(axes[0], v[0]), axes[1], v[1]), axes[2], v[2])


@helper
def unit(v: Vector) -> Vector:
    return scaled(v, 1 / np.sqrt(dot(v, v) + 1e-30))


@helper
def put(rows: np.ndarray, row: int, v: Vector) -> None:
    rows[row, 0], rows[row, 1], rows[row, 2] = v
