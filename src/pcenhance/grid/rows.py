"""An order for rows from their values alone, so that shuffling a file changes nothing."""

from collections.abc import Iterable

import numpy as np

_ODD = np.uint64(0x9E3779B97F4A7C15)


def as_bits(values: np.ndarray) -> np.ndarray:
    """The bit patterns of any numbers, as unsigned integers."""
    return values.view(f"u{values.itemsize}")


def row_hashes(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A well-mixed uint64 for each row of some equally long columns."""
    hashes = np.zeros(1, np.uint64)
    for column in columns:
        hashes = hashes + as_bits(column)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(31)
            hashes *= _ODD
    return hashes
