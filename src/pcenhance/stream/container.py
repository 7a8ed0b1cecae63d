"""A stream as bytes. Unpacking trusts no field, even behind a good checksum.

    "PCE"  version  header  section...  content check (4)  CRC-32 of all before (4)

A section is a type byte, a length and a payload. TILE starts a tile, which owns what follows it.
"""

import struct
import zlib
from dataclasses import replace
from enum import IntEnum
from fractions import Fraction

import numpy as np

from pcenhance.cloud import Lattice
from pcenhance.errors import InputError, StreamError
from pcenhance.grid.voxelising import INTEGERS, REACH, Grid
from pcenhance.limits import MAX_DENOMINATOR, MAX_POINTS, MAX_PROPERTIES, MAX_QP, MIN_QP, QP_STEPS
from pcenhance.stream.contents import ENHANCERS, MAX_TILE_POINTS, Choice, Header, Stream, Tile
from pcenhance.stream.fields import Reader, damaged, number, signed, sized

MAGIC = b"PCE"
VERSION = 1
_CODECS = ("builtin", "tmc13")
_TYPES = tuple(map(np.dtype, ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]))
_PEAKS = (255.0, 1.0, 65535.0)
_TMC13, _LOSSLESS, _WHOLE, _COLOUR = (1 << bit for bit in range(4))
_MODEL_FLAGS = {kind: 1 << bit for bit, kind in enumerate(ENHANCERS, 4)}


class Section(IntEnum):
    LATTICE = 1
    PROPERTY = 2
    METADATA = 3
    TILE = 4
    GEOMETRY = 5
    COLOUR = 6
    REPEATS = 7
    COLUMN = 8
    REFINEMENT = 9


_TILE_PARTS = {
    Section.GEOMETRY: "geometry",
    Section.COLOUR: "colour",
    Section.REPEATS: "repeats",
    Section.REFINEMENT: "refinement",
}


def pack(stream: Stream) -> bytes:
    header = stream.header
    sections = []
    if header.grid.lattice != INTEGERS:
        sections.append((Section.LATTICE, _pack_lattice(header.grid.lattice)))
    for name, dtype in header.properties.items():
        sections.append((Section.PROPERTY, sized(name.encode()) + number(_TYPES.index(dtype))))
    for name, value in sorted(header.metadata.items()):
        sections.append((Section.METADATA, sized(name.encode()) + value))
    for tile in stream.tiles:
        sections.append((Section.TILE, _pack_tile(tile, header)))
        sections += [(kind, getattr(tile, part)) for kind, part in _TILE_PARTS.items()]
        sections += [(Section.COLUMN, number(at) + data) for at, data in tile.columns.items()]
    parts = [MAGIC, bytes([VERSION]), _pack_header(header)]
    parts += [bytes([kind]) + sized(payload) for kind, payload in sections if payload]
    body = b"".join([*parts, struct.pack("<I", stream.content_check)])
    return body + struct.pack("<I", zlib.crc32(body))


def unpack(data: bytes) -> Stream:
    if not data.startswith(MAGIC):
        raise StreamError("this is not a pcenhance stream" if data else "the stream is empty")
    if len(data) < 12 or struct.pack("<I", zlib.crc32(memoryview(data)[:-4])) != data[-4:]:
        raise damaged("it is cut short or altered, as its checksum does not match")
    if data[3] != VERSION:
        raise StreamError(f"the stream has format version {data[3]}: upgrade pcenhance to read it")
    reader = Reader(data[4:-8])
    header = _unpack_header(reader)
    properties: dict[str, np.dtype] = {}
    metadata: dict[str, bytes] = {}
    tiles: list[Tile] = []
    columns: dict[int, bytes] = {}
    while reader:
        kind = reader.number("type of section", max(Section), min(Section))
        payload = Reader(reader.sized())
        if kind != Section.TILE and (kind > Section.TILE) != bool(tiles):
            raise damaged("its sections are out of order")
        if kind == Section.LATTICE:
            header = replace(header, grid=replace(header.grid, lattice=_unpack_lattice(payload)))
        elif kind == Section.PROPERTY:
            name = payload.text()
            if not name or name in properties or len(properties) == MAX_PROPERTIES:
                raise damaged("its list of properties is impossible")
            properties[name] = _TYPES[payload.number("type of property", len(_TYPES) - 1)]
        elif kind == Section.METADATA:
            name = payload.text()
            metadata[name] = payload.rest()
        elif kind == Section.TILE:
            columns = {}
            tiles.append(replace(_unpack_tile(payload, header), columns=columns))
        elif kind == Section.COLUMN:
            place = payload.number("column", len(header.column_names) + len(properties) - 1)
            columns[place] = payload.rest()
        else:
            part: dict = {_TILE_PARTS[Section(kind)]: payload.rest()}
            tiles[-1] = replace(tiles[-1], **part)
        payload.finish()
    header = replace(header, properties=properties, metadata=metadata)
    stream = Stream(header, tiles, *struct.unpack("<I", data[-8:-4]))
    if not 0 < stream.points <= MAX_POINTS:
        raise damaged("its point count is impossible")
    return stream


def _pack_header(header: Header) -> bytes:
    flags = (
        _TMC13 * _CODECS.index(header.codec)
        | _LOSSLESS * header.lossless
        | _WHOLE * header.grid.whole
        | _COLOUR * (header.colour_type is not None)
        | sum(_MODEL_FLAGS[kind] for kind in header.models)
    )
    numbers = [flags, _TYPES.index(header.position_type), header.grid.bits]
    if not header.lossless:
        numbers += [header.scale.numerator, header.scale.denominator]
    if header.colour_type is not None:
        numbers.append(_TYPES.index(header.colour_type) * 3 + _PEAKS.index(header.colour_peak))
        numbers += [] if header.qp is None else [_pack_qp(header.qp)]
    numbers += [] if header.doubt is None else [header.doubt]
    identities = (header.models.get(kind, b"") for kind in ENHANCERS)
    return b"".join([*map(number, numbers), header.codec_identity, *identities])


def _unpack_header(reader: Reader) -> Header:
    flags = reader.number("set of flags", 2 * max(_MODEL_FLAGS.values()) - 1)
    lossless = bool(flags & _LOSSLESS)
    position_type = _TYPES[reader.number("type of position", len(_TYPES) - 1)]
    grid = Grid(whole=bool(flags & _WHOLE), bits=reader.number("bit depth", REACH.bit_length()))
    scale, colour_type, peak, qp = Fraction(1), None, 0, None
    if not lossless:
        numerator = reader.number("scale", MAX_DENOMINATOR, 1)
        scale = Fraction(numerator, reader.number("scale", MAX_DENOMINATOR, numerator))
    if flags & _COLOUR:
        kind, peak = divmod(reader.number("type of colour", 3 * len(_TYPES) - 1), 3)
        colour_type, qp = _TYPES[kind], None if lossless else _unpack_qp(reader)
    kinds = [kind for kind, flag in _MODEL_FLAGS.items() if flags & flag]
    applies = {
        "poge": Fraction(1, 8) <= scale < 1,
        "poae": qp is not None,
        "refinement": scale == Fraction(1, 2) and "poge" not in kinds,
    }
    if not all(applies[kind] for kind in kinds):
        raise damaged("it names an enhancement that cannot apply")
    doubt = reader.number("doubt", 1024) if "refinement" in kinds else None
    return Header(
        codec=_CODECS[flags & _TMC13],
        codec_identity=reader.take(2),
        scale=scale,
        lossless=lossless,
        position_type=position_type,
        grid=grid,
        colour_type=colour_type,
        colour_peak=_PEAKS[peak],
        qp=qp,
        models={kind: reader.take(2) for kind in kinds},
        doubt=doubt,
    )


def _pack_qp(qp: float) -> int:
    """The eighths go above the whole part, so that a whole QP takes one byte."""
    return int(qp) + 64 * int(qp % 1 * QP_STEPS)


def _unpack_qp(reader: Reader) -> float:
    eighths, whole = divmod(reader.number("QP", 64 * QP_STEPS - 1), 64)
    qp = whole + eighths / QP_STEPS if eighths else whole
    if not MIN_QP <= qp <= MAX_QP:
        raise damaged("its QP is impossible")
    return qp


def _pack_lattice(lattice: Lattice) -> bytes:
    if len(set(lattice.scale)) == 1 and not any(lattice.offset):
        return struct.pack("<d", lattice.scale[0])
    return struct.pack("<6d", *lattice.scale, *lattice.offset)


def _unpack_lattice(reader: Reader) -> Lattice:
    (x,) = struct.unpack("<d", reader.take(8))
    y, z, *offset = struct.unpack("<5d", reader.take(40)) if reader else (x, x, 0, 0, 0)
    try:
        return Lattice((x, y, z), (offset[0], offset[1], offset[2]))
    except InputError as error:
        raise damaged("its grid is impossible") from error


def _pack_tile(tile: Tile, header: Header) -> bytes:
    parts = [number(tile.cells), number(tile.points - tile.cells)]
    if tile.cells:
        parts += map(signed, tile.origin)
        if "poge" in header.models:
            choice = tile.choice
            parts.append(number(0 if choice is None else 1 + choice.block * 8 + choice.evenness))
            parts += [] if choice is None else [number(choice.density * 6 + choice.views - 1)]
        if "poae" in header.models:
            parts.append(bytes([tile.strengths[0] << 4 | tile.strengths[1]]))
    return b"".join(parts)


def _unpack_tile(reader: Reader, header: Header) -> Tile:
    cells = reader.number("count of cells", MAX_TILE_POINTS)
    points = cells + reader.number("count of points", MAX_TILE_POINTS - cells, int(not cells))
    if not cells:
        return Tile(points)
    origin = tuple(reader.signed("origin of a tile", int(REACH * header.scale) + 1) for _ in "xyz")
    choice, strengths = None, (0, 0)
    if "poge" in header.models and (code := reader.number("choice for PoGE", 32)):
        density, views = divmod(reader.number("density", 64 * 6 - 1), 6)
        choice = Choice(density, views + 1, (code - 1) % 8, (code - 1) // 8)
    if "poae" in header.models:
        strengths = divmod(reader.take(1)[0], 16)
    if choice is None and header.doubt is None and not header.lossless and points != cells:
        raise damaged("a tile's point count is impossible")
    return Tile(points, cells, origin, choice, strengths)
