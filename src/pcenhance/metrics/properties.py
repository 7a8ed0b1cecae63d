"""Comparing every property of two clouds, row for row where they are the same rows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.metrics.matching import Matches, PointSet
from pcenhance.roles import normal_names

_IN_ORDER = 4
"""Rows are counterparts if their mean squared distance is within this many times the nearest's."""

Errors = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Difference:
    """In the property's own units, or in degrees for normals."""

    equal: float
    """The share of points whose value is the same."""
    mean: float
    rms: float
    worst: float
    """Infinite where NaN or infinity faces another value. The means leave such points out."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows of the reference and of the decoded cloud, in runs. The best of each run counts."""

    ours: np.ndarray
    theirs: np.ndarray
    starts: np.ndarray | None = None


@dataclass(frozen=True)
class Comparison:
    differences: Mapping[str, Difference]
    """By the reference's names. A normal's three are joined by commas."""
    missing: tuple[str, ...]
    added: tuple[str, ...]
    row_for_row: bool


def compare(
    reference: PointCloud,
    decoded: PointCloud,
    points: tuple[PointSet, PointSet],
    matches: tuple[Matches, Matches],
) -> Comparison:
    """`matches` go from the reference's points to the decoded ones, and back."""
    ours, theirs = dict(reference.properties), dict(decoded.properties)
    shared: dict[str, tuple[np.ndarray, np.ndarray, Errors]] = {}
    if (names := normal_names(ours)) and (others := normal_names(theirs)):
        first = np.stack([ours.pop(name) for name in names], axis=1)
        shared[",".join(names)] = first, np.stack([theirs.pop(n) for n in others], axis=1), _angles
    for name in [name for name in ours if name in theirs]:
        shared[name] = ours.pop(name), theirs.pop(name), _gaps
    if (reference.rgb is None) != (decoded.rgb is None):
        (theirs if reference.rgb is None else ours)["rgb"] = np.empty(0)
    if not shared:
        return Comparison({}, tuple(ours), tuple(theirs), False)

    first_columns, second_columns, _ = zip(*shared.values(), strict=True)
    same = _counterparts(points, matches, first_columns, second_columns)
    ways = [same] if same else _nearest(points, matches)
    differences = {}
    for name, (first, second, errors) in shared.items():
        found = [_summary(errors(first[way.ours], second[way.theirs]), way) for way in ways]
        worst = (max(getattr(each, part) for each in found) for part in ("mean", "rms", "worst"))
        differences[name] = Difference(min(each.equal for each in found), *worst)
    return Comparison(differences, tuple(ours), tuple(theirs), same is not None)


def _counterparts(
    points: tuple[PointSet, PointSet],
    matches: tuple[Matches, Matches],
    *columns: tuple[np.ndarray, ...],
) -> Pairs | None:
    """Each row's own, if the rows are in one order or are at the very same positions."""
    first, second = (each.places for each in points)
    if len(first) != len(second):
        return None
    nearest = max(each.squares.mean() for each in matches)
    offsets = points[0].xyz[first] - points[1].xyz[second]
    if np.einsum("ij,ij", offsets, offsets) / len(first) <= _IN_ORDER * nearest:
        return Pairs(np.arange(len(first)), np.arange(len(first)))
    if nearest or not np.array_equal(np.bincount(first), np.bincount(second)):
        return None
    # Among points at one position, the order of their values is the only order there is.
    crowded = len(first) > len(points[0])
    keys = ([row for column in own for row in np.atleast_2d(column.T)] for own in columns)
    ours, theirs = (
        np.lexsort([*own * crowded, places])
        for own, places in zip(keys, (first, second), strict=True)
    )
    return Pairs(ours, theirs)


def _nearest(points: tuple[PointSet, PointSet], matches: tuple[Matches, Matches]) -> list[Pairs]:
    """Each position's first row with those of its tied nearest, one way and then the other."""
    ways: list[Pairs] = []
    for (source, target), found in zip((points, points[::-1]), matches, strict=True):
        order = np.argsort(found.source, kind="stable")
        starts = np.flatnonzero(np.diff(found.source[order], prepend=-1))
        ways.append(
            Pairs(source.rows[found.source[order]], target.rows[found.target[order]], starts)
        )
    forward, backward = ways
    return [forward, Pairs(backward.theirs, backward.ours, backward.starts)]


def _summary(errors: np.ndarray, pairs: Pairs) -> Difference:
    if pairs.starts is not None:
        errors = np.minimum.reduceat(errors, pairs.starts)
    finite = errors[np.isfinite(errors)]
    top = float(finite.max(initial=0))
    shares = finite / top if top else np.zeros(1)  # squares of the errors themselves may overflow
    mean, rms = top * float(shares.mean()), top * math.sqrt((shares * shares).mean())
    return Difference(float((errors == 0).mean()), mean, rms, float(errors.max()))


def _gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if np.result_type(first, second).kind in "iu":  # float64 cannot tell large ids apart
        larger, smaller = np.maximum(first, second), np.minimum(first, second)
        return (larger.astype(np.uint64) - smaller.astype(np.uint64)).astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.abs(np.subtract(first, second, dtype=np.float64))
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.where(same, 0, np.where(np.isnan(gaps), np.inf, gaps))


def _angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In degrees. A normal with no direction equals only another such."""
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        a, b = (
            each / np.linalg.norm(each, axis=1, keepdims=True)
            for each in (first.astype(np.float64), second.astype(np.float64))
        )
        halves = np.arctan2(np.linalg.norm(a - b, axis=1), np.linalg.norm(a + b, axis=1))
    neither = np.isnan(a).any(axis=1) & np.isnan(b).any(axis=1)
    return np.where(neither, 0, np.where(np.isnan(halves), np.inf, np.degrees(2 * halves)))
