"""Meshes as training surfaces: posed at random, smoothed, wrinkled, lit and sampled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from pcenhance.io.mesh import read_mesh
from pcenhance.jit import kernel

_MAX_TRIANGLES = 700_000


@dataclass(frozen=True, eq=False)
class Surface:
    corners: np.ndarray
    """(T, 3, 8) float32: each corner's position, normal and texture coordinates."""
    texture: np.ndarray | None
    """(H, W, 3) uint8."""

    @property
    def positions(self) -> np.ndarray:
        return self.corners[:, :, :3]

    @property
    def areas(self) -> np.ndarray:
        a, b, c = self.positions.transpose(1, 0, 2)
        return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


@dataclass(frozen=True, eq=False)
class Hits:
    """Points on a surface."""

    triangles: np.ndarray  # (N,)
    shares: np.ndarray  # (N, 2) float32, the weights of the second and third corners

    def take(self, rows: np.ndarray) -> "Hits":
        return Hits(self.triangles[rows], self.shares[rows])


def load_surface(path: Path) -> Surface | None:
    """The mesh in `path`, or None if it has no faces."""
    mesh = read_mesh(path)
    if not len(mesh.faces):
        return None
    # Normals of the welded mesh, so that smoothing opens no cracks along texture seams.
    welded = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    welded.merge_vertices()
    material = getattr(mesh.visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    uv = getattr(mesh.visual, "uv", None)
    if image is None or uv is None:
        texture, uv = None, np.zeros((len(mesh.vertices), 2))
    else:
        texture = np.array(image.convert("RGB"))
    parts = mesh.triangles - mesh.centroid, welded.vertex_normals[welded.faces], uv[mesh.faces]
    return Surface(np.concatenate(parts, axis=2).astype(np.float32), texture)


def pose(surface: Surface, area: float, rng: np.random.Generator) -> Surface:
    """The surface turned, scaled to `area` square voxels, and mostly smoothed and wrinkled."""
    upright = Rotation.from_euler("y", rng.uniform(0, 2 * np.pi))
    turn = (upright if rng.random() < 0.3 else Rotation.random(rng=rng)).as_matrix()
    corners = surface.corners.copy()
    corners[:, :, :3] = corners[:, :, :3] @ turn * np.sqrt(area / surface.areas.sum())
    corners[:, :, 3:6] = corners[:, :, 3:6] @ turn
    longest = np.linalg.norm(corners[:, :, :3] - corners[:, [1, 2, 0], :3], axis=2).max(axis=1)
    edge = rng.uniform(3, 6)
    while (np.ceil(longest / edge) ** 2).sum() > _MAX_TRIANGLES + len(longest):
        edge *= 1.2
    splits = np.ceil(longest / edge).astype(np.int64)
    corners = _subdivide(corners, splits, 0.75 if rng.random() < 0.8 else 0.0)
    if rng.random() < 0.6:
        flat = corners.reshape(-1, 8)
        flat[:, :3] += waves(flat[:, :3], (10, 120), rng.uniform(0.02, 0.14), rng)
    return Surface(corners, surface.texture)


def waves(
    xyz: np.ndarray, lengths: tuple[float, float], slope: float, rng: np.random.Generator
) -> np.ndarray:
    """(N, 3) smooth random displacements: a dozen plane waves, each about as steep as `slope`."""
    length = np.exp(rng.uniform(np.log(lengths[0]), np.log(lengths[1]), 12))
    direction = rng.normal(size=(3, 12))
    number = (direction / np.linalg.norm(direction, axis=0) * 2 * np.pi / length).astype(np.float32)
    height = rng.normal(size=(12, 3)) * (slope * length / (2 * np.pi))[:, None]
    phase = rng.uniform(0, 2 * np.pi, 12).astype(np.float32)
    return np.sin(xyz @ number + phase) @ height.astype(np.float32)


def scatter(surface: Surface, density: float, rng: np.random.Generator) -> Hits:
    """`density` uniformly random points for each square voxel."""
    areas = surface.areas
    triangles = np.repeat(np.arange(len(areas)), rng.poisson(areas * density))
    shares = rng.random((len(triangles), 2), np.float32)
    folded = shares[:, 0] + shares[:, 1] > 1
    return Hits(triangles, np.where(folded[:, None], 1 - shares, shares))


def rasterise(pixels: np.ndarray) -> tuple[Hits, np.ndarray]:
    """Every hit of the rays through whole pixels of (T, 3, 2) triangles, and its (N, 2) pixel."""
    found = np.empty((0, 5), np.float32)
    found = np.empty((_rasterise(pixels, found), 5), np.float32)
    _rasterise(pixels, found)
    return Hits(found[:, 0].astype(np.int64), found[:, 1:3].copy()), found[:, 3:].astype(np.int64)


def positions_at(surface: Surface, hits: Hits) -> np.ndarray:
    return _interpolate(surface.corners, hits.triangles, hits.shares, 0, 3)


def colours_at(surface: Surface, hits: Hits, light: np.ndarray) -> np.ndarray:
    """(N, 3) floats up to 255: the texture, shaded as a capture is by a light along `light`."""
    assert surface.texture is not None
    values = _interpolate(surface.corners, hits.triangles, hits.shares, 3, 8)
    shade = 1 - np.linalg.norm(light) + values[:, :3] @ light.astype(np.float32)
    return _look_up(surface.texture, values) * shade[:, None].astype(np.float32)


@kernel
def _subdivide(corners: np.ndarray, splits: np.ndarray, bulge: float) -> np.ndarray:
    """Split each triangle into splits² by Phong tessellation, which follows the normals."""
    result = np.zeros(((splits**2).sum(), 3, 8), np.float32)
    row = 0
    for triangle in range(len(corners)):
        n, source = splits[triangle], corners[triangle]
        for i in range(n):
            for j in range(2 * (n - i) - 1):
                flip = j & 1
                for corner in range(3):
                    u = (i + ((corner == 1) ^ flip)) / n
                    v = (j // 2 + ((corner == 2) ^ flip)) / n
                    point, share = result[row, corner], (1 - u - v, u, v)
                    for k in range(3):
                        for channel in range(8):
                            point[channel] += share[k] * source[k, channel]
                    flat = point[0], point[1], point[2]
                    for k in range(3):
                        height = 0.0
                        for axis in range(3):
                            height += (flat[axis] - source[k, axis]) * source[k, 3 + axis]
                        for axis in range(3):
                            point[axis] -= bulge * share[k] * height * source[k, 3 + axis]
                row += 1
    return result


@kernel
def _rasterise(pixels: np.ndarray, found: np.ndarray) -> int:
    count = 0
    for triangle in range(len(pixels)):
        ax, ay = pixels[triangle, 0, 0], pixels[triangle, 0, 1]
        bx, by = pixels[triangle, 1, 0] - ax, pixels[triangle, 1, 1] - ay
        cx, cy = pixels[triangle, 2, 0] - ax, pixels[triangle, 2, 1] - ay
        area = bx * cy - by * cx
        for x in range(int(np.ceil(ax + min(0, bx, cx))), int(np.floor(ax + max(0, bx, cx))) + 1):
            top = int(np.floor(ay + max(0, by, cy)))
            for y in range(int(np.ceil(ay + min(0, by, cy))), top + 1):
                u = ((x - ax) * cy - (y - ay) * cx) / area
                v = ((y - ay) * bx - (x - ax) * by) / area
                if u >= 0 and v >= 0 and u + v <= 1:
                    if count < len(found):
                        found[count, 0], found[count, 1], found[count, 2] = triangle, u, v
                        found[count, 3], found[count, 4] = x, y
                    count += 1
    return count


@kernel
def _interpolate(
    corners: np.ndarray, triangles: np.ndarray, shares: np.ndarray, first: int, last: int
) -> np.ndarray:
    result = np.empty((len(triangles), last - first), np.float32)
    for row in range(len(triangles)):
        t, u, v = triangles[row], shares[row, 0], shares[row, 1]
        for c in range(first, last):
            a = corners[t, 0, c]
            result[row, c - first] = a + u * (corners[t, 1, c] - a) + v * (corners[t, 2, c] - a)
    return result


@kernel
def _look_up(texture: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Bilinear texture colours at the last two columns of `values`."""
    height, width = texture.shape[:2]
    result = np.zeros((len(values), 3), np.float32)
    for row in range(len(values)):
        x, y = values[row, -2] * width - 0.5, (1 - values[row, -1]) * height - 0.5
        left, top = int(np.floor(x)), int(np.floor(y))
        for j in range(top, top + 2):
            for i in range(left, left + 2):
                share, line, column = (1 - abs(x - i)) * (1 - abs(y - j)), j % height, i % width
                for channel in range(3):
                    result[row, channel] += share * texture[line, column, channel]
    return result
