"""Closing: adding voxels where a line along an axis would slip through PoGE's surface.

A surface that crosses a line has a voxel on it. Where the network is unsure of the depth, it
spreads that voxel's probability along the line, no candidate ranks high, and a hole is left. Such a
line gets its likeliest voxel: a plug.
"""

from dataclasses import dataclass
from typing import Final

import numpy as np

from pcenhance.enhance.poge import SUBSTEPS, Candidates
from pcenhance.errors import StreamError
from pcenhance.grid import morton
from pcenhance.jit import helper, kernel
from pcenhance.nn.ops import LIMIT
from pcenhance.nn.tables import PROBABILITY_BITS

MOST_LIKELY: Final = 1 << 24
_LEAST_LOGIT: Final = -220  # of a likely voxel
_LEAST_PLUG: Final = -176  # a logit too
_NEEDED: Final = 5 << PROBABILITY_BITS - 4  # 5/16: the expected voxels that make a stretch need one
_REACH: Final = 10  # voxels from the middle of a stretch to its ends


def likely(candidates: Candidates) -> np.ndarray:
    """The ascending flat indices of the voxels that closing considers."""
    return np.flatnonzero(candidates.logits.ravel() >= _LEAST_LOGIT)


@dataclass(frozen=True, eq=False)
class Lines:
    """The n likely voxels, in order along the lines of each axis."""

    indices: np.ndarray  # (n,) flat, among the candidates
    logits: np.ndarray  # (n,)
    rows: np.ndarray  # (3, n) the voxel at each place in each axis's order
    places: np.ndarray  # (3, n) the inverse
    joined: np.ndarray  # (3, n + 1) whether a place's voxel touches that of the place before
    needy: np.ndarray  # (3, n) whether the stretch round each place needs a voxel

    @classmethod
    def of(cls, candidates: Candidates) -> "Lines":
        indices = likely(candidates)
        if (count := len(indices)) > MOST_LIKELY:
            raise StreamError("the stream is damaged: it has too many voxels to close")
        logits = candidates.logits.take(indices)
        chances = candidates.sigmoid[logits + LIMIT]
        voxels = candidates.positions(indices, 0)
        voxels //= SUBSTEPS
        bits = int(voxels.max(initial=0) + 1).bit_length()  # so that no line runs into the next
        rows, places = np.empty((2, 3, count), np.int32)
        joined, needy = np.zeros((3, count + 1), np.bool_), np.empty((3, count), np.bool_)
        for axis in range(3):
            along, first, second = (voxels[:, (axis + turn) % 3] for turn in range(3))
            keys, rows[axis] = morton.sort((first << bits | second) << bits | along)
            joined[axis, 1:count] = np.diff(keys) == 1
            _measure(rows[axis], joined[axis], chances, places[axis], needy[axis])
        return cls(indices, logits, rows, places, joined, needy)

    def plugs(self, chosen: np.ndarray, most: int) -> np.ndarray:
        """At most `most` flat indices, likeliest first, that close the ascending `chosen` ones."""
        if not len(self.indices):
            return self.indices
        gaps, taken = self.needy.copy(), morton.find(chosen, self.indices) >= 0
        open_rows = np.zeros(len(taken), np.bool_)
        for axis in range(3):
            _shut_all(taken[self.rows[axis]], self.joined[axis], gaps[axis])
            open_rows[self.rows[axis][gaps[axis]]] = True
        waiting = np.flatnonzero(open_rows & (self.logits >= _LEAST_PLUG))
        waiting = waiting[np.argsort(-self.logits[waiting], kind="stable")]
        return self.indices[waiting[: _plug(waiting, self.places, self.joined, gaps)][:most]]


def closed(candidates: Candidates, chosen: np.ndarray, plugs: np.ndarray) -> np.ndarray:
    """The positions of both kinds of voxel, in SUBSTEPS."""
    return candidates.positions(np.sort(np.append(chosen, plugs)), 0)


@kernel
def _measure(
    rows: np.ndarray,
    joined: np.ndarray,
    chances: np.ndarray,
    places: np.ndarray,
    needy: np.ndarray,
) -> None:
    start = stop = total = 0  # of the stretch
    for place in range(len(rows)):
        if not joined[place]:
            start, stop, total = place, place + 1, chances[rows[place]]
        while stop <= place + _REACH and joined[stop]:
            total, stop = total + chances[rows[stop]], stop + 1
        if start < place - _REACH:
            total, start = total - chances[rows[start]], start + 1
        places[rows[place]], needy[place] = place, total >= _NEEDED


@kernel
def _shut_all(taken: np.ndarray, joined: np.ndarray, gaps: np.ndarray) -> None:
    """`_shut` at every taken place, in one pass each way."""
    count, behind, ahead = len(taken), 0, 0  # the places that the last taken one still reaches
    for place in range(count):
        mirrored = count - 1 - place
        behind = _REACH + 1 if taken[place] else max(behind - 1, 0) * joined[place]
        ahead = _REACH + 1 if taken[mirrored] else max(ahead - 1, 0) * joined[mirrored + 1]
        gaps[place] &= behind == 0
        gaps[mirrored] &= ahead == 0


@kernel
def _plug(waiting: np.ndarray, places: np.ndarray, joined: np.ndarray, gaps: np.ndarray) -> int:
    """Move to the front of `waiting` each voxel that is in a gap at its turn, and count those."""
    found = 0
    for turn in range(len(waiting)):
        row = waiting[turn]
        if gaps[0, places[0, row]] or gaps[1, places[1, row]] or gaps[2, places[2, row]]:
            waiting[found], found = row, found + 1
            for axis in range(3):
                _shut(places[axis, row], joined[axis], gaps[axis])
    return found


@helper
def _shut(place: int, joined: np.ndarray, gaps: np.ndarray) -> None:
    """No stretch that holds the voxel at `place` is a gap."""
    first = last = place
    while first > place - _REACH and joined[first]:
        first -= 1
    while last < place + _REACH and joined[last + 1]:
        last += 1
    for other in range(first, last + 1):
        gaps[other] = False
