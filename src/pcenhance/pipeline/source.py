"""A cloud that is read a part at a time, as often as needed, without the columns left out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from pcenhance.cloud import Gaps, PointCloud
from pcenhance.errors import InputError
from pcenhance.stream.contents import MAX_CHUNK_BYTES, columns_of

PART_ROWS = 1 << 17
"""What to ask of a file at a time."""
_Rows = TypeVar("_Rows", PointCloud, Gaps)


class Source:
    def __init__(
        self,
        read: Callable[[], Iterable[PointCloud]],
        drop: Collection[str] = (),
        only: Collection[str] | None = None,
    ) -> None:
        self._read, self._drop, self._only = read, drop, only
        self._begun: Iterator[PointCloud] | None = iter(read())
        self._head = next(self._begun)
        self._check_names(self._head)
        self.first = self.last = self._selected(self._head)
        """The last part has the complete metadata, once a pass has ended."""
        self.points = self.gaps = 0
        self.left_out: Counter[str] = Counter(self._head.left_out)
        """With the two before it, for the whole cloud once a pass has ended."""

    @classmethod
    def of(cls, cloud: PointCloud) -> "Source":
        return cls(lambda: [cloud])

    def __iter__(self) -> Iterator[PointCloud]:
        begun, self._begun = self._begun, None
        points, gaps, left_out = 0, 0, Counter[str]()
        for whole in self._read() if begun is None else chain([self._head], begun):
            points, gaps = points + len(whole), gaps + whole.row_count - len(whole)
            left_out.update(whole.left_out)
            self.last = self._selected(whole)
            yield self.last
        if not points:
            raise InputError("the cloud has no points")
        self.points, self.gaps, self.left_out = points, gaps, left_out

    def hold(self, cloud: PointCloud) -> None:
        """Give later passes this, the joined parts, in place of reading them again."""
        self._read, self._begun, self.first = lambda: [cloud], None, cloud

    def unheld(self) -> dict[str, str]:
        """What the file has that no stream can hold, unless dropped, by the name that drops it."""
        found = {_name_of(what): f"{n:,} {what}" for what, n in self.left_out.items() if n}
        return {name: what for name, what in found.items() if self._keeps(name)}

    def _keeps(self, name: str) -> bool:
        return name not in self._drop if self._only is None else name in self._only

    def _check_names(self, cloud: PointCloud) -> None:
        present = ["xyz", *["rgb"] * (cloud.rgb is not None), *cloud.properties]
        # Scripts name the same things for every file, so colour and faces may be absent.
        for name in [*self._drop, *(self._only or ())]:
            if name not in ("rgb", "faces", *present, *map(_name_of, cloud.left_out)):
                raise InputError(f"the cloud has no {name!r}: it has {', '.join(present)}")
        if "xyz" in self._drop:
            raise InputError("positions cannot be dropped")

    def _selected(self, cloud: PointCloud) -> PointCloud:
        if not self._drop and self._only is None:
            return cloud
        properties = {name: each for name, each in cloud.properties.items() if self._keeps(name)}
        return replace(cloud, rgb=cloud.rgb if self._keeps("rgb") else None, properties=properties)


def _name_of(what: str) -> str:
    """Such as "remark" for "remark texts"."""
    return what.removesuffix(" texts").removesuffix(" lists")


def most_rows(cloud: PointCloud, rows: int) -> int:
    """So many rows for a chunk, or fewer if they are very wide."""
    row_bytes = sum(column.dtype.itemsize * column.width for column in columns_of(cloud))
    return min(rows, MAX_CHUNK_BYTES // 2 // row_bytes)


def runs(parts: Iterable[PointCloud], rows: int) -> Iterator[PointCloud]:
    """The same rows, cut after every `rows`. What is left at the end joins the run before it,
    unless it is half as long."""
    held: list[PointCloud] = []
    for part in parts:
        held.append(part)
        if (total := sum(each.row_count for each in held)) >= (enough := rows + -(-rows // 2)):
            ends = [*range(0, total - enough + rows + 1, rows), total]
            *done, rest = _cut(PointCloud.joined(held), ends)
            yield from done
            held = [rest]
    if any(each.row_count for each in held):
        yield PointCloud.joined(held)


def _cut(cloud: PointCloud, ends: list[int]) -> Iterator[PointCloud]:
    places = np.arange(0) if cloud.gaps is None else cloud.gaps.rows
    gaps_before = np.searchsorted(places, ends).tolist()
    for start, stop, first, last in zip(ends, ends[1:], gaps_before, gaps_before[1:], strict=False):
        points, gaps = slice(start - first, stop - last), None
        if cloud.gaps is not None and first < last:
            empty = slice(first, last)
            gaps = replace(_sliced(cloud.gaps, empty), rows=places[empty] - start)
        yield _sliced(cloud, points, gaps=gaps)


def _sliced(rows: _Rows, which: slice, **changes: Any) -> _Rows:
    """Views of some of a cloud's points, or of its gaps."""
    colours = None if rows.rgb is None else rows.rgb[which]
    properties = {name: values[which] for name, values in rows.properties.items()}
    return replace(rows, xyz=rows.xyz[which], rgb=colours, properties=properties, **changes)
