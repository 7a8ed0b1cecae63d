"""LAZ's compressed points, through lazrs, with the checks that it leaves out."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from io import BytesIO
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from pcenhance.errors import InputError, OutputError
from pcenhance.io import binary, columns
from pcenhance.io.las.envelope import Envelope, Record
from pcenhance.io.las.layout import Layout

KEY = (b"laszip encoded", 22204)
FLAG = 0x80
"""In the point format."""

# Compressor, points in a chunk, and where an appended index is. The list of items follows.
_SETTINGS = struct.Struct("<H10xI8xq2x")
_CHUNK_SIZE_AT, _ONE_CHUNK = 12, struct.pack("<I", 2**31 - 1)
_SLACK = 32  # bytes; writers leave fewer after the end, such as the chunk table's offset
_UNCHUNKED, _LAYERED = 1, 3  # compressors
_VARIABLE = (0, 2**32 - 1)  # chunk sizes
_KEPT = struct.Struct("<I2s16s32s")  # the record's place, then its reserved, user and description
_OLD_WAVE_PACKET = 9  # an item's type
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # by type; extra bytes have one each


def read_records(
    file: BinaryIO, envelope: Envelope, layout: Layout, end: int
) -> tuple[Iterator[np.ndarray], int]:
    """The points, a block at a time, and where the bytes that they need stop short of `end`."""
    settings, usual = _settings(envelope), _usual_settings(layout)
    count, start = envelope.count, envelope["points_at"]
    compressor, _, index_at = _SETTINGS.unpack_from(settings)
    columns.check_claim(count, 0, 8, end - start)
    alike = np.array_equal(_items(settings)[:, :2], _items(usual)[:, :2])
    if not alike or (compressor == _LAYERED) != (layout.point_format >= 6):
        raise InputError("it is damaged: its header and its LASzip record disagree")
    after, stop = b"", end
    with _guarded():
        if compressor == _UNCHUNKED:  # lazrs heeds the chunk size all the same, and panics at 0
            settings = settings[:_CHUNK_SIZE_AT] + _ONE_CHUNK + settings[_CHUNK_SIZE_AT + 4 :]
        else:
            after, stop = _check_chunks(file, settings, start, count)
    is_last = compressor == _UNCHUNKED and not envelope.extended and index_at <= 0

    def blocks() -> Iterator[np.ndarray]:
        file.seek(start)
        step = binary.block_rows(layout.dtype)
        with _guarded():
            decompressor = lazrs.LasZipDecompressor(file, settings)
            for done in range(0, count, step):
                records = np.empty(min(step, count - done), layout.dtype)
                decompressor.decompress_many(records.view(np.uint8))
                yield records
        # Decoding the right number of points uses up their bytes exactly.
        if after and _next_bytes(decompressor, len(after)) != after:
            raise _miscounted(count)
        if is_last and _next_bytes(decompressor, _SLACK):
            raise _miscounted(count)

    return blocks(), stop if stop + _SLACK <= end else end


def _settings(envelope: Envelope) -> bytes:
    found = envelope.find(*KEY)
    if not found or len(found[0]) < _SETTINGS.size:
        raise InputError("it is damaged: it is compressed but has no LASzip record")
    return found[0]


def _usual_settings(layout: Layout) -> bytes:
    spare = layout.dtype.itemsize - laspy.PointFormat(layout.point_format).size
    settings = bytes(lazrs.LazVlr.new_for_compression(layout.point_format, spare).record_data())
    items = _items(settings)
    items[items[:, 0] == _OLD_WAVE_PACKET, 2] = 1  # LASzip knows no other version of it
    return settings[: _SETTINGS.size] + items.tobytes()


def _check_chunks(file: BinaryIO, settings: bytes, start: int, count: int) -> tuple[bytes, int]:
    """Hold the count against the chunk table.

    It returns the bytes that must follow the last point, if any, and where the table ends.
    """
    compressor, chunk_size, _ = _SETTINGS.unpack_from(settings)
    vlr, size = lazrs.LazVlr(settings), file.seek(0, os.SEEK_END)
    table_at = _number(file, start, "<q")
    if table_at == -1:  # the writer could not seek, and left the offset at the end
        table_at = _number(file, size - 8, "<q")
    columns.check_claim(count, 0, max(table_at, 0) + 8, size)
    # lazrs allocates whatever the table claims. A chunk starts with a plain point.
    if table_at < start + 8 or _number(file, table_at, "<4xI") > size // vlr.item_size() + 1:
        raise InputError("it is damaged or unfinished: it has no valid table of chunks")
    file.seek(start)
    table, packed = lazrs.read_chunk_table(file, vlr), BytesIO()
    lazrs.write_chunk_table(packed, table, vlr)
    chunks = [each for each in table if each[1] >= vlr.item_size()]
    room, end = sum(points for points, _ in chunks), start + 8 + sum(used for _, used in chunks)
    columns.check_claim(count, 0, count, room)
    columns.check_claim(count, 0, end, size)
    in_last = count - (room - chunks[-1][0])
    if in_last <= 0 or (chunk_size in _VARIABLE and room != count):
        raise _miscounted(count)
    if compressor == _LAYERED:
        _check_layers(file, settings, start, [points for points, _ in chunks[:-1]] + [in_last])
    file.seek(end)
    return file.read(0 if compressor == _LAYERED else 8), table_at + packed.tell()


def _check_layers(file: BinaryIO, settings: bytes, start: int, counts: list[int]) -> None:
    """Each chunk has its own count, and the sizes of its layers, which lazrs would allocate."""
    items = _items(settings).tolist()
    point_bytes = sum(size for _, size, _ in items)
    layers = sum(_LAYERS.get(kind, size) for kind, size, _ in items)
    head, at, size = struct.Struct(f"<{1 + layers}I"), start + 8, file.seek(0, os.SEEK_END)
    for count in counts:
        file.seek(at + point_bytes)
        own, *sizes = head.unpack(file.read(head.size))
        at += point_bytes + head.size + sum(sizes)
        columns.check_claim(count, 0, at, size)
        if own != count:
            raise _miscounted(sum(counts))


def _items(settings: bytes) -> np.ndarray:
    """(n, 3): the type, size and version of each piece of a point."""
    declared = int.from_bytes(settings[_SETTINGS.size - 2 : _SETTINGS.size], "little")
    count = min(declared, (len(settings) - _SETTINGS.size) // 6)
    return np.frombuffer(bytearray(settings), "<u2", 3 * count, _SETTINGS.size).reshape(-1, 3)


def _number(file: BinaryIO, at: int, form: str) -> int:
    file.seek(at)
    return struct.unpack(form, file.read(struct.calcsize(form)))[0]


def _next_bytes(decompressor: lazrs.LasZipDecompressor, size: int) -> bytes | None:
    found = bytearray(size)
    try:
        decompressor.read_raw_bytes_into(found)
    except (OSError, lazrs.LazrsError):
        return None
    return bytes(found)


def _miscounted(count: int) -> InputError:
    return InputError(
        f"it is damaged, or does not hold the {count:,} points that its header declares: "
        "correct the count, or export it again"
    )


@contextmanager
def _guarded() -> Iterator[None]:
    """Make any failure of lazrs one error, even a panic that the checks here did not foresee."""
    try:
        yield
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # which cannot be imported
        if is_panic or isinstance(error, lazrs.LazrsError | struct.error):
            cause = " ".join(str(error).split())
            raise InputError(f"it is truncated or damaged ({cause})") from error
        raise


def kept(envelope: Envelope) -> bytes:
    """LASzip's record and its place, with which the same points compress to the same file."""
    for place, record in enumerate(envelope.records):
        if record.key == KEY:
            return _KEPT.pack(place, record.reserved, record.user, record.description) + record.data
    return b""


def compressed(envelope: Envelope, layout: Layout, source: bytes) -> Envelope:
    """The envelope of the LAZ file, with the record that was `kept` if that suits."""
    settings = _usual_settings(layout)
    records = list(envelope.without(*KEY).records)
    place, record = len(records), Record(*KEY, settings, b"lazrs")
    if len(own := source[_KEPT.size :]) >= _SETTINGS.size:
        place, reserved, user, description = _KEPT.unpack_from(source)
        _, chunk_size, index_at = _SETTINGS.unpack_from(own)
        same = (
            own[:4] == settings[:4] and own[_SETTINGS.size - 2 :] == settings[_SETTINGS.size - 2 :]
        )
        suits = same and 1000 <= chunk_size <= 1_000_000 and index_at <= 0
        known = Record(user, KEY[1], own if suits else settings, description, reserved)
        record = known if known.key == KEY else record
    records.insert(min(place, len(records)), record)
    flagged = envelope.with_fields(format=layout.point_format | FLAG)
    return replace(flagged, records=tuple(records), gap=b"")


def write_records(file: BinaryIO, envelope: Envelope, blocks: Iterator[np.ndarray]) -> None:
    # Installing laspy[lazrs] brings that version back.
    is_frail = envelope["format"] & ~FLAG >= 9 and version("lazrs").startswith("0.8.")
    try:
        compressor = lazrs.LasZipCompressor(file, lazrs.LazVlr(_settings(envelope)))
        channels: set[int] = set()
        for records in blocks:
            if is_frail:
                channels.update((records["classification_flags"] & 0x30).tolist())
            if len(channels) > 1:
                raise OutputError(
                    "lazrs 0.8 would damage waveforms from several scanner channels: "
                    "upgrade lazrs, or use .las"
                )
            compressor.compress_many(records.view(np.uint8))
        compressor.done()
    except lazrs.LazrsError as error:
        file.write(bytes(1 << 16))  # lazrs hides the reason for a failed write; this raises it
        file.flush()
        raise OutputError(f"LAZ encoding failed ({error})") from error
    file.seek(0, os.SEEK_END)
