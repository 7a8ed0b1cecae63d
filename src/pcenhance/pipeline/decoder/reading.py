"""An opened stream: its facts, and the whole or a part of its cloud."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from types import TracebackType
from typing import BinaryIO, Self

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.machine import require_memory
from pcenhance.pipeline.decoder.chunks import Values, selected, thinned
from pcenhance.pipeline.describing import Description
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.stream.contents import POSITION, Box, Header

BoxLike = Sequence[float] | Sequence[Sequence[float]] | np.ndarray
"""X0, Y0, Z0, X1, Y1, Z1, or those as two corners."""


@dataclass(frozen=True)
class Request:
    places: tuple[int, ...]
    """Of the columns wanted."""
    box: Box | None = None
    preview: int | None = None


@dataclass(frozen=True)
class Loss:
    """A chunk that salvage could not decode. What only a lost index knew is None."""

    chunk: int | None
    points: int | None
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None
    cause: str


class Stream(ABC):
    """What `pcenhance.open` gives. Iterating over it decodes a chunk at a time."""

    header: Header
    points: int
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """The lowest and highest coordinates, where the stream says."""
    chunk_count: int = 1
    codec: str = "builtin"
    """`tmc13` once a chunk has needed it."""
    notes: tuple[str, ...] = ()
    """What the last read has to tell the user."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.lost: list[Loss] = []
        """What the last read passed over, if the stream was opened for salvage."""

    @property
    def columns(self) -> dict[str, np.dtype]:
        return {column.name: column.dtype for column in self.header.columns}

    @property
    def lossless(self) -> bool:
        return self.header.promise.lossless

    @abstractmethod
    def describe(self) -> Description:
        """What `info` shows. It reads every chunk, and decodes none."""

    def chunks(
        self,
        *,
        box: BoxLike | None = None,
        only: Collection[str] | None = None,
        preview: int | None = None,
        progress: Progress = unwatched,
    ) -> Iterator[PointCloud]:
        """The parts that `read` joins. There is at least one, and any may be empty."""
        request = self._request(box, only, preview)
        return map(self._header_of(request).cloud, self._filtered(request, progress))

    def read(
        self,
        *,
        box: BoxLike | None = None,
        only: Collection[str] | None = None,
        preview: int | None = None,
        progress: Progress = unwatched,
    ) -> PointCloud:
        """The points in a `box`, with `only` some columns, or a `preview` of about so many."""
        request = self._request(box, only, preview)
        rows = None if box is not None or preview else self.row_count
        values = self._joined(self._filtered(request, progress), request, rows)
        return self._header_of(request).cloud(values)

    @property
    def row_count(self) -> int | None:
        """The points and gaps of a full decode, if that is known beforehand."""
        return None

    def close(self) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[PointCloud]:
        return self.chunks()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        self.close()

    @abstractmethod
    def _pieces(self, request: Request, progress: Progress) -> Iterator[Values]:
        """It may give points outside the box, and is never asked for a box and a preview."""

    def _request(
        self, box: BoxLike | None, only: Collection[str] | None, preview: int | None
    ) -> Request:
        names = [column.name for column in self.header.columns]
        if preview is not None and not (preview >= 1 and preview % 1 == 0):
            raise InputError(f"a preview needs a whole number of points from 1, not {preview}")
        if only is None:
            only = names[: 1 + self.header.coloured] if preview else names
        only = only.split(",") if isinstance(only, str) else only
        if unknown := [name for name in only if name not in names]:
            raise InputError(f"the stream has no {unknown[0]!r}: it has {', '.join(names)}")
        places = tuple(at for at, name in enumerate(names) if at == POSITION or name in only)
        return Request(places, None if box is None else _box(box), preview and int(preview))

    def _header_of(self, request: Request) -> Header:
        whole = request.box is None and not request.preview
        return self.header if whole else replace(self.header, width=0)

    def _filtered(self, request: Request, progress: Progress) -> Iterator[Values]:
        if request.box and request.preview:
            inside = self._filtered(replace(request, preview=None), progress)
            yield thinned(self._joined(inside, request, None), request.preview)
            return
        empty = True
        for values in self._pieces(request, progress):
            empty = False
            yield selected(values, request.box.holds(values[POSITION])) if request.box else values
        if empty:
            yield self._room(request, 0)

    def _joined(self, pieces: Iterator[Values], request: Request, rows: int | None) -> Values:
        row_bytes = sum(values.nbytes for values in self._room(request, 1).values())
        cure = "decode it to a file, or read a box, a preview or a chunk at a time"
        if rows is None or self.chunk_count == 1:
            parts, count = [], 0
            for values in pieces:
                count += len(values[POSITION])
                require_memory(count * row_bytes, f"{count:,} points or more", cure)
                parts.append(values)
            if len(parts) == 1:
                return parts[0]
            return {at: np.concatenate([part[at] for part in parts]) for at in request.places}
        require_memory(rows * row_bytes, f"{rows:,} points", cure)
        whole, start = self._room(request, rows), 0
        for values in pieces:
            for place, each in values.items():
                whole[place][start : start + len(each)] = each
            start += len(values[POSITION])
        return whole

    def _room(self, request: Request, rows: int) -> Values:
        columns = self.header.columns
        return {at: np.empty(columns[at].shape(rows), columns[at].dtype) for at in request.places}


def _box(given: BoxLike) -> Box:
    try:
        low, high = np.asarray(given, np.float64).reshape(2, 3).tolist()
    except (TypeError, ValueError) as error:
        raise InputError("a box is six numbers: X0,Y0,Z0,X1,Y1,Z1") from error
    box = Box(tuple(low), tuple(high))
    if not box.meets(box):
        raise InputError("a box is its lowest corner and then its highest: X0,Y0,Z0,X1,Y1,Z1")
    return box
