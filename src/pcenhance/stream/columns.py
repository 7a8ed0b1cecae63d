"""Exact columns of numbers, as Zstandard-compressed differences from a prediction."""

import numpy as np
import zstandard

from pcenhance.grid.rows import as_bits
from pcenhance.stream.fields import damaged

_LEVEL = 9
_FORMAT = zstandard.FORMAT_ZSTD1_MAGICLESS


def pack(values: np.ndarray, predicted: np.ndarray | None = None) -> bytes:
    """Empty if the prediction, by default zero, is right to the last bit."""
    left = as_bits(values) if predicted is None else as_bits(values) - as_bits(predicted)
    if not left.any():
        return b""
    # Smooth values, such as times, shrink when each is taken from the next.
    steps = np.diff(left, prepend=left.dtype.type(0))
    return min(b"\0" + _compress(left), b"\1" + _compress(steps), key=len)


def unpack(data: bytes, predicted: np.ndarray) -> np.ndarray:
    """The values, with the type and length of `predicted`."""
    if not data:
        return predicted
    bits = as_bits(predicted)
    left = _decompress(data[1:], bits.dtype, len(bits))
    if data[0] > 1:
        raise damaged("a column has an unknown form")
    return (bits + (np.cumsum(left, dtype=left.dtype) if data[0] else left)).view(predicted.dtype)


def _compress(values: np.ndarray) -> bytes:
    """Small differences of either sign become small numbers, laid out a byte plane at a time."""
    folded = values << 1 ^ -(values >> 8 * values.itemsize - 1)
    planes = folded.astype(folded.dtype.newbyteorder("<")).view(np.uint8).reshape(len(values), -1).T
    settings = zstandard.ZstdCompressionParameters.from_level(
        _LEVEL, source_size=planes.size, format=_FORMAT, write_content_size=False
    )
    packer = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    # A block for each plane, since each has its own statistics.
    flush = zstandard.COMPRESSOBJ_FLUSH_BLOCK
    blocks = [packer.compress(plane.tobytes()) + packer.flush(flush) for plane in planes]
    return b"".join(blocks) + packer.flush()


def _decompress(data: bytes, dtype: np.dtype, count: int) -> np.ndarray:
    size = count * dtype.itemsize
    try:
        unpacker = zstandard.ZstdDecompressor(format=_FORMAT, max_window_size=1 << 27)
        raw = unpacker.stream_reader(data).read(size + 1)
    except zstandard.ZstdError as error:
        raise damaged("a column does not decompress") from error
    if len(raw) != size:
        raise damaged("a column has the wrong length")
    planes = np.frombuffer(raw, np.uint8).reshape(-1, count)
    folded = planes.T.copy().view(dtype.newbyteorder("<")).ravel().astype(dtype)
    return folded >> 1 ^ -(folded & 1)
