"""Format 1, parsed into plans. It trusts no field, even behind a good checksum.

    "PCE" 1  header  section...  content check (4)  CRC-32 of all before (4)

A section is a type byte, a length and a payload. TILE starts a tile, which owns what follows it.
"""

import struct
from dataclasses import dataclass, field, replace
from enum import IntEnum
from fractions import Fraction

import numpy as np

from pcenhance.grid.voxelising import REACH, Grid
from pcenhance.limits import MAX_PROPERTIES
from pcenhance.stream.container import MAGIC, Whole, unsealed
from pcenhance.stream.contents import (
    MAX_CHUNK_ROWS,
    TYPES,
    Chunk,
    Extent,
    Fidelity,
    Header,
    Promise,
    columns_with,
)
from pcenhance.stream.fields import Reader, damaged, too_new
from pcenhance.stream.records import checked_lattice
from pcenhance.stream.tool import Plan, Tool
from pcenhance.tools.cells import OctreeCells, Tmc13Cells, parse_scale
from pcenhance.tools.colour import USUAL_RANGES, BuiltinColour, Levels, Poae, Tmc13Colour, parse_qp
from pcenhance.tools.differences import Differences
from pcenhance.tools.grid import OwnGrid
from pcenhance.tools.halo import Halo
from pcenhance.tools.voxels import MOST_DOUBT, Middles, Poge, Refinement

VERSION = 1
IDENTITY_BYTES = 2
_TMC13, _LOSSLESS, _WHOLE, _COLOUR = (1 << bit for bit in range(4))
_MODEL_FLAGS = {"poge": 1 << 4, "poae": 1 << 5, "refinement": 1 << 6}
_FLAGS_END = 1 << 7
_CHOICES = 32


class _Section(IntEnum):
    LATTICE = 1
    PROPERTY = 2
    METADATA = 3
    TILE = 4
    GEOMETRY = 5
    COLOUR = 6
    REPEATS = 7
    COLUMN = 8
    REFINEMENT = 9


@dataclass
class _Settings:
    """What the stream says once, for all its tiles."""

    tmc13: bool
    lossless: bool
    position_type: np.dtype
    grid: Grid
    scale: Fraction = Fraction(1)
    colour_type: np.dtype | None = None
    levels: Levels | None = None
    qp: float | None = None
    doubt: int | None = None
    codec: bytes = b""
    models: dict[str, bytes] = field(default_factory=dict)


@dataclass
class _Tile:
    points: int
    cells: int = 0
    origin: tuple[int, ...] = ()
    poge: Poge | None = None
    poae: Poae | None = None
    sections: dict[int, bytes] = field(default_factory=dict)
    fields: dict[int, bytes] = field(default_factory=dict)


def parse(data: bytes) -> Whole:
    body = unsealed(data)[len(MAGIC) + 1 :]
    if len(body) < 4 or data[len(MAGIC)] != VERSION:
        raise damaged("it is cut short, or has no version")
    reader = Reader(body[:-4])
    settings = _parse_settings(reader)
    properties: dict[str, np.dtype] = {}
    metadata: dict[str, bytes] = {}
    tiles: list[_Tile] = []
    while reader:
        if (kind := reader.number("type of section", 1 << 32, min(_Section))) > max(_Section):
            raise too_new(f"the unknown section {kind}")
        payload = Reader(reader.sized())
        if kind != _Section.TILE and (kind > _Section.TILE) != bool(tiles):
            raise damaged("its sections are out of order")
        if kind == _Section.LATTICE:
            (x,) = payload.doubles(1)
            lattice = checked_lattice((x, *(payload.doubles(5) if payload else (x, x, 0, 0, 0))))
            settings.grid = replace(settings.grid, lattice=lattice)
        elif kind == _Section.PROPERTY:
            name = payload.text()
            if not name or name in properties or len(properties) == MAX_PROPERTIES:
                raise damaged("its list of properties is impossible")
            properties[name] = TYPES[payload.number("type of property", len(TYPES) - 1)]
        elif kind == _Section.METADATA:
            name = payload.text()
            metadata[name] = payload.rest()
        elif kind == _Section.TILE:
            tiles.append(_parse_tile(payload, settings))
        elif kind == _Section.COLUMN:
            place = payload.number("column", (5 if settings.levels else 2) + len(properties))
            tiles[-1].fields[place] = payload.rest()
        else:
            tiles[-1].sections[kind] = payload.rest()
        payload.finish()
    columns = columns_with(settings.position_type, settings.colour_type, properties)
    fidelity = Fidelity.UNORDERED if settings.lossless else Fidelity.RESAMPLED
    header = Header(columns, Promise(fidelity), metadata)
    halo = Halo(tuple(number for number, tile in enumerate(tiles) if tile.cells))
    chunks = [Chunk(Extent(t.points, None), _plan(t, settings, header, halo)) for t in tiles]
    return Whole(header, chunks, *struct.unpack("<I", body[-4:]))


def _parse_settings(reader: Reader) -> _Settings:
    if (flags := reader.number("set of flags", 1 << 32)) >= _FLAGS_END:
        raise too_new("an unknown flag")
    position_type = TYPES[reader.number("type of position", len(TYPES) - 1)]
    grid = Grid(whole=bool(flags & _WHOLE))
    if bits := reader.number("bit depth", REACH.bit_length()):
        grid = replace(grid, low=(0,) * 3, high=((1 << bits) - 1,) * 3)
    found = _Settings(bool(flags & _TMC13), bool(flags & _LOSSLESS), position_type, grid)
    if not found.lossless:
        found.scale = parse_scale(reader)
    if flags & _COLOUR:
        kind, peak = divmod(reader.number("type of colour", 3 * len(TYPES) - 1), 3)
        found.colour_type, found.levels = TYPES[kind], Levels(USUAL_RANGES[peak])
        found.qp = None if found.lossless else parse_qp(reader)
    kinds = [kind for kind, flag in _MODEL_FLAGS.items() if flags & flag]
    applies = {
        "poge": Fraction(1, 8) <= found.scale < 1,
        "poae": found.qp is not None,
        "refinement": found.scale == Fraction(1, 2) and "poge" not in kinds,
    }
    if not all(applies[kind] for kind in kinds):
        raise damaged("it names an enhancement that cannot apply")
    found.doubt = reader.number("doubt", MOST_DOUBT) if "refinement" in kinds else None
    found.codec = reader.take(IDENTITY_BYTES)
    found.models = {kind: reader.take(IDENTITY_BYTES) for kind in kinds}
    return found


def _parse_tile(reader: Reader, settings: _Settings) -> _Tile:
    cells = reader.number("count of cells", MAX_CHUNK_ROWS)
    tile = _Tile(cells + reader.number("count of points", MAX_CHUNK_ROWS - cells, int(not cells)))
    if not cells:
        return tile
    reach, models = int(REACH * settings.scale) + 1, settings.models
    tile.cells, tile.origin = cells, tuple(reader.signed("origin of a tile", reach) for _ in "xyz")
    if "poge" in models and (choice := reader.number("choice for PoGE", _CHOICES)):
        tile.poge = Poge.of(models["poge"], choice - 1, Poge.parse_inputs(reader))
    if "poae" in models and (strengths := reader.take(1)[0]):
        tile.poae = Poae(divmod(strengths, 16), models["poae"])
    fills = tile.poge or settings.doubt is not None or settings.lossless
    if tile.points != cells and not fills:
        raise damaged("a tile's point count is impossible")
    return tile


def _plan(tile: _Tile, settings: _Settings, header: Header, halo: Halo) -> Plan:
    if not tile.cells:
        return Plan((Differences(header, (), None, tile.fields),))
    geometry, colour, repeats, refinement = (
        tile.sections.get(_Section[name], b"")
        for name in ("GEOMETRY", "COLOUR", "REPEATS", "REFINEMENT")
    )
    cells = Tmc13Cells if settings.tmc13 else OctreeCells
    tools: list[Tool] = [
        OwnGrid(settings.grid),
        cells(settings.scale, tile.cells, settings.codec, geometry, tile.origin),
    ]
    placing: Tool | None = tile.poge
    if settings.doubt is not None:
        placing = Refinement(settings.models["refinement"], settings.doubt, refinement)
    tools += [halo] if placing and len(halo.chunks) > 1 else []
    tools.append(placing or Middles())
    if settings.levels:
        coder = Tmc13Colour if settings.tmc13 else BuiltinColour
        tools += [coder(settings.qp, settings.codec, colour), *filter(None, [tile.poae])]
        tools.append(settings.levels)
    predicted = (0, 1) if settings.levels else (0,)
    tools.append(
        Differences(header, predicted, repeats if settings.lossless else None, tile.fields)
    )
    return Plan(tuple(tools))
