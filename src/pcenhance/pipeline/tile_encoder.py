"""Encoding one tile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.cloud import PointCloud, to_8bit
from pcenhance.codecs.base import Codec
from pcenhance.enhance import poae, poge, poge_choice, poge_network
from pcenhance.enhance.recolor import da_knn
from pcenhance.enhance.sampling import sample_rows
from pcenhance.grid import morton, scaling
from pcenhance.grid.merging import Merged, merge
from pcenhance.grid.rows import row_hashes
from pcenhance.grid.tiles import TILE_POINTS, CoarseTile, Mosaic
from pcenhance.pipeline import exact_rows, geometry
from pcenhance.pipeline.geometry import Frame, Placed
from pcenhance.pipeline.progress import Progress
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream import columns
from pcenhance.stream.contents import MAX_TILE_POINTS, Choice, Header, Tile

_TRIAL_VOXELS = 80_000
_TRIAL_BLOCK_BITS = 4


@dataclass(frozen=True, eq=False)
class _Source:
    """A tile's part of the input, in canonical order."""

    cloud: PointCloud
    voxels: np.ndarray  # (N, 3) on the whole grid
    corner: np.ndarray
    merged: Merged  # its keys are from `corner`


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
        source = self._source(self.rows[index])
        if header.lossless and len(source.cloud) > MAX_TILE_POINTS:  # all in one voxel
            return verbatim_tiles(source.cloud, header)
        tile = Tile(
            points=len(source.cloud),
            cells=len(coarse.cells),
            origin=tuple(coarse.origin.tolist()),
            geometry=self.codec.encode_geometry(coarse.cells),
        )
        progress(0.2)
        choice, placed = self._place(index, source)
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

    def _source(self, rows: np.ndarray) -> _Source:
        cloud = self.cloud.take(rows)
        voxels = self.header.grid.voxels(cloud.xyz)
        corner = morton.low_corner(voxels)
        merged = merge(voxels - corner)
        order = exact_rows.canonical_order(cloud, merged)
        merged = replace(merged, order=np.arange(len(order)))
        return _Source(cloud.take(order), voxels.take(order, axis=0), corner, merged)

    def _place(self, index: int, source: _Source) -> tuple[Choice | None, Placed]:
        """The tile's decoded points, through PoGE if that is allowed and helps."""
        grid, scale = self.header.grid, self.header.scale
        count = len(source.merged.voxels)
        if self.enhance != "none" and poge_network.MIN_SCALE <= scale < 1:
            frame = Frame.of(self.mosaic, index, grid)
            density = poge_network.density_code(count, len(frame.cells.own), scale)
            views = poge_choice.affordable_views(scale)
            candidates = poge.predict(self.toolkit.network("poge"), frame.cells, density, views)
            if found := poge_choice.choose(self._trial(source, frame, candidates), density, views):
                choice, share = found
                ranking = candidates.ranked(choice.evenness, choice.block)
                wanted = min(count * share // poge_choice.ALL, MAX_TILE_POINTS)
                return choice, frame.place(ranking.top(ranking.feasible(wanted)))
        return None, geometry.plain(self.mosaic, index, grid)

    def _trial(
        self, source: _Source, frame: Frame, candidates: poge.Candidates
    ) -> poge_choice.Trial:
        grid, firsts = self.header.grid, source.merged.starts
        own = frame.cells.keys[frame.cells.own]
        rows = sample_rows(own, len(own) * _TRIAL_VOXELS // len(firsts), _TRIAL_BLOCK_BITS)
        cells = scaling.cells_of(source.voxels.take(firsts, axis=0), self.header.scale)
        blocks = morton.to_keys(cells - frame.first_cell) >> 3 * _TRIAL_BLOCK_BITS
        xyz = source.cloud.xyz[
            firsts[np.isin(blocks, np.unique(own[rows] >> 3 * _TRIAL_BLOCK_BITS))]
        ]
        exact = (xyz - np.array(grid.lattice.offset)) / grid.lattice.scale - frame.first_voxel
        plain = geometry.middles(morton.to_xyz(own[rows]) + frame.first_cell, self.mosaic, grid)
        return poge_choice.Trial(
            candidates.take(rows),
            original=np.rint(exact * poge.SUBSTEPS),
            plain=plain - frame.first_voxel * poge.SUBSTEPS,
            whole=grid.whole,
        )

    def _colour(
        self, source: _Source, coarse: CoarseTile, placed: Placed, tile: Tile
    ) -> tuple[np.ndarray | None, Tile]:
        """The colours that the codec will decode, and the tile with them."""
        if source.cloud.rgb is None:
            return None, tile
        qp, rgb = self.header.qp, to_8bit(source.cloud.rgb, self.header.colour_peak)
        if self.header.lossless:
            truth = rgb.take(source.merged.starts, axis=0)
        elif tile.choice is None:
            cells = scaling.cells_of(source.voxels, self.header.scale)
            truth = merge(cells - coarse.origin).mean_colours(rgb)
        else:
            voxels = source.voxels.take(source.merged.starts, axis=0)
            targets = poge.nearest_voxels(placed.positions)
            truth = da_knn(voxels, source.merged.mean_colours(rgb), targets)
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
        near = self._source(np.concatenate(rows))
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
