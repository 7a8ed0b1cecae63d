"""Format 2's two layouts. The container knows no tool.

compact  "PCE" 2    header  chunk...  CRC-32
indexed  "PCE" 2 0  block(header)  block(number, chunk)...  block(header, index)  its size (4)

block    "PCE" kind  size of the payload (4)  payload  CRC-32
"""

import io
import struct
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import BinaryIO, Protocol

from pcenhance.errors import InputError, StreamError, UnsupportedError
from pcenhance.limits import MAX_POINTS
from pcenhance.stream import records
from pcenhance.stream.contents import Chunk, Extent, Header
from pcenhance.stream.fields import Reader, damaged, number, squeezed
from pcenhance.stream.tool import Table

MAGIC = b"PCE"
VERSION = 2
INDEXED = MAGIC + bytes([VERSION, 0])
_HEADER, _CHUNK, _INDEX = MAGIC + b"H", MAGIC + b"C", MAGIC + b"I"
_WORD = struct.Struct("<I")
_FRAMING = len(_HEADER) + 2 * _WORD.size
_SEARCH_BYTES = 1 << 16
_SPARE_BYTES = 1 << 16  # a larger record of the source file is kept in the index alone


class Contents(Protocol):
    """An opened stream of any format."""

    @property
    def header(self) -> Header: ...

    @property
    def extents(self) -> Sequence[Extent]: ...

    def chunk(self, number: int) -> Chunk:
        """Any thread may call it."""


@dataclass(frozen=True)
class Whole:
    """A stream that has one checksum, and so has been parsed whole."""

    header: Header
    chunks: Sequence[Chunk]
    running_check: int | None = None
    """Format 1's content check, which runs through all the chunks."""

    def __post_init__(self) -> None:
        _check_count(self.extents)

    @property
    def extents(self) -> list[Extent]:
        return [chunk.extent for chunk in self.chunks]

    def chunk(self, number: int) -> Chunk:
        return self.chunks[number]


def pack_compact(header: Header, chunks: Iterable[Chunk]) -> bytes:
    parts = [MAGIC, bytes([VERSION]), records.pack_header(header), *map(records.pack_chunk, chunks)]
    return _sealed(b"".join(parts))


def parse_compact(data: bytes, table: Table) -> Whole:
    reader = Reader(unsealed(data)[len(MAGIC) + 1 :])
    header, chunks = records.parse_header(reader), []
    while reader:
        chunks.append(records.parse_chunk(reader, header, table))
    return Whole(header, chunks)


class IndexedWriter:
    """Writes from front to back, holding only the index."""

    def __init__(self, file: BinaryIO, header: Header) -> None:
        """The header's promise and metadata may be unfinished."""
        self._file, self._entries = file, list[bytes]()
        known = {
            name: data
            for name, data in header.metadata.items()
            if len(data) <= _SPARE_BYTES and not name.startswith("exact.")
        }
        file.write(INDEXED + _block(_HEADER, records.pack_header(replace(header, metadata=known))))

    def add(self, chunk: Chunk) -> None:
        block = _block(_CHUNK, number(len(self._entries)) + records.pack_chunk(chunk))
        self._entries.append(number(len(block)) + records.pack_extent(chunk.extent))
        self._file.write(block)

    def finish(self, header: Header) -> None:
        block = _block(_INDEX, records.pack_header(header) + squeezed(b"".join(self._entries)))
        self._file.write(block + _WORD.pack(len(block)))


@dataclass(frozen=True)
class Entry:
    number: int
    offset: int
    size: int
    extent: Extent


class Indexed:
    """Reads a chunk when it is asked for."""

    def __init__(self, file: BinaryIO, table: Table, *, salvage: bool = False) -> None:
        """With `salvage`, a stream whose index is lost is read from the front."""
        self._file, self._table, self._lock = file, table, threading.Lock()
        self._size = file.seek(0, io.SEEK_END)
        self.index_lost = False
        try:
            self.header, self._entries = self._read_index()
        except StreamError as error:
            if not salvage or isinstance(error, UnsupportedError):
                raise
            self.index_lost = True
            self.header = records.parse_header(Reader(self._payload(_HEADER, len(INDEXED))))
            self._entries = list(self._scan())
        self.extents = [entry.extent for entry in self._entries]
        _check_count(self.extents)
        if not salvage:
            size = len(self._payload(_HEADER, len(INDEXED))) + _FRAMING
            if len(INDEXED) + size != self._entries[0].offset:
                raise damaged("its index does not fit its length")

    @property
    def numbers(self) -> list[int]:
        """The number that each chunk had when written. Without the index, some may be missing."""
        return [entry.number for entry in self._entries]

    def chunk(self, number: int) -> Chunk:
        entry = self._entries[number]
        reader = Reader(self._payload(_CHUNK, entry.offset, entry.size))
        own = reader.number("number of a chunk", MAX_POINTS)
        chunk = records.parse_chunk(reader, self.header, self._table)
        reader.finish()
        if (own, chunk.extent) != (entry.number, entry.extent):
            raise damaged("a chunk is not the one that the index describes")
        return chunk

    def _read_index(self) -> tuple[Header, list[Entry]]:
        (size,) = _WORD.unpack(self._read(self._size - _WORD.size, _WORD.size))
        end = self._size - _WORD.size - size
        reader = Reader(self._payload(_INDEX, end, size))
        header, listed = records.parse_header(reader), reader.squeezed()
        reader.finish()
        found, total = list[Entry](), 0
        while listed:
            size = listed.number("size of a chunk", end - total, _FRAMING)
            found.append(Entry(len(found), total, size, records.parse_extent(listed, header)[0]))
            total += size
        return header, [replace(entry, offset=end - total + entry.offset) for entry in found]

    def _scan(self) -> Iterator[Entry]:
        at, last = len(INDEXED), -1
        while at < self._size - _FRAMING:
            window = self._read(at, min(_SEARCH_BYTES, self._size - at))
            if (found := window.find(_CHUNK)) < 0:
                at += len(window) - len(_CHUNK)
                continue
            at, size = at + found, 1
            with suppress(StreamError):
                payload = self._payload(_CHUNK, at)
                reader = Reader(payload)
                last = reader.number("number of a chunk", MAX_POINTS, last + 1)
                size = len(payload) + _FRAMING
                yield Entry(last, at, size, records.parse_extent(reader, self.header)[0])
            at += size

    def _payload(self, kind: bytes, at: int, expected: int | None = None) -> bytes:
        head = self._read(at, len(kind) + _WORD.size)
        size = _WORD.unpack(head[len(kind) :])[0] + _FRAMING
        if not head.startswith(kind) or expected not in (None, size):
            raise _altered()
        return unsealed(self._read(at, size))[len(head) :]

    def _read(self, at: int, size: int) -> bytes:
        if not 0 <= at <= self._size - size:
            raise _altered()
        try:
            with self._lock:
                self._file.seek(at)
                data = self._file.read(size)
        except OSError as error:
            raise InputError(f"cannot read the stream: {error.strerror}") from error
        if len(data) < size:
            raise _altered()
        return data


def unsealed(data: bytes) -> bytes:
    """Bytes without the CRC-32 that ends them."""
    body = data[: -_WORD.size]
    if _WORD.pack(zlib.crc32(body)) != data[-_WORD.size :]:
        raise _altered()
    return body


def _sealed(body: bytes) -> bytes:
    return body + _WORD.pack(zlib.crc32(body))


def _block(kind: bytes, payload: bytes) -> bytes:
    return _sealed(kind + _WORD.pack(len(payload)) + payload)


def _altered() -> StreamError:
    return damaged("it is cut short or altered, as its checksum does not match")


def _check_count(extents: Sequence[Extent]) -> None:
    if not 0 < sum(extent.points for extent in extents) <= MAX_POINTS:
        raise damaged("its point count is impossible")
