"""What one pass over a cloud shows. Nothing in it depends on the order of the rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcenhance.cloud import Lattice, PointCloud
from pcenhance.colours import ColourRange
from pcenhance.grid import tiles
from pcenhance.grid.axes import Axes
from pcenhance.grid.choosing import has_decimals
from pcenhance.grid.rows import as_bits, row_hashes
from pcenhance.pipeline.source import Source, most_rows, runs
from pcenhance.roles import Role, identifies, normal_names, role_of
from pcenhance.stream.contents import fields_of, values_of

_SAMPLE = 1 << 16
_BLOCK = 1 << 17


@dataclass(frozen=True, eq=False)
class Survey:
    points: int
    integral: bool
    """Whether every coordinate is a whole number."""
    varying: frozenset[str]
    """The properties that have more than one value."""
    digest: int
    """See `hashes_of`."""
    sample: PointCloud
    whole: PointCloud | None
    """The cloud, if it is small enough to be one tile."""

    @classmethod
    def of(cls, source: Source) -> "Survey":
        points, integral, varying, digest = 0, True, set[str](), 0
        samples, keys, firsts = list[PointCloud](), np.empty(0, np.uint64), dict[str, int]()
        held, rows, most = list[PointCloud](), 0, most_rows(source.first, tiles.TILE_POINTS)
        for part in source:
            held.append(part)
            if (rows := rows + part.row_count) > most:
                held.clear()
            for block in runs([replace(part, gaps=None)], _BLOCK):
                hashes = hashes_of(block)
                points, digest = points + len(block), digest + int(hashes.sum())
                integral = integral and has_decimals(block.xyz, 0)
                for name, values in block.properties.items():
                    bits = as_bits(values)
                    if (bits != firsts.setdefault(name, bits[0])).any():
                        varying.add(name)
                samples, keys = _lowest(samples, keys, block, hashes)
        whole = PointCloud.joined(held) if rows <= most else None
        if whole is not None:
            source.hold(whole)
        sample = samples[0].take(np.argsort(keys))
        return cls(points, integral, frozenset(varying), digest % 2**64, sample, whole)

    @cached_property
    def axes(self) -> Axes:
        return Axes.of(self.sample)

    @cached_property
    def colours(self) -> ColourRange:
        return ColourRange() if self.sample.rgb is None else ColourRange.of(self.sample.rgb)

    @cached_property
    def lattice(self) -> Lattice | None:
        """The cloud's own, unless its points have been moved off it."""
        if (lattice := self.sample.lattice) is None:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            nearest = lattice.positions(lattice.nearest(self.sample.xyz))
            return (
                lattice
                if (nearest.astype(self.sample.xyz.dtype) == self.sample.xyz).all()
                else None
            )

    @cached_property
    def measurements(self) -> list[str]:
        """The varying properties that are more than a picture has: alpha and normals."""
        normals = normal_names(self.sample.properties) or ()
        names = (name for name in self.sample.properties if name in self.varying)
        return [name for name in names if name not in normals and role_of(name) is not Role.COLOUR]

    @cached_property
    def identifying(self) -> bool:
        """Whether a property is, or by its values may be, each point's own time or id."""
        for name in self.measurements:
            values = self.sample.properties[name]
            if identifies(name):
                return True
            exact = values.itemsize == 8 or role_of(name) is Role.LABEL or is_whole(values)
            if exact and 2 * len(np.unique(values)) > len(values):
                return True
        return False


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or np.array_equal(np.rint(values), values, equal_nan=True)


def hashes_of(cloud: PointCloud) -> np.ndarray:
    """One for each row. Their sum, modulo 2^64, is the cloud's digest."""
    return row_hashes(fields_of(values_of(cloud)))


def _lowest(
    samples: list[PointCloud], keys: np.ndarray, block: PointCloud, hashes: np.ndarray
) -> tuple[list[PointCloud], np.ndarray]:
    """The rows with the lowest hashes, from the sample so far and a new block."""
    rows = np.arange(len(hashes)) if len(keys) < _SAMPLE else np.flatnonzero(hashes < keys.max())
    sample, keys = PointCloud.joined([*samples, block.take(rows)]), np.append(keys, hashes[rows])
    if len(keys) <= _SAMPLE:
        return [sample], keys
    kept = np.argpartition(keys, _SAMPLE)[:_SAMPLE]
    return [sample.take(kept)], keys[kept]
