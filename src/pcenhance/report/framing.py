"""Choosing the camera for a picture of a cloud."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.grid.projection import COVER, Camera, Projection, box, bulk, project, sample, spacing

SIZES = 64, 4096
# Right, up and front, when each axis is up.
_UPRIGHT = {
    "x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
}
_MARGIN = 1.1
_NARROWEST = 0.5  # a panel's shorter side, as a share of its longer
_FEWEST, _MOST = 1000, 50_000  # points by which to tell a front
_GLANCE = 96  # pixels
_CLEARLY = 1.25


@dataclass(frozen=True)
class View:
    """What is `None` is chosen from the cloud's shape."""

    size: int = 800
    """A panel's longer side, in pixels."""
    up: str | None = None
    """`x`, `y` or `z`, with a minus if that axis points down."""
    azimuth: float | None = None
    """Degrees that the camera moves to its right, round the up axis."""
    elevation: float | None = None
    """Degrees above the horizon."""
    zoom: float = 1.0
    focus: tuple[float, float] = (0.5, 0.5)
    """The place to centre on, in shares of the unzoomed panel from its left and top."""

    def __post_init__(self) -> None:
        if not SIZES[0] <= self.size <= SIZES[1]:
            raise InputError(f"the size must be {SIZES[0]} to {SIZES[1]} pixels, not {self.size}")
        if self.up is not None and self.up.removeprefix("-") not in _UPRIGHT:
            raise InputError(f"up must be x, y, z, -x, -y or -z, not {self.up!r}")
        if not all(math.isfinite(angle or 0) for angle in (self.azimuth, self.elevation)):
            raise InputError("the azimuth and the elevation must be finite")
        if not 0.01 <= self.zoom <= 1000:
            raise InputError(f"the zoom must be 0.01 to 1000, not {self.zoom}")
        if not all(0 <= share <= 1 for share in self.focus):
            raise InputError(f"the focus must be two shares from 0 to 1, not {self.focus}")


def frame(xyz: np.ndarray, view: View) -> Camera:
    """The camera that shows the cloud whole, but for a few far points."""
    points = bulk(sample(xyz))
    origin = box(points)[0]
    points = points - origin
    axes = _axes(points, view)
    middle, sides = box(points @ axes.T)
    pixel = _MARGIN * (sides[:2].max() or 1.0) / view.size
    shares = np.clip(_MARGIN * sides[:2] / pixel / view.size, _NARROWEST, 1)
    middle[:2] += np.subtract(view.focus, 0.5) * (1, -1) * shares * view.size * pixel
    width, height = np.rint(np.clip(shares * view.zoom, shares, 1) * view.size).astype(int).tolist()
    return Camera(origin + middle @ axes, axes, pixel / view.zoom, width, height)


def facing(cloud: PointCloud, view: View) -> View:
    """`view` turned to an object's broad side, and to its front if that can be told from its back.

    The front of a shell, such as one side of a person, bulges. That of a closed object is the usual
    one, unless the other has far more detail in its colour.
    """
    if len(cloud) < _FEWEST or _is_scene(bulk(sample(cloud.xyz)), "z"):
        return view
    cloud = cloud.take(np.arange(0, len(cloud), len(cloud) // _MOST + 1))
    radius = COVER * spacing(cloud.xyz)

    def glance(up: str, azimuth: float) -> tuple[Projection, float]:
        camera = frame(cloud.xyz, View(_GLANCE, up, azimuth, 0))
        seen = project(cloud.xyz, camera, min(radius, 4 * camera.pixel))
        return seen, seen.covered.sum() * camera.pixel**2

    up = "z" if glance("z", 0)[1] > _CLEARLY * glance("y", 0)[1] else "y"
    front, back = glance(up, 0)[0], glance(up, 180)[0]
    if min(_bulge(front), _bulge(back)) < 0 or cloud.rgb is None:
        turned = _bulge(front) < 0 < _bulge(back)
    else:
        turned = _detail(cloud.rgb, back) > _CLEARLY * _detail(cloud.rgb, front)
    return replace(view, up=up, azimuth=180 * turned, elevation=0)


def _bulge(seen: Projection) -> float:
    """The pixels that are nearer than the mean of those to each side, less those that are further.

    Each has one vote, so that a hand held far in front counts for no more than its area.
    """
    near, step = np.where(seen.covered, seen.nearness, np.nan), _GLANCE // 16
    rises = 2 * near[:, step:-step] - near[:, : -2 * step] - near[:, 2 * step :]
    return float(np.nansum(np.sign(rises)))


def _detail(rgb: np.ndarray, seen: Projection) -> float:
    steps = np.diff(rgb[seen.rows].astype(np.float64), axis=0)
    return float(np.square(steps[seen.covered[1:] & seen.covered[:-1]]).sum())


def _axes(points: np.ndarray, view: View) -> np.ndarray:
    """An object is seen from the front, and a scene from above one corner."""
    up = view.up or ("z" if _is_scene(points, "z") else "y")
    name = up.removeprefix("-")
    right, top, front = np.array(_UPRIGHT[name], np.float64)
    if up != name:
        top, front = -top, -front
    azimuth, elevation = (20.0, 50.0) if _is_scene(points, name) else (0.0, 0.0)
    right, front = _turned(right, front, azimuth if view.azimuth is None else view.azimuth)
    top, front = _turned(top, front, elevation if view.elevation is None else view.elevation)
    return np.array([right, top, front])


def _turned(side: np.ndarray, front: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """Two of the camera's axes after it has moved round the cloud towards `side`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return cos * side - sin * front, cos * front + sin * side


def _is_scene(points: np.ndarray, up: str) -> bool:
    """Whether the cloud lies flat, as land does, or stands on a floor, as a room does."""
    axis = "xyz".index(up)
    sides = box(points)[1]
    height, ground = sides[axis], np.delete(sides, axis)
    if height < 0.4 * ground.min():
        return True
    if height >= ground.max():
        return False
    layers = np.histogram(points[:, axis], 25)[0]
    return bool(layers[:4].max() > 3 * np.median(layers))
