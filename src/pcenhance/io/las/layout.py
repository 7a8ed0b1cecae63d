"""What a LAS header says besides its points, in the few bytes that a stream carries.

las        `_FIXED`
las.crs    for each coordinate-system record: `_RECORD`, then its data
las.extra  JSON: for each described or scaled extra-bytes property, the fields of `Extra`
"""

import json
import struct
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field

import numpy as np
from laspy.point.dims import is_point_fmt_compatible_with_version

from pcenhance.cloud import Lattice
from pcenhance.errors import InputError, OutputError

# Minor version, point format, global encoding, file source, GPS time offset, scale, offset.
_FIXED = struct.Struct("<BBHHH6d")
_RECORD = struct.Struct("<HI")  # record number, length
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
TEXT_BYTES = 32
"""The room for an extra-bytes name or description."""


@dataclass(frozen=True)
class Extra:
    """An extra-bytes property, whose value is `stored * scale + offset`."""

    dtype: str
    description: str = ""
    scale: float = 1.0
    offset: float = 0.0
    no_data: float | None = None

    @property
    def scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def values(self, stored: np.ndarray) -> np.ndarray:
        """The property in its own units."""
        return stored.astype(np.float64) * self.scale + self.offset if self.scaled else stored


@dataclass(frozen=True)
class Layout:
    """How a LAS file stores its points."""

    minor_version: int
    point_format: int
    lattice: Lattice
    global_encoding: int = 0
    file_source: int = 0
    gps_time_offset: int = 0
    crs: Mapping[int, bytes] = field(default_factory=dict)
    """The data of each LASF_Projection record, by number."""
    extras: Mapping[str, Extra] = field(default_factory=dict)


def pack(layout: Layout) -> dict[str, bytes]:
    """The layout as a cloud's metadata."""
    extras = {name: astuple(e) for name, e in layout.extras.items() if e != Extra(e.dtype)}
    metadata = {
        "las": _FIXED.pack(
            layout.minor_version,
            layout.point_format,
            layout.global_encoding,
            layout.file_source,
            layout.gps_time_offset,
            *layout.lattice.scale,
            *layout.lattice.offset,
        ),
        "las.crs": b"".join(
            _RECORD.pack(key, len(data)) + data for key, data in layout.crs.items()
        ),
        "las.extra": json.dumps(extras, separators=(",", ":")).encode() if extras else b"",
    }
    return {key: value for key, value in metadata.items() if value}


def unpack(metadata: Mapping[str, bytes]) -> Layout | None:
    """The layout in a cloud's metadata, if it has one. Nothing in it is trusted."""
    if "las" not in metadata:
        return None
    try:
        minor, point_format, encoding, source, gps_offset, *numbers = _FIXED.unpack(metadata["las"])
        if not 1 <= minor <= 5 or not is_point_fmt_compatible_with_version(
            point_format, f"1.{minor}"
        ):
            raise ValueError(f"LAS 1.{minor} has no point format {point_format}")
        lattice = Lattice(tuple(numbers[:3]), tuple(numbers[3:]))
        crs = _unpack_crs(metadata.get("las.crs", b""))
        entries = dict(json.loads(metadata.get("las.extra", b"{}")))
        extras = {name: _checked(Extra(*entry)) for name, entry in entries.items()}
    except (
        InputError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise OutputError(f"the cloud's LAS metadata is damaged: {error}") from error
    return Layout(minor, point_format, lattice, encoding, source, gps_offset, crs, extras)


def _unpack_crs(data: bytes) -> dict[int, bytes]:
    records, at = {}, 0
    while at < len(data):
        key, length = _RECORD.unpack_from(data, at)
        at += _RECORD.size + length
        if at > len(data):
            raise ValueError("a coordinate-system record is cut short")
        records[key] = data[at - length : at]
    return records


def _checked(extra: Extra) -> Extra:
    if (
        extra.dtype not in _TYPES
        or len(str.encode(extra.description)) > TEXT_BYTES
        or not all(type(value) is float for value in (extra.scale, extra.offset))
        or not isinstance(extra.no_data, int | float | None)
    ):
        raise ValueError("an extra-bytes description is invalid")
    if extra.no_data is not None:
        np.dtype(extra.dtype).type(extra.no_data)  # raises if out of range
    return extra
