"""Colour, normals and other properties for new points, from the nearest input points."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.colours import ColourRange
from pcenhance.io import no_data
from pcenhance.roles import Role, is_quantity, normal_names, role_of
from pcenhance.upsampling.search import Tree
from pcenhance.upsampling.shapes import dots
from pcenhance.upsampling.slices import Over

_SOURCES = 4
_WHOLE_FLOATS = 2.0**53  # below which float64 holds every integer
# A time halfway between two flight lines, or a blend of two rotations' numbers, means nothing.
_UNBLENDABLE = re.compile(r"time|label|class|^rot_|wave", re.IGNORECASE)


def is_continuous(name: str, values: np.ndarray) -> bool:
    """Quantities are, and so are floats with fractions that have no other role."""
    if is_quantity(name):
        return values.dtype.kind == "f" or bool(np.abs(values.astype(float)).max() < _WHOLE_FLOATS)
    if role_of(name) in (Role.TIME, Role.LABEL) or _UNBLENDABLE.search(name):
        return False
    return values.dtype.kind == "f" and bool((np.floor(values) < values).any())


@dataclass(frozen=True)
class Blending:
    """What may be blended, which is decided once for a whole cloud."""

    continuous: frozenset[str]
    no_data: Mapping[str, float]
    colours: ColourRange

    @classmethod
    def of(cls, cloud: PointCloud) -> "Blending":
        names = (name for name, values in cloud.properties.items() if is_continuous(name, values))
        colours = ColourRange() if cloud.rgb is None else ColourRange.of(cloud.rgb)
        return cls(frozenset(names), no_data(cloud), colours)

    def carry_over(
        self, source: PointCloud, tree: Tree, xyz: np.ndarray, over: Over
    ) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
        """The colours and properties at `xyz`. `tree` holds the source's points, in that frame."""
        columns, rgb = source.properties, source.rgb
        if rgb is None and not columns:
            return None, {}
        normals = {}
        if (names := normal_names(columns)) and all(columns[n].dtype.kind == "f" for n in names):
            normals[names] = np.stack([columns[name] for name in names], axis=1)
        # No-data values, and colours far outside the rest's range, are copied but never blended.
        apart = {name: columns[name] == value for name, value in self.no_data.items()}
        odd = None if rgb is None else self.colours.strays(rgb)

        def carry(rows: slice) -> tuple[np.ndarray, ...]:
            squares, nearest = tree.nearest(xyz[rows], _SOURCES + 1)
            weights, nearest = _weights(squares), nearest[:, :-1].astype(np.intp)
            found = {
                name: _blend(values[nearest], _without(apart.get(name), nearest, weights))
                if name in self.continuous
                else values[nearest[:, 0]]
                for name, values in columns.items()
            }
            for names, vectors in normals.items():
                blended = _blend_normals(vectors.take(nearest, axis=0), weights)
                for name, values in zip(names, blended.T, strict=True):
                    found[name] = values.astype(columns[name].dtype)
            if rgb is None:
                return tuple(found.values())
            shares = _without(odd, nearest, weights)
            channels = [_blend(channel[nearest], shares) for channel in rgb.T]
            return *found.values(), np.stack(channels, axis=1)

        results = over(len(xyz), carry)
        return None if rgb is None else results[-1], dict(zip(columns, results, strict=False))


def _weights(squares: np.ndarray) -> np.ndarray:
    """Franke and Little's: exact at an input point, and zero as one drops out of reach."""
    distances = np.sqrt(squares, dtype=np.float64)
    weights = np.square(distances[:, -1:] / (distances[:, :-1] + 1e-9 * distances[:, -1:]) - 1)
    return weights / _summed(weights)[:, None]


def _summed(values: np.ndarray) -> np.ndarray:
    """Over the sources, in a fixed order."""
    return values[:, 0] + values[:, 1] + values[:, 2] + values[:, 3]


def _without(apart: np.ndarray | None, nearest: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """No weight for the points that are `apart`. Where the nearest is one, NaN: see `_blend`."""
    if apart is None or not (found := apart[nearest]).any():
        return weights
    kept = np.where(found[:, :1], np.nan, weights * ~found)
    with np.errstate(invalid="ignore"):
        return np.where(found.any(axis=1, keepdims=True), kept / _summed(kept)[:, None], weights)


def _blend(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean along axis 1, or the nearest value where one of them is missing."""
    with np.errstate(invalid="ignore", over="ignore"):
        mean = _summed(values * weights)
    mean = np.where(np.isfinite(mean), mean, values[:, 0])
    return (mean if values.dtype.kind == "f" else np.rint(mean)).astype(values.dtype)


def _blend_normals(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Those facing away from the nearest one are left out: they are a thin part's other side."""
    with np.errstate(invalid="ignore", over="ignore"):
        facing = dots(vectors, vectors[:, :1]) > 0
        mean = _blend(vectors.astype(np.float64), (weights * facing)[:, :, None])
        length = np.sqrt(dots(mean, mean))[:, None]
        return mean / np.where(length > 0, length, 1)
