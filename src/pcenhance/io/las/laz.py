"""LAZ's compressed points, through lazrs, with the checks that it leaves out."""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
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
_CHUNK_SIZE = slice(12, 16)
_UNCHUNKED, _LAYERED = 1, 3  # compressors
_VARIABLE = (0, 2**32 - 1)  # chunk sizes
_KEPT = struct.Struct("<I2s16s32s")  # the record's place, then its reserved, user and description
_OLD_WAVE_PACKET = 9  # an item's type
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # by type; extra bytes have one each
_STDERR_LOCK = threading.Lock()


def read_records(
    file: BinaryIO, envelope: Envelope, dtype: np.dtype, end: int
) -> Iterator[np.ndarray]:
    """The points, a block at a time. They lie before `end`."""
    settings, count, start = _settings(envelope), envelope.count, envelope["points_at"]
    compressor, _, index_at = _SETTINGS.unpack_from(settings)
    columns.check_claim(count, 0, 8, end - start)
    if (compressor == _LAYERED) != any(kind > _OLD_WAVE_PACKET for kind in _items(settings)[:, 0]):
        raise InputError("it is damaged: its LASzip record is invalid")
    if compressor == _UNCHUNKED:  # lazrs heeds the chunk size all the same
        settings = (
            settings[: _CHUNK_SIZE.start] + b"\xff\xff\xff\x7f" + settings[_CHUNK_SIZE.stop :]
        )
    with _guarded():
        if lazrs.LazVlr(settings).item_size() != dtype.itemsize:
            raise InputError("it is damaged: its header and its LASzip record disagree")
        after = None if compressor == _UNCHUNKED else _check_chunks(file, settings, start, count)
        file.seek(start)
        decompressor = lazrs.LasZipDecompressor(file, settings)
    step = binary.block_rows(dtype)
    for done in range(0, count, step):
        records = np.empty(min(step, count - done), dtype)
        with _guarded():
            decompressor.decompress_many(records.view(np.uint8))
        yield records
    # Decoding the right number of points uses up their bytes exactly.
    if after and _next_bytes(decompressor, len(after)) != after:
        raise _miscounted(count)
    is_last = compressor == _UNCHUNKED and not envelope.extended and index_at <= 0
    if is_last and _next_bytes(decompressor, 32):  # a few may be an empty chunk table
        raise _miscounted(count)


def _settings(envelope: Envelope) -> bytes:
    found = envelope.find(*KEY)
    if not found or len(found[0]) < _SETTINGS.size:
        raise InputError("it is damaged: it is compressed but has no LASzip record")
    return found[0]


def _check_chunks(file: BinaryIO, settings: bytes, start: int, count: int) -> bytes | None:
    """Hold the count against the chunk table. It returns the bytes that follow the last point."""
    compressor, chunk_size, _ = _SETTINGS.unpack_from(settings)
    vlr, size = lazrs.LazVlr(settings), file.seek(0, os.SEEK_END)
    table_at = _number(file, start, "<q")
    if table_at == start and chunk_size not in _VARIABLE:  # LASzip was stopped before the table
        if compressor == _LAYERED:
            counts = [min(chunk_size, count - done) for done in range(0, count, chunk_size)[:size]]
            _check_layers(file, settings, start, counts)
        return None
    if table_at == -1:  # the writer could not seek, and left the offset at the end
        table_at = _number(file, size - 8, "<q")
    columns.check_claim(count, 0, max(table_at, 0) + 8, size)
    # lazrs allocates whatever the table claims. A chunk starts with a plain point.
    if table_at < start or _number(file, table_at, "<4xI") > size // vlr.item_size() + 1:
        raise InputError("it is damaged: it has no valid table of chunks")
    file.seek(start)
    chunks = [each for each in lazrs.read_chunk_table(file, vlr) if each[1] >= vlr.item_size()]
    room, end = sum(points for points, _ in chunks), start + 8 + sum(used for _, used in chunks)
    columns.check_claim(count, 0, count, room)
    columns.check_claim(count, 0, end, size)
    in_last = count - (room - chunks[-1][0])
    if in_last <= 0 or (chunk_size in _VARIABLE and room != count):
        raise _miscounted(count)
    if compressor == _LAYERED:
        _check_layers(file, settings, start, [points for points, _ in chunks[:-1]] + [in_last])
        return None
    file.seek(end)
    return file.read(8)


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
    count = (len(settings) - _SETTINGS.size) // 6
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
    """Make any failure of lazrs one error. Rust prints its panics itself, so that is shut off."""
    with _STDERR_LOCK, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        stderr = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        except BaseException as error:
            is_panic = type(error).__name__ == "PanicException"  # which cannot be imported
            if is_panic or isinstance(error, lazrs.LazrsError | struct.error):
                cause = " ".join(str(error).split())
                raise InputError(f"it is truncated or damaged ({cause})") from error
            raise
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def kept(envelope: Envelope) -> bytes:
    """LASzip's record and its place, with which the same points compress to the same file."""
    for place, record in enumerate(envelope.records):
        if record.key == KEY:
            return _KEPT.pack(place, record.reserved, record.user, record.description) + record.data
    return b""


def compressed(envelope: Envelope, layout: Layout, source: bytes) -> Envelope:
    """The envelope of the LAZ file, with the record that was `kept` if that suits."""
    spare = layout.dtype.itemsize - laspy.PointFormat(layout.point_format).size
    settings = bytes(lazrs.LazVlr.new_for_compression(layout.point_format, spare).record_data())
    items = _items(settings)
    items[items[:, 0] == _OLD_WAVE_PACKET, 2] = 1  # LASzip knows no other version of it
    settings = settings[: _SETTINGS.size] + items.tobytes()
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
