"""Encoding one tile."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.cloud import PointCloud, to_8bit
from pcenhance.codecs.base import Codec
from pcenhance.enhance import poae, poge, poge_network
from pcenhance.enhance.recolor import da_knn
from pcenhance.grid import morton, scaling
from pcenhance.grid.merging import merge
from pcenhance.grid.rows import row_hashes
from pcenhance.grid.tiles import TILE_POINTS, CoarseTile, Mosaic
from pcenhance.pipeline import exact_rows, geometry
from pcenhance.pipeline.geometry import Placed
from pcenhance.pipeline.placing import enhanced
from pcenhance.pipeline.progress import Progress
from pcenhance.pipeline.source import Source
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream import columns
from pcenhance.stream.contents import MAX_TILE_POINTS, Header, Tile


class TileEncoder:
    def __init__(
        self,
        cloud: PointCloud,
        rows: Sequence[np.ndarray],
        header: Header,
        codec: Codec,
        toolkit: Toolkit,
        enhance: str,
    ) -> None:
        self.cloud, self.rows, self.header = cloud, rows, header
        self.codec, self.toolkit, self.enhance = codec, toolkit, enhance
        self.mosaic = Mosaic([self._coarse(part) for part in rows], header.scale)
        self.content_check = 0

    def encode(self, index: int, progress: Progress) -> list[Tile]:
        header, coarse = self.header, self.mosaic.tiles[index]
        source = Source.of(self.cloud.take(self.rows[index]), header.grid)
        if header.lossless and len(source.cloud) > MAX_TILE_POINTS:  # all in one voxel
            return verbatim_tiles(source.cloud, header)
        tile = Tile(
            points=len(source.cloud),
            cells=len(coarse.cells),
            origin=tuple(coarse.origin.tolist()),
            geometry=self.codec.encode_geometry(coarse.cells),
        )
        progress(0.2)
        found = None
        if self.enhance != "none" and poge_network.MIN_SCALE <= header.scale < 1:
            found = enhanced(self.toolkit.network("poge"), self.mosaic, index, header.grid, source)
        choice, placed = found or (None, geometry.plain(self.mosaic, index, header.grid))
        progress(0.6)
        rgb, tile = self._colour(source, coarse, placed, replace(tile, choice=choice))
        self.content_check = placed.check(rgb, self.content_check)
        if header.lossless:
            counts = source.merged.counts
            xyz = np.repeat(placed.xyz(header.grid, header.position_type), counts, axis=0)
            rgb = None if rgb is None else np.repeat(rgb, counts, axis=0)
            predicted = exact_rows.prediction(header, len(xyz), xyz, rgb)
            tile = replace(tile, repeats=columns.pack((counts - 1).astype(np.uint32)))
            tile = replace(tile, columns=exact_rows.differences(source.cloud, predicted))
        else:
            tile = replace(tile, points=len(placed.voxels), columns=self._properties(index, placed))
        progress(1)
        return [tile]

    def _coarse(self, rows: np.ndarray) -> CoarseTile:
        voxels = self.header.grid.voxels(self.cloud.xyz.take(rows, axis=0))
        cells = scaling.cells_of(voxels, self.header.scale)
        origin = morton.low_corner(cells)
        return CoarseTile(origin, morton.voxel_set(cells - origin))

    def _colour(
        self, source: Source, coarse: CoarseTile, placed: Placed, tile: Tile
    ) -> tuple[np.ndarray | None, Tile]:
        """The colours that the codec will decode, and the tile with them."""
        if source.cloud.rgb is None:
            return None, tile
        qp, rgb = self.header.qp, to_8bit(source.cloud.rgb, self.header.colour_peak)
        if self.header.lossless:
            truth = rgb.take(source.merged.starts, axis=0)
        elif len(placed.voxels) == tile.cells:
            cells = scaling.cells_of(source.voxels, self.header.scale)
            truth = merge(cells - coarse.origin).mean_colours(rgb)
        else:
            targets = poge.nearest_voxels(placed.positions)
            truth = da_knn(source.distinct_voxels, source.merged.mean_colours(rgb), targets)
        data, decoded = self.codec.encode_colour(placed.voxels, truth, qp)
        strengths = poae.OFF
        if self.enhance == "all" and qp is not None:
            ops = self.toolkit.network("poae")
            strengths = poae.choose_strengths(
                ops, placed.voxels, decoded, qp, self.codec.name, truth
            )
        return decoded, replace(tile, colour=data, strengths=strengths)

    def _properties(self, index: int, placed: Placed) -> dict[int, bytes]:
        """Each decoded point takes the values of its nearest input point, in any tile."""
        if not self.cloud.properties:
            return {}
        header, rows = self.header, [self.rows[index]]
        low, high = self.mosaic.box(index, 3)  # a point's own cell has an input point nearer
        for other in self.mosaic.touching(index, 3):
            voxels = header.grid.voxels(self.cloud.xyz[self.rows[other]])
            cells = scaling.cells_of(voxels, header.scale)
            rows.append(self.rows[other][((cells >= low) & (cells <= high)).all(axis=1)])
        near = Source.of(self.cloud.take(np.concatenate(rows)), header.grid)
        # Of points at one position, one is enough.
        _, firsts = np.unique(row_hashes(near.cloud.xyz.T), return_index=True)
        firsts.sort()
        tree = KDTree(near.cloud.xyz[firsts].astype(np.float64))
        _, found = tree.query(placed.xyz(header.grid, header.position_type).astype(np.float64))
        nearest = firsts[np.minimum(found, len(firsts) - 1)]
        first = len(header.column_names) - len(header.properties)
        packed = (columns.pack(values[nearest]) for values in near.cloud.properties.values())
        return {place: data for place, data in enumerate(packed, first) if data}


def verbatim_tiles(cloud: PointCloud, header: Header) -> list[Tile]:
    """Tiles that keep points exactly, without the codec."""
    order = np.argsort(row_hashes(exact_rows.columns_of(cloud)))
    parts = (cloud.take(order[at : at + TILE_POINTS]) for at in range(0, len(order), TILE_POINTS))
    return [
        Tile(
            len(part),
            columns=exact_rows.differences(part, exact_rows.prediction(header, len(part))),
        )
        for part in parts
    ]
