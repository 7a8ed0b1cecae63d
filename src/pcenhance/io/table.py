"""What a writer is given: a cloud's rows in blocks, and the means to look them over first."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import TypeVar

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import OutputError
from pcenhance.io import columns
from pcenhance.io.columns import Columns, Types
from pcenhance.io.spool import Spool
from pcenhance.roles import RGB, XYZ

Key = TypeVar("Key", bound=Hashable)


class Table(ExitStack):
    """Iterating gives x, y, z, then red, green, blue, then the properties, with the gaps in place.

    Parts that come one by one can be iterated once. Whatever looks at all their rows beforehand
    copies them to a temporary file.
    """

    def __init__(
        self, parts: Iterable[PointCloud], count: int | None, suffix: str, ascii: bool, name: str
    ) -> None:
        super().__init__()
        self.suffix, self.ascii, self.name = suffix, ascii, name
        self.notes: list[str] = []
        """What was converted or lost, in short phrases for the user."""
        rest, sample = iter(parts), None
        for sample in rest:
            if sample.row_count:
                break
        if sample is None:
            raise OutputError("there are no parts to write")
        self.sample = sample
        """A part, for its metadata, lattice and width: the latest that was reached."""
        self.types: Types = _types(_columns(sample))
        self._count = count
        self._blocks: Iterable[Columns] = self._cut(chain([sample], rest))
        self.is_held = isinstance(parts, Sequence)
        """Whether the rows can be gone over again at no cost."""
        if self.is_held:
            self._blocks = list(self._blocks)

    def __iter__(self) -> Iterator[Columns]:
        return iter(self._blocks)

    def again(self) -> Iterator[Columns]:
        """A pass over the rows that leaves them there for another."""
        if not self.is_held:
            spool = self.enter_context(Spool())
            for block in self._blocks:
                spool.add(block)
            self._blocks, self.is_held = spool, True
        return iter(self)

    def head(self, rows: int) -> Columns:
        """The first rows, which are still to be iterated."""
        blocks, taken = iter(self), [{k: np.empty(0, dtype) for k, dtype in self.types.items()}]
        count = 0
        while count < rows and (block := next(blocks, None)):
            taken.append(block)
            count += columns.length(block)
        if not self.is_held:
            self._blocks = chain(taken[1:], blocks)
        return {name: np.concatenate([each[name] for each in taken])[:rows] for name in self.types}

    def count(self) -> int:
        """Of rows, gaps included."""
        if self._count is None:
            self._count = sum(map(columns.length, self.again()))
        return self._count

    def width(self) -> int:
        """Of the image, if the rows still make one. Otherwise 0."""
        width = self.sample.width
        return width if 0 < width <= self.count() and self.count() % width == 0 else 0

    def passing(self, tests: Mapping[Key, Callable[[Columns], object]]) -> set[Key]:
        """The tests that no block fails, which is by returning None."""
        passed = set(tests)
        for block in self.again() if tests else ():
            passed = {key for key in passed if tests[key](block) is not None}
        return passed

    def _cut(self, parts: Iterable[PointCloud]) -> Iterator[Columns]:
        count = 0
        for self.sample in parts:
            if self.sample.row_count:
                table = _columns(self.sample)
                if _types(table) != self.types:
                    raise OutputError("the cloud's parts differ in their columns or types")
                count += self.sample.row_count
                yield from columns.cut(table)
        if self._count not in (None, count):
            raise OutputError(f"{self._count:,} rows were announced, and {count:,} came")


def finite_rows(block: Columns) -> Columns:
    """The block without its gaps."""
    finite = np.isfinite(block["x"]) & np.isfinite(block["y"]) & np.isfinite(block["z"])
    return block if finite.all() else {name: values[finite] for name, values in block.items()}


def _types(table: Columns) -> Types:
    return {name: values.dtype for name, values in table.items()}


def _columns(cloud: PointCloud) -> Columns:
    xyz, rgb, properties = cloud.rows()
    table = dict(zip(XYZ, xyz.T, strict=True))
    if rgb is not None:
        table.update(zip(RGB, rgb.T, strict=True))
    for name, values in properties.items():
        if name in table:
            raise OutputError(f"the property {name!r} has the name of a position or colour column")
        table[name] = values
    return table
