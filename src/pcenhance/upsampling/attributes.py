"""Colour, normals and other properties for new points, from the nearest input points."""

import re

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.cloud import PointCloud
from pcenhance.colours import ColourRange
from pcenhance.io import no_data
from pcenhance.roles import Role, normal_names, role_of
from pcenhance.upsampling.slices import Over

_SOURCES = 4
_MEASURED = re.compile(r"intensity|reflect|amplitude|alpha|^nir$|confidence", re.IGNORECASE)
# A time halfway between two flight lines, or a blend of two rotations' numbers, means nothing.
_UNBLENDABLE = re.compile(r"time|label|class|^rot_|wave", re.IGNORECASE)


def is_continuous(name: str, values: np.ndarray) -> bool:
    """Known measurements are, and so are floats with fractions. The rest are labels."""
    if _MEASURED.search(name):
        return values.itemsize < 8 or values.dtype.kind == "f"  # float64 cannot hold every int64
    if _UNBLENDABLE.search(name) or role_of(name) is Role.TIME or values.dtype.kind != "f":
        return False
    finite = values[np.isfinite(values)]
    return bool((finite != np.floor(finite)).any())


def carry_over(
    source: PointCloud, tree: KDTree, xyz: np.ndarray, over: Over
) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
    """The colours and properties at `xyz`. `tree` holds the source's points, in that frame."""
    columns = source.properties
    if source.rgb is None and not columns:
        return None, {}
    continuous = {name for name, values in columns.items() if is_continuous(name, values)}
    normals = {}
    if (names := normal_names(columns)) and all(columns[n].dtype.kind == "f" for n in names):
        normals[names] = np.stack([columns[name] for name in names], axis=1)
    # No-data values, and colours far outside the rest's range, are copied but never blended.
    apart = {
        name: columns[name] == value for name, value in no_data(source).items() if name in columns
    }
    strays = None if source.rgb is None else ColourRange.of(source.rgb).strays(source.rgb)

    def carry(rows: slice) -> tuple[np.ndarray, ...]:
        distances, nearest = tree.query(xyz[rows], k=_SOURCES + 1)
        # Franke and Little's weights: exact at an input point, and zero as one drops out of reach.
        weights = (distances[:, -1:] / (distances[:, :-1] + 1e-9 * distances[:, -1:]) - 1) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        nearest = nearest[:, :-1]
        found = {
            name: _blend(values[nearest], _without(apart.get(name), nearest, weights))
            if name in continuous
            else values[nearest[:, 0]]
            for name, values in columns.items()
        }
        for names, vectors in normals.items():
            for name, values in zip(
                names, _blend_normals(vectors[nearest], weights).T, strict=True
            ):
                found[name] = values.astype(columns[name].dtype)
        if source.rgb is None:
            return tuple(found.values())
        shares = _without(strays, nearest, weights)[:, :, None]
        return *found.values(), _blend(source.rgb[nearest], shares)

    results = over(len(xyz), carry)
    return None if source.rgb is None else results[-1], dict(zip(columns, results, strict=False))


def _without(apart: np.ndarray | None, nearest: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """No weight for the points that are `apart`. Where the nearest is one, NaN: see `_blend`."""
    if apart is None:
        return weights
    kept = np.where(apart[nearest[:, :1]], np.nan, weights * ~apart[nearest])
    with np.errstate(invalid="ignore"):
        return kept / kept.sum(axis=1, keepdims=True)


def _blend(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean along axis 1, or the nearest value where one of them is missing."""
    with np.errstate(invalid="ignore", over="ignore"):
        mean = (values * weights).sum(axis=1)
    mean = np.where(np.isfinite(mean), mean, values[:, 0])
    return (mean if values.dtype.kind == "f" else np.rint(mean)).astype(values.dtype)


def _blend_normals(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Those facing away from the nearest one are left out: they are a thin part's other side."""
    with np.errstate(invalid="ignore", over="ignore"):
        facing = (vectors * vectors[:, :1]).sum(axis=2) > 0
        mean = _blend(vectors.astype(np.float64), (weights * facing)[:, :, None])
        length = np.linalg.norm(mean, axis=1, keepdims=True)
        return mean / np.where(length > 0, length, 1)
