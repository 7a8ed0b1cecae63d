"""Choosing the earlier columns that each column follows."""

import numpy as np

from pcenhance.codecs.rows.encoder.samples import sampled_rows, tally

_CANDIDATES = 64
"""Only the latest columns are tried, so that the time for each column has a limit."""
_ROWS = 2048
_FEW_VALUES = 32
_WIDE = 5
"""With fewer columns of measures, a row's unrest is not worth depending on them all for."""


class Parents:
    def __init__(self, count: int) -> None:
        self._rows = sampled_rows(count - 1, _ROWS)
        self._moves: dict[int, np.ndarray] = {}
        self._labels: dict[int, np.ndarray] = {}
        self._class: int | None = None
        self._measured: list[int] = []

    def add(
        self, at: int, levels: np.ndarray, *, is_class: bool = False, measured: bool = False
    ) -> None:
        """Make a column a candidate for those after it."""
        self._moves[at] = self._movement(levels)
        if len(tally(levels[self._rows])[0]) <= _FEW_VALUES:
            self._labels[at] = levels[self._rows + 1] & 0xFF
        if is_class:
            self._class = at
        if measured:
            self._measured.append(at)

    def of_measures(self, levels: np.ndarray) -> tuple[int | None, ...]:
        """The two columns whose changes explain most of this one's, and the other parents."""
        places = list(self._moves)[-_CANDIDATES:]
        chosen: list[int | None] = [None, None]
        if places:
            others, own = np.array([self._moves[at] for at in places]), self._movement(levels)
            for turn in range(2):
                sizes, shared = (others * others).sum(axis=1) + 1e-6, (others * own).sum(axis=1)
                best = int((shared * shared / sizes).argmax())
                if shared[best] ** 2 / sizes[best] < 0.01 * (own * own).sum() + 1e-9:
                    break
                chosen[turn], taken = places[best], others[best] / np.sqrt(sizes[best])
                own = own - (own * taken).sum() * taken
                others = others - (others * taken).sum(axis=1)[:, None] * taken
        return (*chosen, self._class, self._measured[-1] if len(self._measured) >= _WIDE else None)

    def of_symbols(self, levels: np.ndarray) -> tuple[int | None, ...]:
        """The column of few values that best tells this one, beside its own last value."""
        own, last = levels[self._rows + 1] & 0xFF, levels[self._rows] & 0xFF

        def mistakes(labels: np.ndarray) -> float:
            contexts = labels << 8 | last
            pairs, counts = np.unique(contexts << 8 | own, return_counts=True)
            starts = np.flatnonzero(np.diff(pairs >> 8, prepend=-1))
            totals, squares = (np.add.reduceat(part, starts) for part in (counts, counts * counts))
            return float((totals - squares / totals).sum()) + len(starts)

        costs = {at: mistakes(self._labels[at]) for at in list(self._labels)[-8:]}
        best = min(costs, key=costs.__getitem__, default=None)
        pays = best is not None and costs[best] < 0.95 * mistakes(np.zeros_like(own))
        return (best if pays else None, None, None, None)

    def _movement(self, levels: np.ndarray) -> np.ndarray:
        """Changes from row to row, with the largest cut down, as a vector of length one."""
        moves = levels[self._rows + 1].astype(np.float64) - levels[self._rows]
        reach = np.sort(np.abs(moves))[len(moves) * 19 // 20] + 1
        moves = moves.clip(-reach, reach)
        return moves / np.sqrt((moves * moves).sum() + 1e-9)
