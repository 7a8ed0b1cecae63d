"""Format 1's tools for exact values, which are Zstandard-compressed differences."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import zstandard

from pcenhance.grid.rows import as_bits
from pcenhance.stream.contents import POSITION, Header, fields_of
from pcenhance.stream.fields import damaged
from pcenhance.stream.tool import Product, Tool, Work


@dataclass(frozen=True, eq=False)
class Differences(Tool):
    """Repeats the points decoded so far, then corrects them. Other columns start from zero."""

    number, name = 0, "differences"

    header: Header
    predicted: tuple[int, ...]
    """The columns that earlier tools give."""
    repeats: bytes | None
    """The points in each cell, less one."""
    fields: Mapping[int, bytes]
    """By place among the fields."""

    @property
    def needs(self) -> tuple[Product, ...]:  # type: ignore[override]
        return self.predicted

    @property
    def gives(self) -> tuple[Product, ...]:  # type: ignore[override]
        return tuple(range(len(self.header.columns)))

    def run(self, work: Work) -> None:
        points = work.extent.points
        if self.repeats is not None:
            zeros = np.zeros(len(work.voxels), np.uint32)
            counts = _unpack(self.repeats, zeros).astype(np.int64) + 1
            if counts.sum() != points:
                raise damaged("a tile's repeats do not add up to its points")
            work.values = {at: np.repeat(each, counts, axis=0) for at, each in work.values.items()}
        for place, column in enumerate(self.header.columns):
            work.values.setdefault(place, np.zeros(column.shape(points), column.dtype))
        targets = fields_of([work.values[place] for place in sorted(work.values)])
        for place, data in self.fields.items():
            targets[place][:] = _unpack(data, targets[place])

    def costs(self) -> Mapping[Product | None, int]:
        owners = [at for at, column in enumerate(self.header.columns) for _ in column.fields]
        costs: dict[Product | None, int] = {POSITION: len(self.repeats or b"")}
        for place, data in self.fields.items():
            costs[owners[place]] = costs.get(owners[place], 0) + len(data)
        return costs


def _unpack(data: bytes, predicted: np.ndarray) -> np.ndarray:
    """The values, with the type and length of `predicted`."""
    if not data:
        return predicted
    bits = as_bits(predicted)
    left = _decompress(data[1:], bits.dtype, len(bits))
    if data[0] > 1:
        raise damaged("a column has an unknown form")
    return (bits + (np.cumsum(left, dtype=left.dtype) if data[0] else left)).view(predicted.dtype)


def _decompress(data: bytes, dtype: np.dtype, count: int) -> np.ndarray:
    """Zigzagged numbers, laid out a byte plane at a time."""
    size, form = count * dtype.itemsize, zstandard.FORMAT_ZSTD1_MAGICLESS
    try:
        unpacker = zstandard.ZstdDecompressor(format=form, max_window_size=1 << 27)
        raw = unpacker.stream_reader(data).read(size + 1)
    except zstandard.ZstdError as error:
        raise damaged("a column does not decompress") from error
    if len(raw) != size:
        raise damaged("a column has the wrong length")
    planes = np.frombuffer(raw, np.uint8).reshape(-1, count)
    folded = planes.T.copy().view(dtype.newbyteorder("<")).ravel().astype(dtype)
    return folded >> 1 ^ -(folded & 1)
