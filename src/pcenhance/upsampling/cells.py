"""The area of each input point's cell, measured where the surface is smooth.

The network's guess is a tenth out even on a sphere, which shows as uneven density. It is needed at
creases, borders and thin parts, where a tangent plane says little.
"""

import numpy as np

from pcenhance.grid.vectors import between, cross, dot, vector
from pcenhance.jit import kernel
from pcenhance.upsampling.allotment import total_of
from pcenhance.upsampling.patches import NEIGHBOURS, Patches, axes_of, unit
from pcenhance.upsampling.slices import Over

_WIDEST = 2.5  # spacings from a point to the side of its cell, beyond which the cell is open
_ROUGH = 0.1  # the RMS sine of the neighbours' heights at which the two areas count alike
_CORNERS = 4 + NEIGHBOURS


def cell_areas(
    patches: Patches, normals: np.ndarray, guesses: np.ndarray, over: Over
) -> np.ndarray:
    """(N,) from the network's unit normals and its guesses at the areas."""
    cloud = patches.xyz, patches.spacing, patches.frames, normals
    measured, roughness = over(
        len(patches), lambda rows: _voronoi(*cloud, patches.neighbours[rows])
    )
    trust = 1 / (1 + np.square(roughness / (_ROUGH * _ROUGH)))
    squares = np.square(patches.spacing)
    bias = (total_of(trust * measured) + 1) / (total_of(trust * guesses / squares) + 1)
    return trust * measured * squares + (1 - trust) * bias * guesses


@kernel
def _voronoi(
    xyz: np.ndarray, spacing: np.ndarray, frames: np.ndarray, normals: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The area in spacings² of each tangent plane's part that is nearest to its point, and the
    mean squared sine of the heights of the neighbours that cut it: infinite if it is open."""
    areas, roughness = np.empty(len(table)), np.empty(len(table))
    corners = np.empty((2, 2 * _CORNERS, 2))  # a polygon, and what the next cut leaves of it
    for row in range(len(table)):
        own = table[row, 0]
        normal = vector(normals, own)
        u = unit(cross(normal, axes_of(frames, own)[0]))
        v = cross(normal, u)
        for at in range(4):
            corners[0, at, 0] = _WIDEST if at < 2 else -_WIDEST
            corners[0, at, 1] = _WIDEST if 0 < at < 3 else -_WIDEST
        now, count, farthest, heights, cuts = 0, 4, 2 * _WIDEST * _WIDEST, 0.0, 0
        for rank in range(1, table.shape[1]):
            edge = between(xyz, own, xyz, table[row, rank], spacing[own])
            a, b, half = dot(edge, u), dot(edge, v), dot(edge, edge) / 2
            if half > 2 * farthest or count >= _CORNERS:
                break
            x, y = corners[now, count - 1, 0], corners[now, count - 1, 1]
            last, kept, farthest, was_cut = a * x + b * y - half, 0, 0.0, False
            for at in range(count):
                next_x, next_y = corners[now, at, 0], corners[now, at, 1]
                past = a * next_x + b * next_y - half
                if (past > 0) != (last > 0):
                    share = last / (last - past)
                    x, y = x + share * (next_x - x), y + share * (next_y - y)
                    corners[1 - now, kept, 0], corners[1 - now, kept, 1] = x, y
                    kept, farthest, was_cut = kept + 1, max(farthest, x * x + y * y), True
                x, y, last = next_x, next_y, past
                if past <= 0:
                    corners[1 - now, kept, 0], corners[1 - now, kept, 1] = x, y
                    kept, farthest = kept + 1, max(farthest, x * x + y * y)
            now, count, cuts = 1 - now, kept, cuts + was_cut
            heights += was_cut * (1 - (a * a + b * b) / (2 * half))
        twice = 0.0
        for at in range(count):
            before = at - 1 if at else count - 1
            twice += corners[now, before, 0] * corners[now, at, 1]
            twice -= corners[now, before, 1] * corners[now, at, 0]
        areas[row] = abs(twice) / 2
        roughness[row] = heights / cuts if farthest < _WIDEST * _WIDEST else np.inf
    return areas, roughness
