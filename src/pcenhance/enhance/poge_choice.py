"""The encoder's side of PoGE: finding the `Choice` with the least D1, on a sample of the cloud."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pcenhance.enhance.choice import Choice
from pcenhance.enhance.poge import SUBSTEPS, Candidates, Ranking, nearest_voxels
from pcenhance.grid.nearest import Nearest, squared_distances

ALL = 100_000
FEWEST, MOST = 90_000, 115_000
"""The range of K, where the input's count is ALL. At high rates 0.3% off the best costs 0.2 dB."""
_CROWDED = 85_000  # cells for ALL voxels
_WORTHWHILE = 0.97  # of the error without PoGE; a smaller gain may be the sample's luck


@dataclass(frozen=True, eq=False)
class Trial:
    """Some cells, and the original points in them. Positions are integers, in SUBSTEPS."""

    candidates: Candidates
    original: np.ndarray
    plain: np.ndarray
    """What the cells decode to without PoGE."""
    whole: bool
    """Whether decoded positions are rounded to voxels."""
    coloured: bool
    may_fill: bool
    """Whether a cell may give more than one point."""


@dataclass(frozen=True, order=True)
class _Result:
    error: float
    holes_dominate: bool
    share: int
    evenness: int
    block: int


def choose(trial: Trial, density: int, views: int, threads: int = 1) -> tuple[Choice, int] | None:
    """The best choice, with K as a share of ALL; None if PoGE would not help.

    A share of 0 asks for one point in each cell.
    """
    judge, most = _Judge(trial, threads), len(trial.original) * MOST // ALL
    trial = replace(trial, candidates=replace(trial.candidates, most=most, threads=threads))
    best = min(_search(judge, trial))
    if best.error >= _WORTHWHILE * max(judge.errors(trial.plain)):
        return None
    return Choice(density, views, best.evenness, best.block), best.share


def _search(judge: "_Judge", trial: Trial) -> Iterator[_Result]:
    across, count = trial.candidates.logits.shape[1], len(trial.original)
    whole_cell, cells = across.bit_length() - 1, len(trial.plain)
    if (
        3 * cells > count or not trial.may_fill
    ):  # perhaps one better-placed point in each cell is best
        refined = trial.candidates.ranked(0, whole_cell).top(cells)
        yield _Result(max(judge.errors(refined)), False, 0, 0, whole_cell)
        # More points would gain little here, and cost colour bytes out of all proportion.
        if not trial.may_fill or (trial.coloured and ALL * cells > _CROWDED * count):
            return
    for block in range(whole_cell):
        # A surface crosses about (across / 2^block)² cubes of a cell: too few for a dense cloud.
        if block and 2 * cells * (across >> block) ** 2 < count:
            return
        previous = None
        for evenness in (0, 1, 2, 3, 4, 6) if block else range(5):
            ranking = trial.candidates.ranked(evenness, block)
            if ALL * ranking.feasible(count) < FEWEST * count:
                break
            result = _best_share(judge, ranking, evenness)
            yield result
            worth_covering = across > 2 and not block and not evenness
            if (previous and previous < result) or not (result.holes_dominate or worth_covering):
                break
            previous = result


def _best_share(judge: "_Judge", ranking: Ranking, evenness: int) -> _Result:
    """More points mean fewer holes and more strays, and D1 is the worse of the two."""

    def errors(share: int) -> tuple[float, float]:
        count = ranking.feasible(judge.count * share // ALL)
        return judge.errors(ranking.top(count))

    tried = {ALL: errors(ALL)}
    holes, strays = tried[ALL]
    far = MOST if holes > strays else FEWEST
    tried[far] = errors(far)
    gap, far_gap = holes - strays, tried[far][0] - tried[far][1]
    if gap * far_gap < 0:
        crossing = round(ALL + (far - ALL) * gap / (gap - far_gap))
        tried[crossing] = errors(crossing)
    share = min(tried, key=lambda share: max(tried[share]))
    return _Result(max(tried[share]), holes > 1.1 * strays, share, evenness, ranking.block)


class _Judge:
    """Distances between integers are exact, so every machine makes the same choice."""

    def __init__(self, trial: Trial, threads: int) -> None:
        self.count, self._whole, self._threads = len(trial.original), trial.whole, threads
        self._original = trial.original.astype(np.int64)
        self._tree = Nearest(self._original)

    def errors(self, positions: np.ndarray) -> tuple[float, float]:
        """Mean squared distances from the original to `positions`, and back."""
        if self._whole:
            positions = nearest_voxels(positions) * SUBSTEPS
        # Every point is queried: holes and strays then come in pairs, and their luck cancels.
        holes = squared_distances(self._original, positions, self._threads)
        return float(holes.mean()), float(self._tree.squares(positions, self._threads).mean())
