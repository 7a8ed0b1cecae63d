"""Extra bytes: the properties that follow a LAS point's standard ones."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pcenhance.io import columns

RECORD = (b"LASF_Spec", 4)
"""The key of the records that describe them."""
TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
TEXT_BYTES = 32
"""The room for a name or a description."""
DESCRIPTOR = np.dtype(
    [
        ("reserved", "V2"),
        ("type", "u1"),  # from 1; 10 more for a pair, and 20 for a triple; 0 for plain bytes
        ("options", "u1"),  # or else the number of plain bytes
        ("name", f"S{TEXT_BYTES}"),
        ("unused", "V4"),
        ("no_data", "<u8", 3),  # as the widest type of its kind
        ("bounds", "V48"),
        ("scale", "<f8", 3),
        ("offset", "<f8", 3),
        ("description", f"S{TEXT_BYTES}"),
    ]
)
_HAS_NO_DATA, _HAS_SCALE, _HAS_OFFSET = 1, 8, 16


@dataclass(frozen=True)
class Extra:
    """A property whose value is `stored * scale + offset`."""

    dtype: str
    description: str = ""
    scale: float = 1.0
    offset: float = 0.0
    no_data: float | None = None
    """As stored."""

    @property
    def scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @property
    def read_type(self) -> np.dtype:
        return np.dtype("f8" if self.scaled else self.dtype)

    @property
    def reversible(self) -> bool:
        """Whether every value in float64 tells which was stored."""
        small = self.dtype[0] != "f" and self.dtype[1] != "8"
        sane = 1e-100 < abs(self.scale) < 1e100 and abs(self.offset) < 2**48 * abs(self.scale)
        return not self.scaled or (small and sane)

    def values(self, stored: np.ndarray) -> np.ndarray:
        """The property in its own units."""
        with np.errstate(all="ignore"):
            return stored.astype(np.float64) * self.scale + self.offset if self.scaled else stored

    def stored(self, values: np.ndarray) -> np.ndarray | None:
        """None if a value does not fit. A scaled one is rounded to its step."""
        if not self.scaled:
            return columns.cast_exactly(values, self.dtype)
        with np.errstate(all="ignore"):
            steps = (values.astype(np.float64) - self.offset) / self.scale
            if self.dtype[0] == "f":
                return steps.astype(self.dtype)
        return columns.cast_exactly(np.rint(steps), self.dtype)


def parse(records: list[bytes], room: int, taken: Collection[str]) -> dict[str, Extra]:
    """The properties that fill a point's `room` spare bytes, by names that are not `taken`."""
    extras: dict[str, Extra] = {}

    def add(name: str, extra: Extra) -> None:
        while name in taken or name in extras:
            name += "_extra"
        extras[name] = extra

    for name, extra in _described(records):
        if (size := int(extra.dtype[1])) > room:
            break
        add(name, extra)
        room -= size
    for name in columns.numbered("ExtraBytes", room):
        add(name, Extra("u1"))
    return extras


def _described(records: list[bytes]) -> Iterator[tuple[str, Extra]]:
    for data in records:
        for entry in np.frombuffer(data, DESCRIPTOR, len(data) // DESCRIPTOR.itemsize):
            kind, options = int(entry["type"]), int(entry["options"])
            name, description = _text(entry["name"]) or "unnamed", _text(entry["description"])
            if kind > 3 * len(TYPES):
                return
            if kind == 0:
                yield from ((n, Extra("u1", description)) for n in columns.numbered(name, options))
                continue
            more, code = divmod(kind - 1, len(TYPES))
            no_data = entry["no_data"].view(f"<{TYPES[code][0]}8")
            for at, each in enumerate(columns.numbered(name, more + 1)):
                scale = entry["scale"][at].item() if options & _HAS_SCALE else 1.0
                offset = entry["offset"][at].item() if options & _HAS_OFFSET else 0.0
                missing = no_data[at].item() if options & _HAS_NO_DATA else None
                yield each, Extra(TYPES[code], description, scale, offset, missing)


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


def describe(extras: Mapping[str, Extra]) -> bytes:
    """The data of the record."""
    entries = np.zeros(len(extras), DESCRIPTOR)
    for entry, (name, extra) in zip(entries, extras.items(), strict=True):
        entry["type"] = TYPES.index(extra.dtype) + 1
        entry["name"], entry["description"] = name.encode(), extra.description.encode()
        if extra.scaled:
            entry["options"] |= _HAS_SCALE | _HAS_OFFSET
            entry["scale"][0], entry["offset"][0] = extra.scale, extra.offset
        if extra.no_data is not None:
            entry["options"] |= _HAS_NO_DATA
            entry["no_data"].view(f"<{extra.dtype[0]}8")[0] = extra.no_data
    return entries.tobytes()
