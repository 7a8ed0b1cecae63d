"""A made-up coloured cloud for demonstrations and checks, the same on every machine."""

import numpy as np

from pcenhance.cloud import PointCloud

# Balls that melt into one figure: x, y, z and radius, in thousandths of the height.
_BALLS = np.array(
    [
        (500, 260, 500, 215),
        (500, 560, 500, 150),
        (500, 810, 500, 115),
        (500, 815, 640, 30),
        (300, 610, 500, 52),
        (700, 610, 500, 52),
        (205, 690, 520, 42),
        (795, 520, 520, 42),
    ]
)


def sample_cloud(size: int = 256) -> PointCloud:
    """A knitted figure, as voxels in a cube `size` wide: about 0.8 × size² points."""
    x, y, z = (axis * 4000 // size for axis in np.ogrid[:size, :size, :size])
    field = np.zeros((size,) * 3, np.int32)
    for a, b, c, radius in 4 * _BALLS:
        closeness = (radius**2 << 10) // (
            (x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 + radius**2 // 8
        )
        field += closeness**3 >> 20
    inside = field > 800 + _zigzag(y + _zigzag(x, 500) // 3, 240) // 2
    buried = inside.copy()
    for step in np.eye(3, dtype=int).tolist():
        buried &= np.roll(inside, step, (0, 1, 2)) & np.roll(inside, np.negative(step), (0, 1, 2))
    xyz = np.argwhere(inside & ~buried)

    x, y, z = (xyz * 4000 // size).T
    stripe = (y + _zigzag(x + z, 400)) // 330 % 4
    wool = np.array([(200, 60, 50), (235, 220, 190), (40, 90, 140), (230, 170, 60)])[stripe]
    shade = 150 + z // 50 + _zigzag(x - z, 90) // 3 + _zigzag(y, 70) // 3
    return PointCloud(xyz.astype(np.float32), (wool * shade[:, None] >> 8).astype(np.uint8))


def _zigzag(values: np.ndarray, period: int) -> np.ndarray:
    return np.abs(values % period - period // 2)
