"""The units of a `tmc3` stream: a type byte, a four-byte big-endian length, then the payload."""

import struct
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from pcenhance.errors import Tmc13Error

_HEADER = struct.Struct(">BI")


class Kind(IntEnum):
    SPS = 0
    GPS = 1
    GEOMETRY = 2
    APS = 3
    ATTRIBUTE = 4
    TILE_INVENTORY = 5
    FRAME_BOUNDARY = 6
    CONSTANT_ATTRIBUTE = 7
    ATTRIBUTE_INVENTORY = 8
    USER_DATA = 9


GEOMETRY_ONLY = (Kind.SPS, Kind.GPS, Kind.GEOMETRY)
WITH_COLOUR = (Kind.SPS, Kind.GPS, Kind.APS, Kind.GEOMETRY, Kind.ATTRIBUTE)


class Unit(NamedTuple):
    kind: int
    payload: bytes

    @property
    def size(self) -> int:
        return _HEADER.size + len(self.payload)


def split(stream: bytes) -> list[Unit]:
    units = []
    start = 0
    while start + _HEADER.size <= len(stream):
        kind, length = _HEADER.unpack_from(stream, start)
        start += _HEADER.size + length
        units.append(Unit(kind, stream[start - length : start]))
    if start != len(stream) or not units:
        raise Tmc13Error("tmc3 wrote an incomplete stream")
    return units


def join(units: Iterable[tuple[int, bytes]]) -> bytes:
    return b"".join(_HEADER.pack(kind, len(payload)) + payload for kind, payload in units)


def one_slice(stream: bytes, layout: Sequence[Kind]) -> dict[int, bytes]:
    """The payloads by kind, in order, of a stream that must hold exactly the units of `layout`."""
    units = split(stream)
    if [unit.kind for unit in units] != list(layout):
        raise Tmc13Error("tmc3 wrote a stream with unexpected units")
    return dict(units)
