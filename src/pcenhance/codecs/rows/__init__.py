"""The row coder: any table of numbers, exactly and in order. `docs/format/rows.md` specifies it."""

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType

import numpy as np

from pcenhance.codecs.rows.channel import Channel
from pcenhance.codecs.rows.layout import Layout
from pcenhance.codecs.rows.table import Column, Plan, Walk
from pcenhance.errors import InputError
from pcenhance.nn.weights import Model
from pcenhance.stream.fields import damaged

__all__ = ["MAX_ROWS", "Column", "decode", "encode"]

MAX_ROWS = 1 << 24
"""In a chunk. The search keeps the numbers of rows in float32."""


def encode(
    model: Model,
    columns: Sequence[Column],
    values: Sequence[np.ndarray],
    *,
    given: int = 0,
    lattices: Mapping[str, tuple[float, float]] = MappingProxyType({}),
    width: int = 0,
    examples: list[tuple[str, np.ndarray]] | None = None,
) -> list[bytes]:
    """A payload for each column after the first `given`, which the decoder has already.

    `lattices` hints at columns whose values are whole multiples of a scale, plus an offset. `width`
    is that of the image whose rows these are. Training passes a list for the networks' `examples`,
    and gets no usable payloads.
    """
    from pcenhance.codecs.rows.encoder.plans import plan_table  # which a decoder never loads

    if given == len(columns):
        return []
    count = len(values[0])
    if not 0 < count <= MAX_ROWS:
        raise InputError(f"a chunk must have from 1 to {MAX_ROWS:,} rows, not {count:,}")
    columns, values = _native(columns, values)
    plans, layout, places = plan_table(model, columns, values, given, lattices, width)
    channels = {at: Channel() for at in plans}
    Walk(model, columns, count, values[:given], channels, plans, layout, examples).run(
        places=places
    )
    return [channels[at].payload() for at in range(given, len(columns))]


def decode(
    model: Model,
    columns: Sequence[Column],
    payloads: Sequence[bytes],
    count: int,
    *,
    given: Sequence[np.ndarray] = (),
    wanted: Collection[str] | None = None,
) -> list[np.ndarray | None]:
    """The columns after the given ones. Those that no wanted column needs are None."""
    if len(given) + len(payloads) != len(columns) or not 0 < count <= MAX_ROWS:
        raise damaged("a chunk's rows or columns are miscounted")
    if any(len(values) != count for values in given):
        raise damaged("a chunk's columns differ in length")
    if not payloads:
        return []
    columns, given = _native(columns, given)
    channels = {at: Channel(payload) for at, payload in enumerate(payloads, len(given))}
    walk = Walk(model, columns, count, given, channels, dict.fromkeys(channels, Plan()), Layout())
    values = walk.run([at for at in channels if wanted is None or columns[at].name in wanted])
    return [values.get(at) for at in channels]


def _native(
    columns: Sequence[Column], values: Sequence[np.ndarray]
) -> tuple[list[Column], list[np.ndarray]]:
    """In this machine's byte order, and contiguous."""
    own = [Column(one.name, np.dtype(one.dtype).newbyteorder("="), one.role) for one in columns]
    pairs = zip(own, values, strict=False)
    return own, [np.ascontiguousarray(array, column.dtype) for column, array in pairs]
