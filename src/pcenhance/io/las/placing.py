"""Which field of a LAS point each of a cloud's properties goes to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import laspy
import numpy as np
from laspy.point.dims import OLD_LASPY_NAMES

from pcenhance.errors import OutputError
from pcenhance.io import columns, usual
from pcenhance.io.columns import Columns
from pcenhance.io.las.envelope import MAX_RECORD_BYTES
from pcenhance.io.las.extras import DESCRIPTOR, TEXT_BYTES, Extra
from pcenhance.io.las.layout import STORED, Dimension, Layout, dimensions
from pcenhance.io.las.scales import choose_lattice
from pcenhance.io.las.source import Source
from pcenhance.io.table import Table
from pcenhance.roles import RGB, XYZ

_WITH_COLOUR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_WITHOUT_COLOUR = {coloured: plain for plain, coloured in _WITH_COLOUR.items()} | {8: 6}
_NORMAL = ("NormalX", "NormalY", "NormalZ")  # as PDAL has them
_MAX_EXTRAS = MAX_RECORD_BYTES // DESCRIPTOR.itemsize  # their descriptions share one record


@dataclass(frozen=True)
class Placing:
    layout: Layout
    standard: Mapping[str, Dimension]
    extras: Mapping[str, Extra]
    """By the cloud's names for them, in the layout's order."""
    is_as_source: bool
    """Whether the extras are the source's, whose records then describe them."""

    def homes(self) -> Iterator[tuple[str, Dimension | Extra, str]]:
        """Each property, how it is stored, and its field in the layout's records."""
        yield from ((name, home, home.field) for name, home in self.standard.items())
        yield from ((name, home, str(at)) for at, (name, home) in enumerate(self.extras.items()))


def place(table: Table, source: Source | None) -> Placing:
    """As the source had them where they still fit. Unknown properties become extra bytes."""
    coloured = table.sample.rgb is not None
    known = source.layout.extras if source else {}
    raw = {name + STORED for name, e in known.items() if not e.reversible and name in table.types}
    names = [n for n in table.types if n not in raw and n not in (XYZ + RGB if coloured else XYZ)]
    if source:
        own = source.layout.point_format
        formats = [(_WITH_COLOUR if coloured else _WITHOUT_COLOUR).get(own, own)]
    else:
        formats = [2, 3, 7, 8] if coloured else [0, 1, 6]
    homes: dict[tuple[str, Dimension | Extra], np.dtype] = {
        (name, home): home.dtype
        for each in formats
        for name, home in dimensions(each).items()
        if name in names and name not in RGB
    }
    homes |= {(name, home): home.read_type for name, home in known.items() if name in names}
    if source and not table.is_held and all(table.types[n] == t for (n, _), t in homes.items()):
        fitting = set(homes)  # as they were read; each block is checked as it is written
    else:
        fitting = table.passing({(n, home): partial(stored, n, home) for n, home in homes})
    standards = {f: {n: d for n, d in dimensions(f).items() if (n, d) in fitting} for f in formats}
    point_format = max(formats, key=lambda each: len(standards[each]))
    extras = {name: extra for name, extra in known.items() if (name, extra) in fitting}
    for name in names:
        if name not in extras and name not in standards[point_format]:
            extras[name] = Extra(columns.without_float16(table.types[name]).str[1:])
    is_as_source = bool(source and source.is_described) and extras == known
    if source and not source.is_described:
        extras = {name: extras[name] for name in names if name in extras}
    lattice = choose_lattice(table, source.layout.lattice if source else None)
    named = extras if is_as_source else _named(extras, point_format, known)
    return Placing(
        Layout(point_format, lattice, named), standards[point_format], extras, is_as_source
    )


def stored(name: str, home: Dimension | Extra, block: Columns) -> np.ndarray | None:
    """A property as its field holds it, or None if it does not fit."""
    raw = block.get(name + STORED)
    if raw is not None and isinstance(home, Extra) and raw.dtype == home.dtype:
        values = home.values(raw)
        same = (values == block[name]) | (np.isnan(values) & np.isnan(block[name]))
        changed = home.stored(block[name][~same])
        if changed is None:
            return None
        raw = raw.copy()
        raw[~same] = changed
        return raw
    return home.stored(block[name])


def _named(
    extras: Mapping[str, Extra], point_format: int, known: Mapping[str, Extra]
) -> dict[str, Extra]:
    if len(extras) > _MAX_EXTRAS:
        raise OutputError(f"LAS holds {_MAX_EXTRAS} extra properties, not {len(extras)}: use .ply")
    fields = laspy.PointFormat(point_format).dtype().names
    taken = {*XYZ, *RGB, *dimensions(point_format), *fields, *OLD_LASPY_NAMES}
    usual_names = usual.with_normals_as([name for name in extras if name not in known], _NORMAL)
    named = {}
    for name, extra in extras.items():
        key = f"source_{name}" if name in taken else usual_names.get(name, name)
        if len(key.encode(errors="replace")) > TEXT_BYTES or not key.isprintable():
            raise OutputError(f"LAS needs a name of up to {TEXT_BYTES} printable bytes for {key!r}")
        if key in named:
            raise OutputError(f"two properties would both be named {key!r} in LAS")
        named[key] = extra
    return named
