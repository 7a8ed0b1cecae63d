"""An order for rows from their values alone, so that shuffling a file changes nothing."""

from collections.abc import Iterable

import numpy as np

from pcenhance.jit import kernel


def as_bits(values: np.ndarray) -> np.ndarray:
    """The bit patterns of any numbers, as unsigned integers."""
    return values.view(f"u{values.itemsize}")


def row_hashes(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A well-mixed uint64 for each row of some equally long columns."""
    columns = list(columns)
    hashes, wide = np.zeros((2, len(columns[0])), np.uint64)
    for column in columns:
        wide[:] = as_bits(column)
        _mix(hashes, wide)
    return hashes


def distinct_rows(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each distinct position, in the order of their hashes; and each row's place."""
    hashes = row_hashes(xyz.T + 0 if xyz.dtype.kind == "f" else xyz.T)  # adding 0 makes -0 into 0
    order = np.argsort(hashes)
    first = np.ones(len(xyz), bool)
    first[1:] = np.diff(hashes[order]) != 0
    places = np.empty(len(xyz), np.int64)
    places[order] = np.cumsum(first) - 1
    return order[first], places


@kernel
def _mix(hashes: np.ndarray, bits: np.ndarray) -> None:
    """The hashes are part of the stream format, as the digest of a lossy stream's source."""
    for row in range(len(hashes)):
        value = hashes[row] + bits[row] + np.uint64(1)
        for _ in range(2):
            value = (value ^ value >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        hashes[row] = value
