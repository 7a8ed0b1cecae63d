"""Sorting a large cloud into boxes of about equal counts, each small enough for memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.grid import scaling
from pcenhance.grid.voxelising import REACH
from pcenhance.pipeline.source import Source, most_rows, runs
from pcenhance.pipeline.spool import Spool
from pcenhance.pipeline.survey import Survey

_BLOCK = 1 << 19


def _everywhere() -> np.ndarray:
    return np.array([[-np.inf] * 3, [np.inf] * 3])


@dataclass(frozen=True, eq=False)
class Region:
    cloud: PointCloud
    """Its points, in the order that they had, with no gaps."""
    cuts: np.ndarray = field(default_factory=_everywhere)
    """(2, 3) where it was cut from the rest, below and above; infinite where it was not."""


class Regions(Sequence[Region]):
    """A small cloud is one region. A large one is read again, into a temporary file."""

    def __init__(
        self, source: Source, survey: Survey, points: int, scale: Fraction = Fraction(1)
    ) -> None:
        """Of about so many `points`. Voxels are cut between cells of `scale`."""
        self._whole, self._keys = survey.whole, [0]
        if survey.whole is not None:
            return
        count = -(-survey.points // most_rows(source.first, points))
        self._tree = _Tree(survey, count, scale)
        self._spool = Spool[PointCloud]()
        bare = (replace(part, gaps=None, metadata={}, left_out={}, notes=()) for part in source)
        for block in runs(bare, most_rows(source.first, _BLOCK)):
            leaves = self._tree.leaves(block.xyz)
            order = np.argsort(leaves, kind="stable")
            keys, starts = np.unique(leaves[order], return_index=True)
            for key, rows in zip(keys.tolist(), np.split(order, starts[1:]), strict=True):
                self._spool.add(block.take(rows), key)
        self._keys = self._spool.keys()

    @property
    def many(self) -> bool:
        return self._whole is None

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, index: int) -> Region:  # type: ignore[override]
        key = self._keys[index]
        if self._whole is not None:
            return Region(replace(self._whole, gaps=None, width=0))
        return Region(PointCloud.joined(list(self._spool.items(key))), self._tree.cuts[key])

    def __iter__(self) -> Iterator[Region]:
        return (self[index] for index in range(len(self)))


class _Tree:
    """A k-d tree of a sample. Node 0 is the root, and a leaf is its own child."""

    def __init__(self, survey: Survey, leaves: int, scale: Fraction) -> None:
        self._stretch, self._depth = survey.axes.stretch, 0
        self._scale = scale if survey.integral else None
        self.cuts: list[np.ndarray] = []
        self._nodes: list[tuple[int, float, int, int]] = []  # axis, cut, lower and upper child
        self._grow(survey.sample.xyz.astype(np.float64), leaves, _everywhere(), 0)
        self._axes, self._values, *children = map(np.array, zip(*self._nodes, strict=True))
        self._children = np.stack(children, axis=1).ravel()

    def leaves(self, xyz: np.ndarray) -> np.ndarray:
        nodes, firsts, flat = np.zeros(len(xyz), np.int64), 3 * np.arange(len(xyz)), xyz.ravel()
        for _ in range(self._depth):
            above = flat[firsts + self._axes[nodes]] >= self._values[nodes]
            nodes = self._children[2 * nodes + above]
        return nodes

    def _grow(self, sample: np.ndarray, leaves: int, cuts: np.ndarray, depth: int) -> int:
        node, self._depth = len(self._nodes), max(self._depth, depth)
        self._nodes.append((0, 0.0, node, node))
        self.cuts.append(cuts)
        if leaves < 2:
            return node
        ordered, trim = np.sort(sample, axis=0), len(sample) // 20
        extents = (ordered[-1 - trim] / 2 - ordered[trim] / 2) * self._stretch
        axis = int(np.argmax(extents if extents.any() else ordered[-1] > ordered[0]))
        values = ordered[:, axis]
        if values[0] == values[-1]:
            return node
        cut = max(values[len(values) * (leaves // 2) // leaves], values[values > values[0]][0])
        if self._scale is not None and abs(cut) < REACH:
            edge = scaling.first_voxels(
                scaling.cells_of(np.array(int(cut)), self._scale), self._scale
            )
            cut = float(edge) if edge > values[0] else cut
        below = sample[:, axis] < cut
        share = min(max(round(leaves * below.mean()), 1), leaves - 1)
        lower, upper = cuts.copy(), cuts.copy()
        lower[1, axis] = upper[0, axis] = cut
        first = self._grow(sample[below], share, lower, depth + 1)
        second = self._grow(sample[~below], leaves - share, upper, depth + 1)
        self._nodes[node] = axis, cut, first, second
        return node
