"""The encoder's side of closing: whether PoGE's surface needs plugs, how many, and with what K."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from pcenhance.enhance import closing
from pcenhance.enhance.poge import SUBSTEPS, Ranking
from pcenhance.grid.nearest import Nearest, squared_distances
from pcenhance.grid.sight import Sight

_SIEVE = 0.001  # the see-through share above which a surface is closed, and down to which
_NEARLY = 1.25  # of the share with every plug, if that is more
_WORTHWHILE = 0.7  # of the share without plugs
_STEPS = 64  # of the count of plugs
_FEWEST = 0.85  # of the K that suited the surface without plugs


@dataclass(frozen=True, eq=False)
class Closure:
    plugs: int
    positions: np.ndarray


def choose(
    ranking: Ranking, positions: np.ndarray, original: np.ndarray, most: int, threads: int = 1
) -> Closure | None:
    """What to make of the ranking's best `positions`, in at most `most` points, if anything."""
    sight, candidates, count = Sight(original), ranking.candidates, len(positions)
    before = sight.see_through(positions // SUBSTEPS) or 0
    if before <= _SIEVE or len(closing.likely(candidates)) > closing.MOST_LIKELY:
        return None
    lines, tree, enough = closing.Lines.of(candidates), Nearest(original), None

    def close(count: int) -> Closure | None:
        """With the fewest plugs that are enough, since the later ones are mostly strays."""
        nonlocal enough
        chosen = ranking.first(ranking.feasible(count))
        plugs = lines.plugs(chosen, max(most - len(chosen), 0))
        voxels = candidates.positions(np.append(chosen, plugs), 0) // SUBSTEPS
        least = sight.see_through(voxels) or 0
        enough = enough or max(_SIEVE, _NEARLY * least)
        if least > min(enough, max(_WORTHWHILE * before, _SIEVE)):
            return None

        def suffices(used: int) -> bool:
            return (sight.see_through(voxels[: len(chosen) + used]) or 0) <= enough

        counts = [len(plugs) * step // _STEPS for step in range(1, _STEPS + 1)]
        used = counts[bisect_left(counts, True, hi=_STEPS - 1, key=suffices)]
        return Closure(used, closing.closed(candidates, chosen, plugs[:used]))

    def errors(closure: Closure) -> tuple[float, float]:
        voxels = closure.positions // SUBSTEPS
        holes = squared_distances(original, voxels, threads)
        return float(holes.mean()), float(tree.squares(voxels, threads).mean())

    if (full := close(count)) is None:
        return None
    # D1 is the worse of holes and strays. Plugs tip it towards strays, and a lower K tips it back.
    scored = {full: errors(full)}
    if (gap := scored[full][1] - scored[full][0]) > 0 and (few := close(int(_FEWEST * count))):
        scored[few] = holes, strays = errors(few)
        share = 1 - (1 - _FEWEST) * gap / (gap + max(holes - strays, 0))
        if holes > strays and (between := close(int(share * count))):
            scored[between] = errors(between)
    return min(scored, key=lambda closure: max(scored[closure]))
