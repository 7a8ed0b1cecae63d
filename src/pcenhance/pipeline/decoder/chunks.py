"""Running one chunk's plan, and checking what comes of it."""

import threading
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import partial

import numpy as np

from pcenhance.errors import StreamError
from pcenhance.grid.tiles import Mosaic
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream.container import Contents, Whole
from pcenhance.stream.contents import POSITION, Chunk
from pcenhance.stream.fields import damaged
from pcenhance.stream.tool import Stage, Work, checksum

Values = Mapping[int, np.ndarray]
"""Some columns of some rows, by place."""
_GOLDEN = (5**0.5 - 1) / 2


class ChunkDecoder:
    """For one pass over a stream. Threads may share it, but format 1's chunks must go in order."""

    def __init__(self, contents: Contents, wanted: Collection[int]) -> None:
        self._contents, self._wanted = contents, wanted
        self._lock = threading.Lock()
        self._begun: dict[int, Work] = {}
        self._mosaics: dict[Sequence[int], Mosaic] = {}
        self._final_check = contents.running_check if isinstance(contents, Whole) else None
        self._running_check = 0
        self.needed: set[str] = set()
        """The kinds of model or program that the chunks so far have named."""

    def decode(self, number: int, toolkit: Toolkit) -> Values:
        chunk, columns = self._contents.chunk(number), self._contents.header.columns
        work = self._work(number, chunk, toolkit)
        chunk.plan.run(work, self._wanted)
        if any(len(values) != chunk.extent.rows for values in work.values.values()):
            raise damaged("a tile's point count is impossible")
        if self._final_check is not None:
            self._running_check = checksum(work.checked, self._running_check)
            if number + 1 == len(self._contents.extents):
                _compare(self._running_check, self._final_check)
        elif len(work.values) == len(columns):
            _compare(checksum(work.checked), chunk.check)
        if np.count_nonzero(finite(work.values[POSITION])) != chunk.extent.points:
            raise damaged("a position is not finite")
        return {place: work.values[place] for place in self._wanted}

    def preview(self, number: int, count: int, toolkit: Toolkit) -> Values:
        """About `count` points from all over a chunk, by the quickest way that it has."""
        chunk = self._contents.chunk(number)
        for tool in chunk.plan.tools:
            work = self._work(number, chunk, toolkit)
            found = tool.preview(work, chunk.plan, count)
            if found is not None and found.keys() >= set(self._wanted):
                return thinned({place: found[place] for place in self._wanted}, count)
        values = self.decode(number, toolkit)
        return thinned(selected(values, finite(values[POSITION])), count)

    def _work(self, number: int, chunk: Chunk, toolkit: Toolkit) -> Work:
        self.needed.update(kind for tool in chunk.plan.tools for kind in tool.identities())
        if (begun := self._begun.get(number)) is not None:
            return _forked(begun)

        mosaic = partial(self._mosaic, number, toolkit)
        return Work(self._contents.header, chunk.extent, toolkit, mosaic, self._wanted)

    def _mosaic(self, own: int, toolkit: Toolkit, work: Work, numbers: Sequence[int]) -> Mosaic:
        with self._lock:
            if numbers not in self._mosaics:
                self._begun.setdefault(own, _forked(work))
                self._mosaics[numbers] = Mosaic(
                    [self._with_cells(n, toolkit).tile for n in numbers]
                )
        return self._mosaics[numbers]

    def _with_cells(self, number: int, toolkit: Toolkit) -> Work:
        if number not in self._begun:
            if number >= len(self._contents.extents):
                raise damaged("a chunk depends on one that is not there")
            chunk = self._contents.chunk(number)
            work = self._work(number, chunk, toolkit)
            chunk.plan.run(work, [Stage.CELLS])
            if not work.done:
                raise damaged("a chunk depends on one that has no cells")
            self._begun[number] = work
        return self._begun[number]


def _forked(work: Work) -> Work:
    """A copy, with its cells, that can be carried on alone."""
    kept = copy(work)
    kept.values, kept.checked, kept.done = {}, [], [*work.done]
    return kept


def _compare(found: int, stated: int) -> None:
    if found != stated:
        raise StreamError(
            "the decoded points do not match the encoder's checksum: the stream needs another "
            "build of tmc3 or other weights, or was altered"
        )


def finite(xyz: np.ndarray) -> np.ndarray:
    """(N,) whether each row is a point, and not a gap."""
    known = np.isfinite(xyz)
    return np.ones(len(xyz), bool) if known.all() else known.all(axis=1)


def selected(values: Values, keep: np.ndarray) -> Values:
    rows = np.flatnonzero(keep)
    return {place: each.take(rows, axis=0) for place, each in values.items()}


def thinned(values: Values, count: int) -> Values:
    """A row from each of `count` equal runs, at a varying place that cannot beat with a scan."""
    total = len(values[POSITION])
    if count >= total:
        return values
    edges = np.arange(count + 1) * total // max(count, 1)
    rows = edges[:-1] + (np.arange(count) * _GOLDEN % 1 * np.diff(edges)).astype(np.int64)
    return {place: each.take(rows, axis=0) for place, each in values.items()}
