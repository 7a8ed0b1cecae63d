"""PoGE: from coarse cells back to fine voxels, by Top-K on the network's logits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from pcenhance.enhance import covering
from pcenhance.enhance import poge_network as network
from pcenhance.errors import StreamError
from pcenhance.grid import morton, scaling
from pcenhance.grid.levels import Level
from pcenhance.jit import helper, kernel
from pcenhance.lazy import lazy
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import LIMIT

SUBSTEPS = 16
"""Enhanced positions are in sixteenths of a voxel."""
VIEWS = ((0, 1, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0), (0, 2, 1), (1, 0, 2))
_ABSENT = -(1 << 15)
_BEST = (1 << 15) - 1
_LEAST_LOGIT, _MOST_COVERING = -220, 4_000_000  # of the voxels that an even ranking considers


@dataclass(frozen=True, eq=False)
class Cells:
    """Coarse cells, in a frame in which none of their voxels has a negative coordinate."""

    keys: np.ndarray
    own: np.ndarray
    """The rows to enhance. The others are context."""
    scale: Fraction
    bounds: np.ndarray
    """(2, 3) the lowest and highest coordinates that a voxel may have."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The voxels inside some cells, and how likely each is."""

    corners: np.ndarray  # (cells, 3), each cell's first voxel
    logits: np.ndarray  # (cells, across, across, across) int16; _ABSENT outside the cell
    sigmoid: np.ndarray

    @classmethod
    def of(
        cls, cells: Cells, slots: np.ndarray, sigmoid: np.ndarray, axes: Sequence[int] = VIEWS[0]
    ) -> "Candidates":
        """From a network's logits for all the cells, which it saw with its axes in that order."""
        own = morton.to_xyz(cells.keys[cells.own])
        corners = scaling.first_voxels(own, cells.scale)
        widths = scaling.first_voxels(own + 1, cells.scale) - corners
        across = network.slots_across(cells.scale)
        logits = np.full((len(own), across, across, across), _ABSENT, np.int16)
        first, wide, bounds = (part.take(axes, axis=1) for part in (corners, widths, cells.bounds))
        _by_voxel(slots, cells.own, first, wide, bounds, network.slot_table(across), logits)
        logits = logits.transpose(0, *np.argsort(axes) + 1)
        return cls(corners, np.ascontiguousarray(logits), sigmoid)

    def take(self, rows: np.ndarray) -> "Candidates":
        return Candidates(self.corners[rows], self.logits[rows], self.sigmoid)

    def ranked(self, evenness: int, block: int) -> "Ranking":
        """`evenness` and `block` are described in `Choice`."""
        if 1 << block > self.logits.shape[1]:
            raise StreamError("the stream is damaged: it asks PoGE for cubes wider than a cell")
        scores = _block_scores(self.logits, self.sigmoid, block) if block else self.logits
        relative = _evened(scores.reshape(len(scores), -1), evenness if block else 0)
        ranking = Ranking(self, block, relative.reshape(scores.shape))
        return self._covering(ranking, evenness) if evenness and not block else ranking

    def _covering(self, plain: "Ranking", evenness: int) -> "Ranking":
        likely = int(plain.at_least[_BEST - 8 * _LEAST_LOGIT])
        chosen = plain.first(min(likely, _MOST_COVERING))
        voxels = _positions(chosen, self.corners, self.logits, self.sigmoid, 0) // SUBSTEPS
        chances = self.sigmoid[self.logits.take(chosen) + LIMIT]
        taken = plain.scores.take(chosen) == _BEST
        scores = np.full_like(plain.scores, _ABSENT)
        scores.put(
            chosen, np.where(taken, _BEST, covering.scores(voxels, chances, taken, evenness))
        )
        return Ranking(self, 0, scores)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Candidates in order: each cell's best first, then by score, then by cell and place."""

    candidates: Candidates
    block: int
    scores: np.ndarray

    @lazy
    def at_least(self) -> np.ndarray:
        """How many candidates have each score or more, from _BEST down."""
        return _at_least(self.scores.ravel())

    def feasible(self, count: int) -> int:
        """The nearest count that gives every cell a point and needs no more than there are."""
        return min(max(count, len(self.scores)), int(self.at_least[-2]))

    def first(self, count: int) -> np.ndarray:
        """The ascending flat indices of the best `count`."""
        if count != self.feasible(count):
            raise StreamError("the stream is damaged: it asks PoGE for an impossible point count")
        rank = int(np.searchsorted(self.at_least, count))
        ties = count - (int(self.at_least[rank - 1]) if rank else 0)
        return _above(self.scores.ravel(), _BEST - rank, ties, count)

    def top(self, count: int) -> np.ndarray:
        """(count, 3) positions in SUBSTEPS, each nearest to a different voxel."""
        chosen, source = self.first(count), self.candidates
        return _positions(chosen, source.corners, source.logits, source.sigmoid, self.block)


def affordable_views(scale: Fraction) -> int:
    """Low scales have few cells, so several runs take no more than twice as long as one at 1/2."""
    return min(max(int(1 / (8 * scale**2)), 1), len(VIEWS))


def predict(ops: ExactOps, cells: Cells, density: int, views: int) -> Candidates:
    """The mean of the network's logits over some views, each with the axes in another order."""
    xyz, shape = morton.to_xyz(cells.keys), network.Shape.parse(ops.model.shape)
    total: np.ndarray | int = 0
    for view, axes in enumerate(VIEWS[:views]):
        # Moving by whole periods of the cells' widths also changes how the U-Net groups them.
        keys = morton.to_keys(xyz.take(axes, axis=1) + view * cells.scale.numerator)
        order = np.argsort(keys)
        densities = np.broadcast_to(density, len(keys))
        logits = network.occupancy_logits(ops, shape, Level(keys[order]), cells.scale, densities)
        slots = np.empty(logits.shape, np.int16)
        slots[order] = ops.output(logits)
        seen = Candidates.of(cells, slots, ops.model.tables["sigmoid"], axes)
        total = total + seen.logits
    return replace(seen, logits=np.where(seen.logits == _ABSENT, seen.logits, total // views))


def nearest_voxels(positions: np.ndarray) -> np.ndarray:
    return (positions + SUBSTEPS // 2) // SUBSTEPS


@kernel
def _by_voxel(
    slots: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    widths: np.ndarray,
    bounds: np.ndarray,
    table: np.ndarray,
    logits: np.ndarray,
) -> None:
    across = logits.shape[1]
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for cell in range(len(rows)):
        for axis in range(3):
            low[axis] = max(bounds[0, axis] - corners[cell, axis], 0)
            high[axis] = min(bounds[1, axis] - corners[cell, axis] + 1, widths[cell, axis])
        columns = table[widths[cell, 0], widths[cell, 1], widths[cell, 2]]
        for x in range(low[0], high[0]):
            for y in range(low[1], high[1]):
                for z in range(low[2], high[2]):
                    logits[cell, x, y, z] = slots[
                        rows[cell], columns[(x * across + y) * across + z]
                    ]


@kernel
def _block_scores(logits: np.ndarray, sigmoid: np.ndarray, shift: int) -> np.ndarray:
    """Each cube's expected count of voxels, in 1/256 and up to 4."""
    across = logits.shape[1]
    size = across >> shift
    scores = np.empty((len(logits), size, size, size), np.int16)
    for cell in range(len(logits)):
        for index in range(size**3):
            x, y, z = index // size**2, index // size % size, index % size
            mass = _moments(logits, sigmoid, cell, x, y, z, shift)[0]
            scores[cell, x, y, z] = min(mass >> 12, LIMIT) if mass else _ABSENT
    return scores


@helper
def _moments(
    logits: np.ndarray, sigmoid: np.ndarray, cell: int, x: int, y: int, z: int, shift: int
) -> tuple[int, int, int, int]:
    """A cube's probability, and the sums of its voxels' coordinates weighted by theirs."""
    mass = sx = sy = sz = 0
    for i in range(x << shift, x + 1 << shift):
        for j in range(y << shift, y + 1 << shift):
            for k in range(z << shift, z + 1 << shift):
                if logits[cell, i, j, k] != _ABSENT:
                    share = sigmoid[logits[cell, i, j, k] + LIMIT]
                    mass, sx, sy, sz = mass + share, sx + share * i, sy + share * j, sz + share * k
    return mass, sx, sy, sz


@kernel
def _evened(scores: np.ndarray, evenness: int) -> np.ndarray:
    result = np.empty_like(scores)
    for cell in range(len(scores)):
        best = scores[cell].argmax()
        for column in range(scores.shape[1]):
            score = scores[cell, column]
            even = 8 * score - evenness * scores[cell, best]
            result[cell, column] = _ABSENT if score == _ABSENT else even
        if scores[cell, best] != _ABSENT:
            result[cell, best] = _BEST
    return result


@kernel
def _at_least(scores: np.ndarray) -> np.ndarray:
    counts = np.zeros(1 << 16, np.int64)
    for score in scores:
        counts[_BEST - score] += 1
    return np.cumsum(counts)


@kernel
def _above(scores: np.ndarray, threshold: int, ties: int, count: int) -> np.ndarray:
    chosen = np.empty(count, np.int64)
    found = 0
    for index in range(len(scores)):
        if scores[index] > threshold or (scores[index] == threshold and ties > 0):
            ties -= scores[index] == threshold
            chosen[found] = index
            found += 1
    return chosen


@kernel
def _positions(
    chosen: np.ndarray, corners: np.ndarray, logits: np.ndarray, sigmoid: np.ndarray, shift: int
) -> np.ndarray:
    bits = (logits.shape[1] > 2) + (logits.shape[1] > 4) + 1 - shift  # of a cube's coordinate
    mask = (1 << bits) - 1
    positions = np.empty((len(chosen), 3), np.int64)
    for row in range(len(chosen)):
        index = chosen[row]
        cell, x, y, z = (
            index >> 3 * bits,
            index >> 2 * bits & mask,
            index >> bits & mask,
            index & mask,
        )
        if shift:
            mass, x, y, z = _moments(logits, sigmoid, cell, x, y, z, shift)
            for axis, total in enumerate((x, y, z)):
                positions[row, axis] = (total * SUBSTEPS + mass // 2) // mass
        else:
            for axis, offset in enumerate((x, y, z)):
                positions[row, axis] = offset * SUBSTEPS
        for axis in range(3):
            positions[row, axis] += corners[cell, axis] * SUBSTEPS
    return positions
