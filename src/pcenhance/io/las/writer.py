"""Writing LAS and LAZ, as the source was laid out or in a layout chosen for the cloud."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from pcenhance.errors import OutputError
from pcenhance.io import columns, usual
from pcenhance.io.columns import Columns
from pcenhance.io.las import extras, laz, scales
from pcenhance.io.las.envelope import Envelope, Record
from pcenhance.io.las.layout import Layout, dimensions
from pcenhance.io.las.placing import Placing, place, stored
from pcenhance.io.las.source import SUM_KEY, ZIP_KEY, Checksum, Source, source_in
from pcenhance.io.table import Table, finite_rows
from pcenhance.roles import RGB, XYZ

_WKT_FLAG = 0b10000  # a global-encoding bit that point formats from 6 require
_SPATIAL_INDEX = (b"LAStools", 30)  # the key of a record that lists points by their numbers


def write(file: BinaryIO, table: Table) -> None:
    """The source's own points get its header as it was, and others their counts and bounds."""
    source = source_in(table.sample.metadata)
    placing = place(table, source)
    layout, envelope = placing.layout, _envelope(source, placing)
    if table.suffix == ".laz":
        if envelope.gap:
            table.notes.append("LAZ has no place for the padding after the points")
        envelope = laz.compressed(envelope, layout, table.sample.metadata.get(ZIP_KEY, b""))
    tally = _Tally(layout)
    blocks = _records(table, placing, _colour_gain(table, source), tally)
    start = file.write(envelope.around(0)[0])
    if table.suffix == ".laz":
        laz.write_records(file, envelope, blocks)
    else:
        for records in blocks:
            file.write(records.data)
    is_same = source and source.layout.lattice == layout.lattice and envelope.count == tally.count
    if not is_same or table.sample.metadata.get(SUM_KEY) != tally.checksum.pack():
        extended = envelope.without(*_SPATIAL_INDEX).extended
        envelope = tally.put_in(replace(envelope, extended=extended))
    before, after = envelope.around(file.tell() - start)
    file.write(after)
    end = file.tell()
    file.seek(0)
    file.write(before)
    file.seek(end)


def _envelope(source: Source | None, placing: Placing) -> Envelope:
    layout, point_format = placing.layout, placing.layout.point_format
    if source is None:
        envelope = Envelope.new(4 if layout.extras or point_format >= 6 else 2)
        envelope = envelope.with_fields(encoding=_WKT_FLAG if point_format >= 6 else 0)
    else:
        envelope = source.envelope
        if point_format != source.layout.point_format and point_format in (2, 3):
            envelope = envelope.with_fields(minor=max(envelope["minor"], 2))
    if not placing.is_as_source:
        envelope = envelope.without(*extras.RECORD)
        if layout.extras:
            record = Record(*extras.RECORD, extras.describe(layout.extras), b"Extra Bytes Record")
            envelope = replace(envelope, records=(record, *envelope.records))
    return envelope.with_fields(
        format=point_format,
        point_bytes=layout.dtype.itemsize,
        scale=layout.lattice.scale,
        offset=layout.lattice.offset,
    )


def _colour_gain(table: Table, source: Source | None) -> float:
    """What stretches colour to 16 bits."""
    if table.sample.rgb is None or (source and table.types["red"] == np.uint16):
        return 1.0
    if table.types["red"] == np.uint8:
        return 257.0
    found = usual.DepthFinder.over(table)
    peak = found.depth.peak if found.high < 256 else 65535
    if found.low < 0 or found.high > peak:
        table.notes.append(f"colour outside 0 to {peak} is clipped")
    elif table.types["red"].kind == "f" and not found.depth.is_8bit:
        table.notes.append("colour is rounded to 16 bits")
    return 65535 / peak


def _records(table: Table, placing: Placing, gain: float, tally: "_Tally") -> Iterator[np.ndarray]:
    layout, gaps, moved = placing.layout, 0, 0.0
    standard = dimensions(layout.point_format)
    for rows in table:
        block = finite_rows(rows)
        gaps += columns.length(rows) - columns.length(block)
        if not columns.length(block):
            continue
        records = np.zeros(columns.length(block), layout.dtype)
        moved = max(moved, _put_positions(records, block, layout))
        for name in RGB if "red" in standard else ():
            records[name] = _stretched(block[name], gain)
        for name in {"return_number", "number_of_returns"} - placing.standard.keys():
            records[standard[name].field] |= 1 << standard[name].shift
        fields: Columns = {}
        for name, home, field in placing.homes():
            if (values := stored(name, home, block)) is None:
                raise OutputError(f"{name} no longer fits the field that it was read from")
            is_bits = name in placing.standard and standard[name].mask
            fields[field] = fields.get(field, records[field]) | values if is_bits else values
        for field, values in fields.items():
            records[field] = values
        tally.add(records)
        yield records
    if gaps:
        table.notes.append(f"LAS has no place for {gaps:,} rows without a position")
    if moved:
        table.notes.append(f"positions rounded to LAS's scale, by up to {moved:.2g}")


def _put_positions(records: np.ndarray, block: Columns, layout: Layout) -> float:
    """It returns the most that a coordinate moved, if that is more than its type's last digit."""
    moved = 0.0
    for axis, scale, offset in zip(XYZ, layout.lattice.scale, layout.lattice.offset, strict=True):
        values = block[axis].astype(np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            ints = np.rint((values - offset) / scale)
        if not scales.fits(ints):
            raise OutputError("the points have left the range of the source's scale: use .ply")
        records[axis.upper()] = ints
        if (errors := np.abs(ints * scale + offset - values)).any():
            digit = np.spacing(np.abs(block[axis] if block[axis].dtype.kind == "f" else values))
            slack = np.maximum(digit, 8 * np.spacing(abs(offset) + np.abs(values)))
            moved = max(moved, float(errors.max(initial=0, where=errors > slack)))
    return moved


def _stretched(values: np.ndarray, gain: float) -> np.ndarray:
    if gain == 1 and values.dtype == np.uint16:
        return values
    with np.errstate(over="ignore"):
        return np.nan_to_num(values * np.float64(gain)).clip(0, 65535).round()


class _Tally:
    """What a header says of its points."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.checksum, self.count = Checksum(), 0
        self._by_return = np.zeros(16, np.int64)
        self._ends: dict[str, tuple[float, float]] = {}

    def add(self, records: np.ndarray) -> None:
        self.checksum.add(records)
        self.count += len(records)
        standard = dimensions(self._layout.point_format)
        self._by_return += np.bincount(standard["return_number"].get(records), minlength=16)
        for name in ["X", "Y", "Z", *({"gps_time"} & standard.keys())]:
            values, (low, high) = records[name].copy(), self._ends.get(name, (np.inf, -np.inf))
            with np.errstate(invalid="ignore"):
                values = values[np.isfinite(values)] if name == "gps_time" else values
            if len(values):
                self._ends[name] = min(low, values.min()), max(high, values.max())

    def put_in(self, envelope: Envelope) -> Envelope:
        bounds = np.zeros((2, 3))
        if self.count:
            ints = np.array([self._ends[name] for name in "XYZ"]).T
            bounds = np.sort(self._layout.lattice.positions(ints), axis=0)
        has_legacy = envelope.minor < 4 or bool(envelope["legacy_count"])
        return envelope.with_fields(
            legacy_count=self.count * has_legacy,
            legacy_by_return=self._by_return[1:6] * has_legacy,
            count=self.count,
            by_return=self._by_return[1:],
            bounds=bounds[::-1].T,
            time_bounds=self._ends.get("gps_time", (0, 0))[::-1],
        )
