"""PoGE: from coarse cells back to fine voxels, by Top-K on the network's logits."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from typing import Final

import numpy as np

from pcenhance.enhance import covering
from pcenhance.enhance import poge_network as network
from pcenhance.errors import StreamError
from pcenhance.grid import morton, scaling
from pcenhance.grid.levels import Level
from pcenhance.intrinsics import uint16, uint64
from pcenhance.jit import helper, kernel
from pcenhance.lazy import lazy
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import LIMIT
from pcenhance.nn.tables import PROBABILITY_BITS
from pcenhance.parallel import each_slice

SUBSTEPS: Final = 16
"""Enhanced positions are in sixteenths of a voxel."""
VIEWS: Final = ((0, 1, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0), (0, 2, 1), (1, 0, 2))
_COUNT_BITS: Final = 8
_EIGHTHS: Final = 8  # ranks for each step of a score; evenness counts in these
# Of the voxels that an even ranking considers:
_LEAST_LOGIT: Final = -220
_MOST_COVERING: Final = 4_000_000
_ABSENT, _BEST = -(1 << 15), (1 << 15) - 1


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
    _: KW_ONLY
    most: int = _MOST_COVERING
    """The most points that may be asked of a ranking, which spares it ordering the rest."""
    threads: int = 1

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
        return replace(self, corners=self.corners[rows], logits=self.logits[rows])

    def positions(self, chosen: np.ndarray, block: int) -> np.ndarray:
        """In SUBSTEPS, of the cubes 2^block wide at some flat indices."""
        positions = np.empty((len(chosen), 3), np.int64)
        _positions(chosen, self.corners, self.logits, self.sigmoid, block, positions)
        return positions

    def ranked(self, evenness: int, block: int) -> "Ranking":
        """`evenness` and `block` are described in `Choice`."""
        if 1 << block > self.logits.shape[1]:
            raise StreamError("the stream is damaged: it asks PoGE for cubes wider than a cell")
        scores = self.logits
        if block:
            scores = np.empty((len(scores), *[scores.shape[1] >> block] * 3), np.int16)
            _block_scores(self.logits, self.sigmoid, block, scores)
        ranking, flat = Ranking(self, block, np.empty_like(scores)), (len(scores), -1)
        _evened(scores.reshape(flat), evenness if block else 0, ranking.scores.reshape(flat))
        return self._covering(ranking, evenness) if evenness and not block else ranking

    def _covering(self, plain: "Ranking", evenness: int) -> "Ranking":
        likely = int(plain.at_least[_BEST - _EIGHTHS * _LEAST_LOGIT])
        chosen = plain.first(min(likely, _MOST_COVERING))
        keys, chances = np.empty(len(chosen), np.int64), np.empty(len(chosen), np.int32)

        def describe(rows: slice) -> None:
            keys[rows] = morton.to_keys(self.positions(chosen[rows], 0) // SUBSTEPS)
            chances[rows] = self.sigmoid.take(self.logits.take(chosen[rows]) + LIMIT)

        each_slice(range(0, len(chosen), covering.SLICE_ROWS), self.threads, describe)
        taken = plain.scores.take(chosen) == _BEST
        scores = np.full_like(plain.scores, _ABSENT)
        ranks = covering.scores(keys, chances, taken, evenness, self.most, self.threads)
        scores.ravel()[chosen] = np.where(taken, _BEST, ranks)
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
        counts = np.zeros(1 << 16, np.int64)
        _count(self.scores.ravel(), counts)
        return np.cumsum(counts)

    def feasible(self, count: int) -> int:
        """The nearest count that gives every cell a point and needs no more than there are."""
        return min(max(count, len(self.scores)), int(self.at_least[-2]))

    def first(self, count: int) -> np.ndarray:
        """The ascending flat indices of the best `count`."""
        if count != self.feasible(count):
            raise StreamError("the stream is damaged: it asks PoGE for an impossible point count")
        rank = int(np.searchsorted(self.at_least, count))
        ties = count - (int(self.at_least[rank - 1]) if rank else 0)
        chosen = np.empty(count + 1, np.int64)
        _above(self.scores.ravel(), _BEST - rank, ties, chosen)
        return chosen[:-1]

    def top(self, count: int) -> np.ndarray:
        """(count, 3) positions in SUBSTEPS, each nearest to a different voxel."""
        return self.candidates.positions(self.first(count), self.block)


def affordable_views(scale: Fraction) -> int:
    """Low scales have few cells, so several runs take no more than twice as long as one at 1/2."""
    return min(max(int(1 / (8 * scale**2)), 1), len(VIEWS))


def predict(
    ops: ExactOps, cells: Cells, density: int, views: int, most: int = _MOST_COVERING
) -> Candidates:
    """The mean of the network's logits over some views, each with the axes in another order."""
    xyz, shape = morton.to_xyz(cells.keys), network.Shape.parse(ops.model.shape)
    total: np.ndarray | int = 0
    for view, axes in enumerate(VIEWS[:views]):
        # Moving by whole periods of the cells' widths also changes how the U-Net groups them.
        moved = xyz.take(axes, axis=1) + view * cells.scale.numerator
        keys, order = morton.sort(morton.to_keys(moved))
        densities = np.broadcast_to(density, len(keys))
        logits = network.occupancy_logits(ops, shape, Level(keys), cells.scale, densities)
        slots = np.empty(logits.shape, np.int16)
        slots[order] = ops.output(logits)
        seen = Candidates.of(cells, slots, ops.model.tables["sigmoid"], axes)
        seen = replace(seen, most=most, threads=ops.device.threads)
        if views == 1:
            return seen
        total = total + seen.logits
    return replace(seen, logits=np.where(seen.logits == _ABSENT, seen.logits, total // views))


def nearest_voxels(positions: np.ndarray) -> np.ndarray:
    voxels = positions + SUBSTEPS // 2
    voxels //= SUBSTEPS
    return voxels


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
    for cell in range(len(rows)):
        corner, width = corners[cell], widths[cell]
        columns = table[width[0], width[1], width[2]]
        x_start, x_stop = _inside(bounds[0, 0] - corner[0], bounds[1, 0] - corner[0], width[0])
        y_start, y_stop = _inside(bounds[0, 1] - corner[1], bounds[1, 1] - corner[1], width[1])
        z_start, z_stop = _inside(bounds[0, 2] - corner[2], bounds[1, 2] - corner[2], width[2])
        for x in range(x_start, x_stop):
            for y in range(y_start, y_stop):
                for z in range(z_start, z_stop):
                    column = columns[(x * across + y) * across + z]
                    logits[cell, x, y, z] = slots[rows[cell], column]


@helper
def _inside(low: int, high: int, width: int) -> tuple[int, int]:
    return max(low, 0), min(high + 1, width)


@kernel
def _block_scores(logits: np.ndarray, sigmoid: np.ndarray, shift: int, scores: np.ndarray) -> None:
    """Each cube's expected count of voxels, in 1 / 2^_COUNT_BITS and up to LIMIT of those."""
    size = scores.shape[1]
    for cell in range(len(logits)):
        for x in range(size):
            for y in range(size):
                for z in range(size):
                    mass = _moments(logits, sigmoid, cell, x, y, z, shift)[0]
                    count = min(mass >> PROBABILITY_BITS - _COUNT_BITS, LIMIT)
                    scores[cell, x, y, z] = count if mass else _ABSENT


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
def _evened(scores: np.ndarray, evenness: int, result: np.ndarray) -> None:
    for cell in range(len(scores)):
        own, best = scores[cell], _ABSENT
        for column in range(len(own)):
            best = max(best, own[column])
        for column in range(len(own)):
            even = _EIGHTHS * own[column] - evenness * best
            result[cell, column] = _ABSENT if own[column] == _ABSENT else even
        for column in range(len(own) * (best != _ABSENT)):
            if own[column] == best:
                result[cell, column] = _BEST
                break


@kernel
def _count(scores: np.ndarray, counts: np.ndarray) -> None:
    for index in range(len(scores)):
        counts[uint16(_BEST - scores[index])] += 1


@kernel
def _above(scores: np.ndarray, threshold: int, ties: int, chosen: np.ndarray) -> None:
    """`chosen` has one entry to spare, so that no branch is needed."""
    found = 0
    for index in range(len(scores)):
        tied = (scores[index] == threshold) & (ties > 0)
        chosen[uint64(found)] = index
        found, ties = found + ((scores[index] > threshold) | tied), ties - tied


@kernel
def _positions(
    chosen: np.ndarray,
    corners: np.ndarray,
    logits: np.ndarray,
    sigmoid: np.ndarray,
    shift: int,
    positions: np.ndarray,
) -> None:
    bits = morton.highest_bit(logits.shape[1]) - shift  # of a cube's coordinate
    mask = (1 << bits) - 1
    for row in range(len(chosen)):
        index = chosen[row]
        cell, x, y, z = (
            index >> 3 * bits,
            index >> 2 * bits & mask,
            index >> bits & mask,
            index & mask,
        )
        offsets = x * SUBSTEPS, y * SUBSTEPS, z * SUBSTEPS
        if shift:
            mass, x, y, z = _moments(logits, sigmoid, cell, x, y, z, shift)
            half = mass // 2
            offsets = (
                (x * SUBSTEPS + half) // mass,
                (y * SUBSTEPS + half) // mass,
                (z * SUBSTEPS + half) // mass,
            )
        for axis in range(3):
            positions[row, axis] = corners[cell, axis] * SUBSTEPS + offsets[axis]
