"""A header, a chunk and an index as bytes. Parsing trusts no field, even behind a good checksum."""

import math
import struct
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from pcenhance.cloud import Lattice
from pcenhance.errors import InputError
from pcenhance.limits import MAX_POINTS, MAX_PROPERTIES
from pcenhance.roles import Role
from pcenhance.stream.contents import (
    MAX_CHUNK_BYTES,
    MAX_CHUNK_ROWS,
    TYPES,
    Box,
    Chunk,
    Column,
    Extent,
    Fidelity,
    Header,
    Promise,
    columns_with,
)
from pcenhance.stream.fields import (
    Reader,
    damaged,
    doubles,
    number,
    signed,
    sized,
    squeezed,
    too_new,
)
from pcenhance.stream.tool import Plan, Table

# A header's flags. The first is always set, so that no header starts with a zero.
_HEADER, _MEASURED, _LATTICE, _WIDTH, _NAMES = (1 << bit for bit in range(5))
_FIDELITY_SHIFT, _FLAGS_END = 5, 1 << 7
_WHOLE_BOX, _SINGLE_BOX, _DOUBLE_BOX, _NO_BOX = range(4)
_HAS_GAPS, _TOOLS_SHIFT = 4, 3
_LARGEST_WHOLE = 1 << 52
_NEAR = 1 << 15  # in place of the sign of a short distance
_SHORT_SHIFT = 48  # a short distance is the top 16 bits of a double


def pack_header(header: Header) -> bytes:
    properties = [column for column in header.columns if column.width == 1]
    colour = TYPES.index(header.columns[1].dtype) + 1 if header.coloured else 0
    flags = _HEADER | _MEASURED * header.measured | header.promise.fidelity << _FIDELITY_SHIFT
    parts = [number(colour * len(TYPES) + TYPES.index(header.columns[0].dtype))]
    if header.lattice is not None:
        flags |= _LATTICE
        parts.append(pack_lattice(header.lattice))
    if header.width:
        flags |= _WIDTH
        parts.append(number(header.width))
    if properties or header.metadata:
        flags |= _NAMES
        named = [number(len(properties))]
        for column in properties:
            named += [sized(column.name.encode()), bytes([TYPES.index(column.dtype), column.role])]
        named += [
            sized(name.encode()) + sized(data) for name, data in sorted(header.metadata.items())
        ]
        parts.append(squeezed(b"".join(named)))
    return b"".join([number(flags), *parts, _pack_promise(header.promise)])


def parse_header(reader: Reader) -> Header:
    flags = reader.number("set of flags", 1 << 32)
    if flags >= _FLAGS_END:
        raise too_new("an unknown flag")
    kinds = len(TYPES)
    colour, position = divmod(reader.number("type of position", kinds * (kinds + 1) - 1), kinds)
    columns = columns_with(TYPES[position], TYPES[colour - 1] if colour else None, {})
    lattice = parse_lattice(reader) if flags & _LATTICE else None
    width = reader.number("image width", MAX_POINTS, 1) if flags & _WIDTH else 0
    metadata = {}
    if flags & _NAMES:
        named = reader.squeezed()
        columns += _parse_properties(named)
        while named:
            name = named.text()
            if not name or name in metadata:
                raise damaged("its list of records is impossible")
            metadata[name] = named.sized()
    fields = sum(column.width for column in columns)
    promise = _parse_promise(reader, Fidelity(flags >> _FIDELITY_SHIFT), fields)
    return Header(columns, promise, metadata, lattice, bool(flags & _MEASURED), width)


def _parse_properties(reader: Reader) -> tuple[Column, ...]:
    columns: dict[str, Column] = {}
    for _ in range(reader.number("count of properties", MAX_PROPERTIES)):
        name, dtype = reader.text(), TYPES[reader.number("type of property", len(TYPES) - 1)]
        if not name or name in columns:
            raise damaged("its list of properties is impossible")
        columns[name] = Column(name, dtype, Role(reader.number("role", max(Role), Role.COLOUR)))
    return tuple(columns.values())


def pack_lattice(lattice: Lattice) -> bytes:
    """A byte with a bit for each number that is stored. The others repeat x's scale, or are 0."""
    values = [*lattice.scale, *lattice.offset]
    usual = [math.nan, values[0], values[0], 0, 0, 0]
    stored = [at for at in range(6) if values[at] != usual[at]]
    return bytes([sum(1 << at for at in stored)]) + doubles(*(values[at] for at in stored))


def parse_lattice(reader: Reader) -> Lattice:
    stored, values = reader.number("grid", 63), list[float]()
    for at in range(6):
        values += reader.doubles(1) if stored >> at & 1 else [values[0] if 0 < at < 3 else 0]
    return checked_lattice(values)


def checked_lattice(values: Sequence[float]) -> Lattice:
    try:
        return Lattice((values[0], values[1], values[2]), (values[3], values[4], values[5]))
    except InputError as error:
        raise damaged("its grid is impossible") from error


def _pack_promise(promise: Promise) -> bytes:
    distance = promise.distance or 0.0
    if promise.fidelity is Fidelity.RESAMPLED:
        short = -(-int.from_bytes(doubles(distance), "little") >> _SHORT_SHIFT)  # rounded up
        return struct.pack("<HI", short | _NEAR * promise.near, promise.digest)
    if promise.fidelity is Fidelity.ROUNDED:
        parts = [number(2 * len(promise.steps) + (promise.metres is not None))]
        parts.append(doubles(distance, *promise.metres or ()))
        parts += [number(at) + doubles(step) for at, step in sorted(promise.steps.items())]
        return b"".join(parts)
    return b""


def _parse_promise(reader: Reader, fidelity: Fidelity, fields: int) -> Promise:
    promise = Promise(fidelity)
    if fidelity is Fidelity.RESAMPLED:
        short, digest = struct.unpack("<HI", reader.take(6))
        (distance,) = struct.unpack("<d", ((short & ~_NEAR) << _SHORT_SHIFT).to_bytes(8, "little"))
        promise = replace(promise, distance=distance, near=short >= _NEAR, digest=digest)
    if fidelity is Fidelity.ROUNDED:
        count, in_metres = divmod(reader.number("count of precisions", 2 * fields + 1), 2)
        distance, *metres = reader.doubles(1 + 3 * in_metres)
        steps = {reader.number("field", fields - 1): reader.doubles(1)[0] for _ in range(count)}
        promise = Promise(fidelity, distance or None, tuple(metres) or None, steps)
    numbers = [promise.distance or 0, *(promise.metres or ()), *promise.steps.values()]
    if not all(value >= 0 for value in numbers):
        raise damaged("its stated error is impossible")
    return promise


def pack_chunk(chunk: Chunk) -> bytes:
    parts = [pack_extent(chunk.extent, len(chunk.plan.tools))]
    parts += [number(tool.number) + tool.pack() for tool in chunk.plan.tools]
    return b"".join([*parts, struct.pack("<I", chunk.check)])


def parse_chunk(reader: Reader, header: Header, table: Table) -> Chunk:
    extent, count = parse_extent(reader, header)
    tools = []
    for _ in range(count):
        if (kind := reader.number("tool", 1 << 32)) not in table:
            raise too_new(f"the unknown tool {kind}")
        tools.append(table[kind].parse(reader, header))
    plan = Plan(tuple(tools))
    plan.check(header)
    return Chunk(extent, plan, *struct.unpack("<I", reader.take(4)))


def pack_extent(extent: Extent, tools: int = 0) -> bytes:
    """The count of a chunk's tools shares a byte with the form of its extent."""
    form, box = _pack_box(extent.box)
    head = number(tools << _TOOLS_SHIFT | _HAS_GAPS * bool(extent.gaps) | form)
    return head + number(extent.points) + (number(extent.gaps) if extent.gaps else b"") + box


def parse_extent(reader: Reader, header: Header) -> tuple[Extent, int]:
    head = reader.number("count of tools", 1 << 10)
    most = min(MAX_CHUNK_ROWS, MAX_CHUNK_BYTES // header.row_bytes)
    points = reader.number("count of points", most, int(not head & _HAS_GAPS))
    gaps = reader.number("count of gaps", most - points, 1) if head & _HAS_GAPS else 0
    if (head & _NO_BOX == _NO_BOX) == bool(points):
        raise damaged("a chunk's bounds do not fit its points")
    box = _parse_box(reader, head & _NO_BOX) if points else None
    return Extent(points, box, gaps), head >> _TOOLS_SHIFT


def _pack_box(box: Box | None) -> tuple[int, bytes]:
    if box is None:
        return _NO_BOX, b""
    corners = np.array(astuple(box))
    if np.abs(corners).max() < _LARGEST_WHOLE and (corners == corners.round()).all():
        low, high = corners.astype(np.int64)
        return _WHOLE_BOX, b"".join(
            [*map(signed, low.tolist()), *map(number, (high - low).tolist())]
        )
    with np.errstate(over="ignore"):
        singles = corners.astype("<f4")
    if (singles == corners).all():
        return _SINGLE_BOX, singles.tobytes()
    return _DOUBLE_BOX, doubles(*box.low, *box.high)


def _parse_box(reader: Reader, form: int) -> Box:
    values: Sequence[float]
    if form == _WHOLE_BOX:
        low = [reader.signed("bound", _LARGEST_WHOLE) for _ in range(3)]
        values = (*low, *(each + reader.number("bound", 2 * _LARGEST_WHOLE) for each in low))
    else:
        values = struct.unpack("<6f", reader.take(24)) if form == _SINGLE_BOX else reader.doubles(6)
    box = Box(tuple(map(float, values[:3])), tuple(map(float, values[3:])))
    if not (all(map(math.isfinite, values)) and box.meets(box)):
        raise damaged("a chunk's bounds are impossible")
    return box
