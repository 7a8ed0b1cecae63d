"""CD, HD, JSD and P2F, by the protocol of the PU-GAN upsampling benchmark."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.errors import InputError
from pcenhance.io.mesh import read_mesh
from pcenhance.jit import kernel

_GRID = 28  # nodes along each axis of JSD's grid


@dataclass(frozen=True)
class ShapeMetrics:
    """Each cloud is first centred on its own mean and scaled to its own largest radius."""

    cd: float
    """Chamfer distance: the mean squared distance to the other cloud, summed over both ways."""
    hd: float
    """Hausdorff distance: the largest squared distance, summed over both ways."""
    jsd: float
    """Jensen-Shannon divergence, in bits, between the clouds' counts on a 28³ grid."""


def shape_metrics(reference_xyz: np.ndarray, output_xyz: np.ndarray) -> ShapeMetrics:
    reference, output = in_unit_ball(reference_xyz), in_unit_ball(output_xyz)
    there = KDTree(reference).query(output, sqr_dists=True)[0]
    back = KDTree(output).query(reference, sqr_dists=True)[0]
    return ShapeMetrics(
        cd=float(there.mean() + back.mean()),
        hd=float(there.max() + back.max()),
        jsd=_divergence(reference, output),
    )


def point_to_face(xyz: np.ndarray, mesh_path: Path | str) -> float:
    """P2F: the mean distance from the points to the mesh's triangles, in the mesh's coordinates."""
    triangles = np.array(read_mesh(mesh_path).triangles)
    if not len(triangles) or not np.isfinite(triangles).all():
        raise InputError(f"the mesh {mesh_path} has no faces, or a vertex that is not finite")
    return float(distances_to_triangles(xyz, triangles).mean())


def distances_to_triangles(xyz: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """The exact distance from each of (N, 3) points to the nearest of (T, 3, 3) triangles."""
    return _search(_positions(xyz), *_box_tree(np.asarray(triangles, np.float64)))


def in_unit_ball(xyz: np.ndarray) -> np.ndarray:
    """Centred on the mean and divided by the largest radius."""
    xyz = _positions(xyz)
    centred = xyz - xyz.mean(axis=0)
    return centred / (np.linalg.norm(centred, axis=1).max() or 1.0)


def _positions(xyz: np.ndarray) -> np.ndarray:
    if not len(xyz):
        raise InputError("a cloud with no points cannot be measured")
    return np.ascontiguousarray(xyz, np.float64)


def _divergence(reference: np.ndarray, output: np.ndarray) -> float:
    nodes = np.indices((_GRID,) * 3).reshape(3, -1).T * (2 / (_GRID - 1)) - 1
    nodes = nodes[np.linalg.norm(nodes, axis=1) <= 1]
    tree = KDTree(nodes)
    p, q = (
        np.bincount(tree.query(xyz)[1], minlength=len(nodes)) / len(xyz)
        for xyz in (reference, output)
    )
    return _entropy((p + q) / 2) - (_entropy(p) + _entropy(q)) / 2


def _entropy(shares: np.ndarray) -> float:
    shares = shares[shares > 0]
    return float(-(shares * np.log2(shares)).sum())


def _box_tree(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The leaves' triangles, and the corners of boxes in which node n holds 2n and 2n + 1."""
    leaves = 1 << (len(triangles) - 1).bit_length()
    order = np.arange(leaves) % len(triangles)
    centres = triangles.mean(axis=1)
    for level in range(leaves.bit_length() - 1):
        groups = order.reshape(1 << level, -1)
        members = centres[groups]
        longest = np.ptp(members, axis=1).argmax(axis=1)
        along = members[np.arange(len(groups)), :, longest]
        order = np.take_along_axis(groups, along.argsort(axis=1), axis=1).ravel()
    triangles = triangles[order]
    low, high = np.zeros((2, 2 * leaves, 3))
    low[leaves:], high[leaves:] = triangles.min(axis=1), triangles.max(axis=1)
    while leaves := leaves // 2:
        children = slice(2 * leaves, 4 * leaves)
        low[leaves : 2 * leaves] = low[children].reshape(-1, 2, 3).min(axis=1)
        high[leaves : 2 * leaves] = high[children].reshape(-1, 2, 3).max(axis=1)
    return triangles, low, high


@kernel
def _search(
    xyz: np.ndarray, triangles: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    distances = np.empty(len(xyz))
    stack = np.empty(64, np.int64)
    for row in range(len(xyz)):
        point, best = xyz[row], np.inf
        stack[0], height = 1, 1
        while height:
            height -= 1
            node = stack[height]
            if _to_box(point, low[node], high[node]) >= best:
                continue
            if node >= len(triangles):
                best = min(best, _to_triangle(point, triangles[node - len(triangles)]))
                continue
            near, far = 2 * node, 2 * node + 1
            if _to_box(point, low[far], high[far]) < _to_box(point, low[near], high[near]):
                near, far = far, near
            stack[height], stack[height + 1] = far, near
            height += 2
        distances[row] = np.sqrt(best)
    return distances


@kernel
def _to_box(point: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """The squared distance, as in `_to_triangle`."""
    square = 0.0
    for axis in range(3):
        square += max(low[axis] - point[axis], point[axis] - high[axis], 0.0) ** 2
    return square


@kernel
def _to_triangle(point: np.ndarray, corners: np.ndarray) -> float:
    a, b, c = corners[0], corners[1], corners[2]
    bb, bc, cc = _inner(a, b, b), _inner(a, b, c), _inner(a, c, c)
    pb, pc = _inner(a, point, b), _inner(a, point, c)
    determinant = bb * cc - bc * bc
    if determinant > 1e-14 * bb * cc:
        u, v = (pb * cc - pc * bc) / determinant, (pc * bb - pb * bc) / determinant
        if u >= 0 and v >= 0 and u + v <= 1:
            return max(_inner(a, point, point) - u * pb - v * pc, 0.0)
    return min(_to_edge(point, a, b), _to_edge(point, b, c), _to_edge(point, c, a))


@kernel
def _to_edge(point: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    length, along = _inner(a, b, b), _inner(a, point, b)
    share = min(max(along / length, 0.0), 1.0) if length else 0.0
    return max(_inner(a, point, point) - share * (2 * along - share * length), 0.0)


@kernel
def _inner(origin: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    """(a − origin) · (b − origin)."""
    total = 0.0
    for axis in range(3):
        total += (a[axis] - origin[axis]) * (b[axis] - origin[axis])
    return total
