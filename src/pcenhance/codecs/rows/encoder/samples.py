"""Quick estimates from some of a column's rows."""

import numpy as np


def sample(values: np.ndarray, size: int = 2048) -> np.ndarray:
    """Rows from all over, at no regular stride, which a scanner's own period could match."""
    if len(values) <= size:
        return values
    return values[sampled_rows(len(values), size)]


def sampled_rows(count: int, size: int) -> np.ndarray:
    if count <= size:
        return np.arange(count)
    return np.arange(size, dtype=np.int64) * 2654435761 % (1 << 32) * count >> 32


def tally(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct int64 values in order, and how often each comes."""
    low, high = int(values.min()), int(values.max())
    if high - low > 2 * len(values):
        return np.unique(values, return_counts=True)
    counts = np.bincount(values - low)
    found = np.flatnonzero(counts)
    return found + low, counts[found]


def places_in(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place in a table of distinct int64 values, or the table's length."""
    low, high = int(values.min()), int(values.max())
    if high - low <= 2 * len(values):
        lookup = np.full(high - low + 1, len(table))
        inside = np.flatnonzero((table >= low) & (table <= high))
        lookup[table[inside] - low] = inside
        return lookup[values - low]
    order = np.argsort(table)
    places = order[np.searchsorted(table[order], values).clip(max=len(table) - 1)]
    return np.where(table[places] == values, places, len(table))


def entropy(values: np.ndarray) -> float:
    """Bits a value, with the cost of naming each distinct one."""
    distinct, counts = tally(values)
    naming = np.log2(np.abs(np.diff(distinct.astype(float))) + 1).sum() + 2 * len(distinct)
    # In whole 256ths, so that no choice hangs on the last bit of a logarithm.
    return round((naming - counts @ np.log2(counts / len(values))) / len(values) * 256) / 256
