"""The names and types that other programs expect, and companions that keep what those lose.

Open3D and PCL need 8-bit colour and, in PCD, float32 positions. Where that rounds, the full values
go to further columns, which those programs ignore: `x_exact`, or `red_of_65535` for colour whose
full brightness is 65535. Reading takes a companion wherever it still agrees with its column.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pcenhance.colours import ColourRange
from pcenhance.errors import OutputError
from pcenhance.io.columns import Columns
from pcenhance.io.table import Table
from pcenhance.roles import RGB, XYZ, normal_names

EXACT_XYZ = tuple(f"{axis}_exact" for axis in XYZ)
DEPTH_KEY = "exact.colour"
"""In metadata: the `Depth` of all of a file's colours, which saves a writer a pass over them."""

_FULL_RED = re.compile(r"red_of_(1|255|1023|4095|65535)")
_PEAKS = (255, 1023, 4095, 65535)
_EIGHT_BIT_PEAKS = (1, 255, 65535, 255 * 256)  # 8 bits are widened by 257, or else by a shift


def with_normals_as(names: Collection[str], usual: Sequence[str]) -> dict[str, str]:
    """For each name, the one to write."""
    found = normal_names(names) or ()
    renamed = {} if set(usual) & set(names) else dict(zip(found, usual, strict=False))
    return {name: renamed.get(name, name) for name in names}


@dataclass(frozen=True)
class Depth:
    """How colours become 8-bit ones."""

    peak: int
    """The value of full brightness."""
    is_8bit: bool
    """Whether that loses nothing."""

    def to_8bit(self, values: np.ndarray) -> np.ndarray:
        if values.dtype == np.uint16 and self.is_8bit:
            return (values if self.peak == 255 else values >> 8).astype(np.uint8)
        return ColourRange(0, self.peak).to_8bit(values)

    def from_8bit(self, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
        return ColourRange(0, self.peak).from_8bit(values, dtype)

    def holds(self, block: Columns) -> bool:
        """Whether the block's colours come back from what is written."""
        return not self.is_8bit or all(
            np.array_equal(self.from_8bit(self.to_8bit(values), values.dtype), values)
            for values in (block[name] for name in RGB)
        )

    def narrowed(self, block: Columns) -> Columns:
        """The block's colours in 8 bits, and their companions."""
        if block["red"].dtype != np.uint8 and not self.holds(block):
            raise OutputError("the colours are deeper than the cloud's metadata says")
        full = {companion: block[name] for companion, name in self.companions.items()}
        return {name: self.to_8bit(block[name]) for name in RGB} | full

    @property
    def companions(self) -> dict[str, str]:
        """The name of each, and the channel that it holds."""
        return {} if self.is_8bit else {f"{name}_of_{self.peak}": name for name in RGB}

    @property
    def notes(self) -> list[str]:
        where = f"; the full values are in red_of_{self.peak} and so on"
        return [] if self.is_8bit else [f"other programs see colour rounded to 8 bits{where}"]

    def pack(self) -> bytes:
        return b"%d %d" % (self.peak, self.is_8bit)

    @classmethod
    def unpack(cls, data: bytes) -> "Depth | None":
        known = [cls(peak, True) for peak in _EIGHT_BIT_PEAKS] + [cls(p, False) for p in _PEAKS]
        return next((depth for depth in known if depth.pack() == data), None)


class DepthFinder:
    """It is shown every block."""

    def __init__(self, dtype: np.dtype) -> None:
        self._floats = dtype.kind == "f"
        self._left = [Depth(peak, True) for peak in _EIGHT_BIT_PEAKS[not self._floats :]]
        self.low = self.high = 0.0

    def add(self, block: Columns) -> None:
        self._left = [depth for depth in self._left if depth.holds(block)]
        for values in (block[name] for name in RGB):
            finite = values[np.isfinite(values)] if self._floats else values
            self.low = min(self.low, float(finite.min(initial=0)))
            self.high = max(self.high, float(finite.max(initial=0)))

    @property
    def depth(self) -> Depth:
        if self._floats and self.high < 2:  # colours computed in 0..1 often overshoot a little
            return Depth(1, Depth(1, True) in self._left)
        peak = next((peak for peak in _PEAKS if self.high < peak + 1), _PEAKS[-1])
        return self._left[0] if self._left else Depth(peak, False)

    @classmethod
    def over(cls, table: Table) -> "DepthFinder":
        finder = cls(table.types["red"])
        for block in table.again():
            finder.add(block)
        return finder


def depth_of(table: Table) -> Depth:
    """That of the whole source where it is known, so that a dark part of it stays dark."""
    if table.types["red"] == np.uint8:
        return Depth(255, True)
    known = Depth.unpack(table.sample.metadata.get(DEPTH_KEY, b""))
    trusted = known and table.types["red"] == np.uint16
    if known and trusted and (not table.is_held or all(map(known.holds, table))):
        return known
    return DepthFinder.over(table).depth


def float32_error(block: Columns) -> float:
    """The most that rounding moves a coordinate."""
    with np.errstate(over="ignore", invalid="ignore"):
        moves = [np.abs(block[axis].astype(np.float32) - block[axis].astype(float)) for axis in XYZ]
    return float(np.fmax.reduce(moves, axis=None, initial=0))


def companions_in(names: Collection[str]) -> dict[str, str]:
    """The companions among a file's columns, and the column that each belongs to."""
    found = dict(zip(EXACT_XYZ, XYZ, strict=True)) if {*XYZ, *EXACT_XYZ} <= set(names) else {}
    if (depth := depth_in(names)) and {*RGB, *depth.companions} <= set(names):
        found |= depth.companions
    return found


def without_companions(block: Columns) -> Columns:
    """The block with its full values. Rows that another program has changed stay changed."""
    block, depth = dict(block), depth_in(block)
    for companion, name in companions_in(block).items():
        full, seen = block.pop(companion), block[name]
        if name in XYZ:
            with np.errstate(over="ignore", invalid="ignore"):
                block[name] = np.where(
                    full.astype(seen.dtype) == seen, full, seen.astype(full.dtype)
                )
        elif depth:
            seen = ColourRange().to_8bit(seen)
            widened = depth.from_8bit(seen, full.dtype)
            block[name] = np.where(depth.to_8bit(full) == seen, full, widened)
    return block


def depth_in(names: Collection[str]) -> Depth | None:
    """That which a file's companion columns are named for."""
    match = next(filter(None, map(_FULL_RED.fullmatch, names)), None)
    return Depth(int(match[1]), False) if match else None
