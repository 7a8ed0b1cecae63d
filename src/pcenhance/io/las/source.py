"""What a cloud's metadata says of the LAS file that it came from. Nothing in it is trusted.

las.file        the file without its points, and as if it were not compressed
exact.las.sum   `Checksum` of the points that its header's counts and bounds describe
exact.las.zip   of a LAZ file: the place among the records of LASzip's own, then that record

Streams of format 1 have these instead:

las        `_FIXED`
las.crs    for each coordinate-system record: `_RECORD`, then its data
las.extra  JSON: for each described or scaled extra-bytes property, the fields of `Extra`
"""

import json
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from io import BytesIO

import numpy as np
from laspy.point.dims import is_point_fmt_compatible_with_version

from pcenhance.cloud import Lattice
from pcenhance.errors import InputError, OutputError
from pcenhance.io.las import crs
from pcenhance.io.las.envelope import MAX_RECORD_BYTES, Envelope, Record, read_envelope
from pcenhance.io.las.extras import TEXT_BYTES, TYPES, Extra
from pcenhance.io.las.layout import Layout

FILE_KEY, SUM_KEY, ZIP_KEY = "las.file", "exact.las.sum", "exact.las.zip"

# Minor version, point format, global encoding, file source, GPS time offset, scale, offset.
_FIXED = struct.Struct("<BBHHH6d")
_RECORD = struct.Struct("<HI")  # record number, length
_DAMAGE = (InputError, OverflowError, RecursionError, TypeError, ValueError, struct.error)


@dataclass(frozen=True)
class Source:
    envelope: Envelope
    layout: Layout
    is_described: bool = True
    """Whether the envelope's records describe the layout's extras."""


class Checksum:
    """Of a file's point records."""

    def __init__(self) -> None:
        self._count = self._crc = 0

    def add(self, records: np.ndarray) -> None:
        self._count += len(records)
        self._crc = zlib.crc32(records.view(np.uint8).data, self._crc)

    def pack(self) -> bytes:
        return struct.pack("<II", self._count, self._crc)


def source_in(metadata: Mapping[str, bytes]) -> Source | None:
    try:
        if FILE_KEY in metadata:
            data = metadata[FILE_KEY]
            envelope, end = read_envelope(BytesIO(data), len(data))
            envelope = replace(envelope, gap=data[envelope["points_at"] : end])
            return Source(envelope, Layout.of(envelope))
        return _of_format_1(metadata) if "las" in metadata else None
    except _DAMAGE as error:
        raise OutputError(f"the cloud's LAS metadata is damaged: {error}") from error


def no_data_values(metadata: Mapping[str, bytes]) -> dict[str, float]:
    source, found = source_in(metadata), {}
    for name, extra in source.layout.extras.items() if source else ():
        if extra.no_data is not None:
            with np.errstate(all="ignore"):
                found[name] = extra.values(np.array(extra.no_data).astype(extra.dtype)).item()
    return found


def _of_format_1(metadata: Mapping[str, bytes]) -> Source:
    minor, point_format, encoding, source, time_offset, *numbers = _FIXED.unpack(metadata["las"])
    if not 1 <= minor <= 5 or not is_point_fmt_compatible_with_version(point_format, f"1.{minor}"):
        raise ValueError(f"LAS 1.{minor} has no point format {point_format}")
    records = _crs_records(metadata.get("las.crs", b""))
    extended = tuple(each for each in records if len(each.data) > MAX_RECORD_BYTES)
    if extended and minor < 4:
        raise ValueError("a coordinate-system record is too long")
    envelope = replace(
        Envelope.new(minor).with_fields(
            encoding=encoding,
            file_source=source,
            time_offset=time_offset,
            extended_count=len(extended),
        ),
        records=tuple(each for each in records if len(each.data) <= MAX_RECORD_BYTES),
        extended=extended,
    )
    entries = dict(json.loads(metadata.get("las.extra", b"{}")))
    extras = {name: _checked(Extra(*entry)) for name, entry in entries.items()}
    lattice = Lattice(tuple(numbers[:3]), tuple(numbers[3:]))
    return Source(envelope, Layout(point_format, lattice, extras), is_described=False)


def _crs_records(data: bytes) -> list[Record]:
    records, at = [], 0
    while at < len(data):
        number, length = _RECORD.unpack_from(data, at)
        at += _RECORD.size + length
        if at > len(data):
            raise ValueError("a coordinate-system record is cut short")
        own = data[at - length : at]
        records.append(Record(crs.USER, number, crs.recounted(own) if number == crs.KEYS else own))
    return records


def _checked(extra: Extra) -> Extra:
    if (
        extra.dtype not in TYPES
        or len(str.encode(extra.description)) > TEXT_BYTES
        or not all(type(value) is float for value in (extra.scale, extra.offset))
        or not isinstance(extra.no_data, int | float | None)
    ):
        raise ValueError("an extra-bytes description is invalid")
    if extra.no_data is not None:
        np.dtype(extra.dtype).type(extra.no_data)  # raises if out of range
    return extra
