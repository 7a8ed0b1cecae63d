"""Everything in a LAS file but its points, byte for byte."""

import struct
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np

from pcenhance.cloud import Lattice
from pcenhance.errors import InputError

MAX_BYTES = 1 << 28
MAX_RECORD_BYTES = 65535
"""Of a record before the points."""

_HEADER = np.dtype(
    [
        ("signature", "S4"),
        ("file_source", "<u2"),
        ("encoding", "<u2"),
        ("guid", "V16"),
        ("major", "u1"),
        ("minor", "u1"),
        ("system", "S32"),
        ("software", "S32"),
        ("date", "<u2", 2),
        ("size", "<u2"),
        ("points_at", "<u4"),
        ("record_count", "<u4"),
        ("format", "u1"),
        ("point_bytes", "<u2"),
        ("legacy_count", "<u4"),
        ("legacy_by_return", "<u4", 5),
        ("scale", "<f8", 3),
        ("offset", "<f8", 3),
        ("bounds", "<f8", (3, 2)),  # for each axis, the highest and then the lowest
        ("waveforms_at", "<u8"),  # from 1.3
        ("extended_at", "<u8"),  # from 1.4
        ("extended_count", "<u4"),
        ("count", "<u8"),
        ("by_return", "<u8", 15),
        ("time_bounds", "<f8", 2),  # from 1.5
        ("time_offset", "<u2"),
    ]
)
_HEADER_BYTES = (227, 227, 227, 235, 375, 393)  # by minor version
_RECORD = struct.Struct("<2s16sHH32s")  # reserved, user, number, length, description
_EXTENDED = struct.Struct("<2s16sHQ32s")
_WAVEFORMS = 65535  # the number of the record that holds them


@dataclass(frozen=True)
class Record:
    """A VLR or an EVLR."""

    user: bytes
    number: int
    data: bytes
    description: bytes = b""
    reserved: bytes = b""
    is_waveforms: bool = False
    """Whether the header points to it as such."""

    @property
    def key(self) -> tuple[bytes, int]:
        return self.user.partition(b"\0")[0], self.number

    def pack(self, form: struct.Struct = _RECORD) -> bytes:
        head = form.pack(self.reserved, self.user, self.number, len(self.data), self.description)
        return head + self.data


@dataclass(frozen=True)
class Envelope:
    """The file's pieces in order. Indexing gives a field of the header, or 0 if it has none."""

    header: bytes
    records: tuple[Record, ...] = ()
    padding: bytes = b""
    gap: bytes = b""
    """What follows the points."""
    extended: tuple[Record, ...] = ()
    trailer: bytes = b""

    @classmethod
    def new(cls, minor: int) -> "Envelope":
        """With no date, which would keep the same cloud from giving the same bytes."""
        size = _HEADER_BYTES[minor]
        blank = cls(bytes(size)).with_fields(major=1, minor=minor, size=size)
        return blank.with_fields(signature=b"LASF", system=b"OTHER", software=b"pcenhance")

    @property
    def minor(self) -> int:
        """The version whose fields the header has room for."""
        fitting = (m for m, size in enumerate(_HEADER_BYTES) if size <= len(self.header))
        return min(self.header[25], max(fitting))

    def __getitem__(self, name: str) -> Any:
        return self._fields()[name][0].tolist()

    def with_fields(self, **values: Any) -> "Envelope":
        """Those that its version lacks are ignored."""
        fields, size = self._fields(), min(_HEADER_BYTES[self.minor], _HEADER.itemsize)
        for name, value in values.items():
            fields[name] = value
        return replace(self, header=fields.tobytes()[:size] + self.header[size:])

    def _fields(self) -> np.ndarray:
        known = self.header[: _HEADER_BYTES[self.minor]].ljust(_HEADER.itemsize, b"\0")
        return np.frombuffer(bytearray(known), _HEADER, 1)

    @property
    def count(self) -> int:
        return self["count"] or self["legacy_count"]

    @property
    def lattice(self) -> Lattice:
        return Lattice(self["scale"], self["offset"])

    def find(self, user: bytes, number: int) -> list[bytes]:
        """The data of every such record."""
        return [each.data for each in self.records + self.extended if each.key == (user, number)]

    def without(self, user: bytes, number: int | None = None) -> "Envelope":
        """Without a user's records, or only those with a number."""

        def others(records: tuple[Record, ...]) -> tuple[Record, ...]:
            return tuple(r for r in records if r.key[0] != user or number not in (None, r.number))

        return replace(self, records=others(self.records), extended=others(self.extended))

    def around(self, point_bytes: int) -> tuple[bytes, bytes]:
        """What goes before and after that many bytes of points, with every offset right."""
        middle = b"".join(record.pack() for record in self.records) + self.padding
        start = len(self.header) + len(middle)
        fields = {"points_at": start, "record_count": len(self.records)}
        at = start + point_bytes + len(self.gap)
        if self["extended_count"]:
            fields |= {
                "extended_at": at * bool(self.extended),
                "extended_count": len(self.extended),
            }
        extended = [record.pack(_EXTENDED) for record in self.extended]
        for record, packed in zip(self.extended, extended, strict=True):
            if record.is_waveforms:
                fields["waveforms_at"] = at
            at += len(packed)
        after = b"".join([self.gap, *extended, self.trailer])
        return self.with_fields(**fields).header + middle, after


def read_envelope(file: BinaryIO, size: int) -> tuple[Envelope, int]:
    """All but the `gap`, and where that ends."""
    start = file.read(_HEADER_BYTES[0])
    if not start.startswith(b"LASF"):
        raise InputError("it is not a LAS file: it does not start with 'LASF'")
    first = Envelope(start.ljust(_HEADER_BYTES[0], b"\xff"))
    header_bytes, points_at, count = first["size"], first["points_at"], first["record_count"]
    if not header_bytes + count * _RECORD.size <= points_at <= size:
        raise InputError("it is truncated: too short for the header it declares")
    if header_bytes < _HEADER_BYTES[0] or first["major"] != 1:
        raise InputError("its header is damaged, or not of LAS 1.0 to 1.5")
    header = start + file.read(header_bytes - len(start))
    records, padding = _read_records(file, _RECORD, header_bytes, count, points_at)
    envelope = Envelope(header, records, padding)
    at, count = envelope["extended_at"], envelope["extended_count"]
    waveforms_at = envelope["waveforms_at"]
    if not count and points_at <= waveforms_at <= size - _EXTENDED.size:
        file.seek(waveforms_at)  # in 1.3, the only record after the points
        at, count = waveforms_at, _EXTENDED.unpack(file.read(_EXTENDED.size))[2] == _WAVEFORMS
    if not count:
        return envelope, size
    if not points_at <= at <= size:
        raise InputError("it is truncated: its extended records are not where its header says")
    extended, trailer = _read_records(file, _EXTENDED, at, count, size, waveforms_at)
    return replace(envelope, extended=extended, trailer=trailer), at


def check_room(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"it has {size:,} bytes of waveforms or other records, more than the limit of "
            f"{MAX_BYTES:,}: move them to a file of their own"
        )


def _read_records(
    file: BinaryIO, form: struct.Struct, at: int, count: int, end: int, waveforms_at: int = 0
) -> tuple[tuple[Record, ...], bytes]:
    """The records, and the bytes from there to `end`."""
    check_room(end - at)
    file.seek(at)
    records = []
    for _ in range(count):
        head = file.read(form.size).ljust(form.size, b"\xff")
        reserved, user, number, length, description = form.unpack(head)
        if at + form.size + length > end:
            raise InputError("it is truncated or damaged: a record is longer than its room")
        is_waveforms = at == waveforms_at and number == _WAVEFORMS
        records.append(Record(user, number, file.read(length), description, reserved, is_waveforms))
        at += form.size + length
    return tuple(records), file.read(end - at)
