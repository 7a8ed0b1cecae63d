"""What is kept of a unit's payload: nothing that the decoder can work out.

Geometry is a mode byte, the origin if it is not zero, then the payload without its first byte
(identifiers, all zero) and its last three (the point count).

    mode bit 0     planar mode
    mode bits 1-7  the origin's length in bytes, 0 to 8
    origin         the Morton key of the bounding box's low corner, big-endian
"""

from dataclasses import dataclass

from pcenhance.errors import StreamError, Tmc13Error

_IDENTIFIERS = b"\x01"
COUNT_BYTES = 3
MAX_COUNT = 1 << 8 * COUNT_BYTES


@dataclass(frozen=True)
class Geometry:
    planar: bool
    origin: int
    """The Morton key of the voxel that `tmc3` saw as (0, 0, 0)."""
    payload: bytes


def pack_geometry(geometry: Geometry, count: int) -> bytes:
    origin = geometry.origin.to_bytes((geometry.origin.bit_length() + 7) // 8)
    body = trim(geometry.payload, _IDENTIFIERS, _footer(count))
    return bytes([len(origin) << 1 | geometry.planar]) + origin + body


def unpack_geometry(data: bytes, count: int) -> Geometry:
    if not data or not 1 <= count <= MAX_COUNT:
        raise StreamError("the TMC13 geometry is empty, or has an impossible point count")
    body_start = 1 + (data[0] >> 1)
    origin = int.from_bytes(data[1:body_start])
    if body_start > 9 or body_start >= len(data) or origin >> 63:
        raise StreamError("the TMC13 geometry has a damaged header")
    return Geometry(bool(data[0] & 1), origin, _IDENTIFIERS + data[body_start:] + _footer(count))


def trim(payload: bytes, head: bytes, tail: bytes = b"") -> bytes:
    """`payload` without the ends that the decoder will put back."""
    if not (payload.startswith(head) and payload.endswith(tail)):
        raise Tmc13Error("tmc3 wrote a unit that does not match the points it was given")
    return payload[len(head) : len(payload) - len(tail)]


def _footer(count: int) -> bytes:
    return (count - 1).to_bytes(COUNT_BYTES)
