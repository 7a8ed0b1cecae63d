"""Encoding all of a tile but its colour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.cloud import PointCloud, to_8bit
from pcenhance.codecs.base import Codec
from pcenhance.enhance import poge
from pcenhance.enhance.recolor import da_knn
from pcenhance.grid import morton, scaling
from pcenhance.grid.merging import merge
from pcenhance.grid.rows import row_hashes
from pcenhance.grid.tiles import TILE_POINTS, CoarseTile, Mosaic
from pcenhance.nn.exact import ExactOps
from pcenhance.pipeline import exact_rows, geometry
from pcenhance.pipeline.geometry import Placed
from pcenhance.pipeline.placing import enhanced, refined
from pcenhance.pipeline.source import Source
from pcenhance.stream import columns
from pcenhance.stream.contents import MAX_TILE_POINTS, Choice, Header, Tile


@dataclass(frozen=True, eq=False)
class Shaped:
    """A tile that waits for its colour to be coded."""

    tile: Tile
    voxels: np.ndarray
    """The set that carries the colours. It is empty if the tile is all columns."""
    rgb: np.ndarray | None = None


class TileEncoder:
    def __init__(
        self,
        cloud: PointCloud,
        rows: Sequence[np.ndarray],
        header: Header,
        codec: Codec,
        ops: ExactOps | None,
        thrifty: bool,
    ) -> None:
        """`ops` is refinement's if the header has a doubt, and otherwise PoGE's, if it is wanted.

        `thrifty` is described in `placing.enhanced`.
        """
        self.cloud, self.rows, self.header = cloud, rows, header
        self.codec, self.ops, self.thrifty = codec, ops, thrifty
        self.mosaic = Mosaic([self._coarse(part) for part in rows], header.scale)

    def encode(self, index: int) -> list[Shaped]:
        header, coarse = self.header, self.mosaic.tiles[index]
        source = Source.of(self.cloud.take(self.rows[index]), header.grid)
        if header.lossless and len(source.cloud) > MAX_TILE_POINTS:  # all in one voxel
            return verbatim_tiles(source.cloud, header)
        choice, refinement, placed = self._place(index, source)
        rgb = self._colours(source, coarse, placed)
        tile = Tile(
            points=len(source.cloud) if header.lossless else len(placed.voxels),
            cells=len(coarse.cells),
            origin=tuple(coarse.origin.tolist()),
            choice=choice,
            geometry=self.codec.encode_geometry(coarse.cells),
            refinement=refinement,
        )
        if header.lossless:
            counts = source.merged.counts
            xyz = np.repeat(placed.xyz(header.grid, header.position_type), counts, axis=0)
            repeated = None if rgb is None else np.repeat(rgb, counts, axis=0)
            predicted = exact_rows.prediction(header, len(xyz), xyz, repeated)
            tile = replace(tile, repeats=columns.pack((counts - 1).astype(np.uint32)))
            tile = replace(tile, columns=exact_rows.differences(source.cloud, predicted))
        else:
            tile = replace(tile, columns=self._properties(index, source, placed))
        return [Shaped(tile, placed.voxels, rgb)]

    def _coarse(self, rows: np.ndarray) -> CoarseTile:
        voxels = self.header.grid.voxels(self.cloud.xyz.take(rows, axis=0))
        cells = scaling.cells_of(voxels, self.header.scale)
        origin = morton.low_corner(cells)
        return CoarseTile(origin, morton.voxel_set(cells - origin))

    def _place(self, index: int, source: Source) -> tuple[Choice | None, bytes, Placed]:
        where = self.mosaic, index, self.header.grid
        if self.ops is not None and self.header.doubt is not None:
            return None, *refined(self.ops, *where, source, self.header.doubt)
        found = None if self.ops is None else enhanced(self.ops, *where, source, self.thrifty)
        choice, placed = found or (None, geometry.plain(*where))
        return choice, b"", placed

    def _colours(self, source: Source, coarse: CoarseTile, placed: Placed) -> np.ndarray | None:
        """The colours that the decoded points should have."""
        if source.cloud.rgb is None:
            return None
        rgb = to_8bit(source.cloud.rgb, self.header.colour_peak)
        if self.header.lossless:
            return rgb.take(source.merged.starts, axis=0)
        if len(placed.voxels) == len(coarse.cells):
            cells = scaling.cells_of(source.voxels, self.header.scale)
            return merge(cells - coarse.origin).mean_colours(rgb)
        targets = poge.nearest_voxels(placed.positions)
        return da_knn(source.distinct_voxels, source.merged.mean_colours(rgb), targets)

    def _properties(self, index: int, source: Source, placed: Placed) -> dict[int, bytes]:
        """Each decoded point takes the values of its nearest input point, in any tile."""
        if not self.cloud.properties:
            return {}
        header, rows, near = self.header, [self.rows[index]], source.cloud
        low, high = self.mosaic.box(index, 3)  # a point's own cell has an input point nearer
        for other in self.mosaic.touching(index, 3):
            voxels = header.grid.voxels(self.cloud.xyz[self.rows[other]])
            cells = scaling.cells_of(voxels, header.scale)
            rows.append(self.rows[other][((cells >= low) & (cells <= high)).all(axis=1)])
        if len(rows) > 1:
            near = Source.of(self.cloud.take(np.concatenate(rows)), header.grid).cloud
        # Of points at one position, one is enough.
        _, firsts = np.unique(row_hashes(near.xyz.T), return_index=True)
        firsts.sort()
        tree = KDTree(near.xyz[firsts].astype(np.float64))
        _, found = tree.query(placed.xyz(header.grid, header.position_type).astype(np.float64))
        nearest = firsts[np.minimum(found, len(firsts) - 1)]
        first = len(header.column_names) - len(header.properties)
        packed = (columns.pack(values[nearest]) for values in near.properties.values())
        return {place: data for place, data in enumerate(packed, first) if data}


def verbatim_tiles(cloud: PointCloud, header: Header) -> list[Shaped]:
    """Tiles that keep points exactly, without the codec."""
    order, shaped = np.argsort(row_hashes(exact_rows.columns_of(cloud))), []
    for start in range(0, len(order), TILE_POINTS):
        part = cloud.take(order[start : start + TILE_POINTS])
        stored = exact_rows.differences(part, exact_rows.prediction(header, len(part)))
        shaped.append(Shaped(Tile(len(part), columns=stored), np.arange(0)))
    return shaped
