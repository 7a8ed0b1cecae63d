"""Telling the kinds of stream apart, and reading each."""

import io
from collections.abc import Iterator
from dataclasses import astuple
from typing import BinaryIO

import numpy as np

from pcenhance.codecs.tmc13.parameters import COLOUR
from pcenhance.codecs.tmc13.survey import recognises, survey
from pcenhance.errors import StreamError, UnsupportedError
from pcenhance.pipeline.decoder import format1
from pcenhance.pipeline.decoder.chunks import ChunkDecoder, Values, thinned
from pcenhance.pipeline.decoder.reading import Loss, Request, Stream
from pcenhance.pipeline.describing import Description, Tally, describe_gpcc
from pcenhance.pipeline.progress import Progress
from pcenhance.pipeline.sharing import in_order
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream import container
from pcenhance.stream.container import INDEXED, MAGIC, Contents, Indexed
from pcenhance.stream.contents import Box, Fidelity, Header, Promise, columns_with, values_of
from pcenhance.stream.fields import too_new
from pcenhance.tools import TABLE

_GPCC_HEAD = 1 << 12
_SALVAGE = "decode --salvage writes the chunks that are sound"


def open_stream(file: BinaryIO, toolkit: Toolkit, *, salvage: bool = False) -> Stream:
    """The stream in a seekable file, which it closes when it is closed."""
    head = file.read(_GPCC_HEAD)
    file.seek(0)
    if not head.startswith(MAGIC):
        if head and recognises(head):
            return _Gpcc(file, toolkit)
        raise StreamError("this is not a pcenhance stream" if head else "the stream is empty")
    version = head[len(MAGIC)] if len(head) > len(MAGIC) else 0
    if version > container.VERSION:
        raise too_new(f"format version {version}")
    contents: Contents
    if head.startswith(INDEXED):
        try:
            contents = Indexed(file, TABLE, salvage=salvage)
        except StreamError as error:
            if salvage or isinstance(error, UnsupportedError):
                raise
            raise StreamError(f"{error}; {_SALVAGE}") from error
    elif version == container.VERSION:
        contents = container.parse_compact(file.read(), TABLE)
    else:
        contents = format1.parse(file.read())
    return _Own(file, contents, version, toolkit, salvage)


class _Own(Stream):
    def __init__(
        self, file: BinaryIO, contents: Contents, version: int, toolkit: Toolkit, salvage: bool
    ) -> None:
        super().__init__(file)
        self._contents, self._version, self._toolkit = contents, version, toolkit
        self._size = file.seek(0, io.SEEK_END)
        # Only chunks that have a checksum of their own can be told sound.
        self._salvage = salvage and isinstance(contents, Indexed)
        self.header, self._extents = contents.header, contents.extents
        self.points = sum(extent.points for extent in self._extents)
        self.chunk_count = len(self._extents)
        if boxes := [extent.box for extent in self._extents if extent.box]:
            self.bounds = astuple(Box.union(boxes))

    @property
    def row_count(self) -> int | None:
        return None if self._salvage else sum(extent.rows for extent in self._extents)

    def describe(self) -> Description:
        tally = Tally()
        for number in range(self.chunk_count):
            tally.add(self._contents.chunk(number))
        return tally.description(self.header, self._version, self._size)

    def _pieces(self, request: Request, progress: Progress) -> Iterator[Values]:
        decoder, shares = ChunkDecoder(self._contents, request.places), self._shares(request)

        def decode(number: int, toolkit: Toolkit) -> Values | Loss:
            try:
                if (count := shares[number]) is None:
                    return decoder.decode(number, toolkit)
                return decoder.preview(number, count, toolkit)
            except StreamError as error:
                if isinstance(error, UnsupportedError) or not isinstance(self._contents, Indexed):
                    raise
                if self._salvage:
                    return self._loss(number, str(error))
                raise StreamError(f"{error} (chunk {number}); {_SALVAGE}") from error

        self.lost, sound = self._unindexed(), 0
        many = isinstance(self._contents, Indexed) and len(shares) > 1
        for done, result in enumerate(in_order(decode, shares, self._toolkit, many=many), 1):
            progress(done / len(shares))
            if isinstance(result, Loss):
                self.lost.append(result)
            else:
                sound += 1
                yield result
        self.codec = "tmc13" if "tmc13" in decoder.needed else "builtin"
        if shares and not sound:
            raise StreamError(f"no chunk can be salvaged: {self.lost[-1].cause}")

    def _shares(self, request: Request) -> dict[int, int | None]:
        """The chunks needed, each with its share of any preview."""
        if request.preview:
            ends = np.cumsum([0, *(extent.points for extent in self._extents)])
            counts = np.diff(ends * min(request.preview, self.points) // self.points).tolist()
            return {n: count for n, count in enumerate(counts) if count or self._version == 1}
        return {
            number: None
            for number, extent in enumerate(self._extents)
            if request.box is None
            or (extent.box.meets(request.box) if extent.box else extent.points)
        }

    def _loss(self, number: int, cause: str) -> Loss:
        assert isinstance(self._contents, Indexed)
        extent = self._extents[number]
        bounds = astuple(extent.box) if extent.box else None
        return Loss(self._contents.numbers[number], extent.points, bounds, cause)

    def _unindexed(self) -> list[Loss]:
        if not (isinstance(self._contents, Indexed) and self._contents.index_lost):
            return []
        numbers = self._contents.numbers
        missing = sorted(set(range(min(numbers[-1], self._size))) - set(numbers))
        last = Loss(None, None, None, f"the index is lost, with any chunks after {numbers[-1]}")
        return [*(Loss(number, None, None, "it is damaged") for number in missing), last]


class _Gpcc(Stream):
    """One that TMC13 wrote itself, which is decoded whole."""

    codec = "g-pcc"

    def __init__(self, file: BinaryIO, toolkit: Toolkit) -> None:
        super().__init__(file)
        self._data, self._toolkit = file.read(), toolkit
        self._about = about = survey(self._data)
        properties = {name: np.dtype(np.uint16) for name in about.channels if name != COLOUR}
        colour = np.dtype(np.uint8) if COLOUR in about.channels else None
        columns = columns_with(np.dtype(np.float64), colour, properties)
        self.header, self.points = Header(columns, Promise(Fidelity.RESAMPLED)), about.points

    @property
    def lossless(self) -> bool:
        return self._about.lossless

    def describe(self) -> Description:
        return describe_gpcc(self._about, len(self._data))

    def _pieces(self, request: Request, progress: Progress) -> Iterator[Values]:
        from pcenhance.pipeline.decoder import gpcc

        cloud = gpcc.decode(self._data, self._toolkit, progress)
        columns, self.notes = values_of(cloud), cloud.notes
        if len(columns) != len(self.header.columns):
            raise StreamError("tmc3 did not decode the attributes that the stream declares")
        values = {place: columns[place] for place in request.places}
        yield thinned(values, request.preview) if request.preview else values
