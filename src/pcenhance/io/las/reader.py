"""Reading LAS and LAZ."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import binary, columns, usual
from pcenhance.io.columns import Columns
from pcenhance.io.las import crs, laz
from pcenhance.io.las.envelope import Envelope, check_room, read_envelope
from pcenhance.io.las.layout import Layout
from pcenhance.io.las.source import FILE_KEY, SUM_KEY, ZIP_KEY, Checksum

_COMPRESSED = 0xC0  # bits of the point format
_COPC = b"copc"  # the user of the records that index a file's compressed chunks


def read_parts(path: Path, rows: int) -> Iterator[PointCloud]:
    """Read world coordinates, every other dimension, and all that surrounds the points."""
    with path.open("rb") as file:
        envelope, end = read_envelope(file, path.stat().st_size)
        layout, count = Layout.of(envelope), envelope.count
        _check_lattice(layout)
        metadata, notes, left_out = {}, [], {}
        if envelope["format"] & _COMPRESSED:
            records, stop = laz.read_records(file, envelope, layout, end)
            file.seek(stop)
            _refuse_joined(file.read(min(end - stop, 64)))
            left_out["bytes after the last point"] = end - stop
            metadata[ZIP_KEY] = laz.kept(envelope)
            if envelope.find(_COPC, 1):
                notes.append("COPC is read as plain LAZ, without its index")
            plain = envelope.without(*laz.KEY).without(_COPC)
            envelope = plain.with_fields(format=layout.point_format)
        else:
            envelope = replace(envelope, gap=_read_gap(file, envelope, end))
            file.seek(envelope["points_at"])
            records = binary.read_records(file, layout.dtype, count)
        if spare := envelope.gap + envelope.trailer:
            _refuse_joined(envelope.trailer)
            notes.append(f"{len(spare):,} bytes of padding follow the last point")
        metadata[FILE_KEY] = b"".join(envelope.around(0))
        yield from columns.to_parts(
            _blocks(records, layout, metadata),
            count,
            rows,
            metadata=metadata,
            left_out=left_out,
            lattice=layout.lattice,
            measured=True,
            notes=tuple(notes),
            metres=crs.metres(envelope),
        )


def _check_lattice(layout: Layout) -> None:
    for scale, offset in zip(layout.lattice.scale, layout.lattice.offset, strict=True):
        if not (1e-290 < abs(scale) < 1e290 and abs(offset) < 2**51 * abs(scale)):
            raise InputError(
                f"float64 cannot tell its positions apart at the scale {scale:g} and the offset "
                f"{offset:g}: export it with a coarser scale"
            )


def _read_gap(file: BinaryIO, envelope: Envelope, end: int) -> bytes:
    """The bytes after the points. If they are more points, the count is wrong."""
    count, size, start = envelope.count, envelope["point_bytes"], envelope["points_at"]
    if count or end - start < size:
        columns.check_claim(count, 0, count * size, end - start)
    spare = end - file.seek(start + count * size)
    first = file.read(min(spare, 1 << 16))
    _refuse_joined(first)
    is_varied = spare >= size and len(set(first)) > 1
    if not count or (is_varied and (spare % size == 0 or _is_near(first, envelope))):
        raise InputError(
            f"its header declares {count:,} points, but it holds {count + spare // size:,}: "
            "correct the count, as `lasinfo -repair` does"
        )
    check_room(spare)
    return first + file.read(spare - len(first))


def _refuse_joined(spare: bytes) -> None:
    if b"LASF" in spare[:64].replace(b"LASF_", b""):
        raise InputError("it is several LAS files joined end to end: give them one by one")


def _is_near(record: bytes, envelope: Envelope) -> bool:
    xyz = envelope.lattice.positions(np.array(struct.unpack_from("<3i", record)))
    high, low = np.array(envelope["bounds"]).T
    with np.errstate(all="ignore"):
        return bool(np.abs(xyz - low).max() <= 10 * (high - low).max())


def _blocks(
    blocks: Iterator[np.ndarray], layout: Layout, metadata: dict[str, bytes]
) -> Iterator[Columns]:
    """After the last, `metadata` gains what only all of them could tell."""
    checksum, colours = Checksum(), usual.DepthFinder(np.dtype(np.uint16))
    for records in blocks:
        checksum.add(records)
        block = layout.columns(records)
        if "red" in block:
            colours.add(block)
        yield block
    metadata[SUM_KEY] = checksum.pack()
    if "red" in block:
        metadata[usual.DEPTH_KEY] = colours.depth.pack()
