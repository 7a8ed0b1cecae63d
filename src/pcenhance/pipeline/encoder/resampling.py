"""Lossy coding on voxels, a region at a time. The encoder measures its result, and adapts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import BinaryIO

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.enhance import poge_network, refinement
from pcenhance.enhance.poge import nearest_voxels
from pcenhance.grid import scaling, tiles
from pcenhance.grid.choosing import choose_grid
from pcenhance.grid.nearest import squared_distances
from pcenhance.grid.rows import distinct_rows
from pcenhance.grid.tiles import CoarseTile
from pcenhance.grid.voxelising import INTEGERS, Grid
from pcenhance.parallel import side_by_side
from pcenhance.pipeline import closeness
from pcenhance.pipeline.closeness import Distances
from pcenhance.pipeline.describing import Description
from pcenhance.pipeline.encoder import carrying, enhancing, exact
from pcenhance.pipeline.encoder.layers import Layer, layered, worst_error
from pcenhance.pipeline.encoder.output import write_stream
from pcenhance.pipeline.encoder.rounding import Rounding
from pcenhance.pipeline.encoder.task import Task
from pcenhance.pipeline.encoder.tiling import Shaped, cell_tools
from pcenhance.pipeline.encoder.voxelised import Voxelised, morton_order
from pcenhance.pipeline.regions import Region
from pcenhance.pipeline.settings import DEFAULT_QUALITY, DEFAULT_SCALE
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream.contents import Box, Chunk, Extent, Fidelity, Header, Promise
from pcenhance.stream.tool import Tool
from pcenhance.threads import limited_openmp
from pcenhance.tools.halo import Mirror
from pcenhance.tools.placement import Placed, Window, leave_grid
from pcenhance.tools.voxels import Middles

_POINTS_FOR_EACH_MISS = 2 * closeness.POINTS_FOR_EACH_MISS  # a region cannot see past its edges
_POINTS_FOR_EACH_PATCH = 200  # if more must be kept exactly, enhancement has not paid
_LOOSE_TOLERANCE, _LOOSE_POINTS_FOR_EACH_MISS = 2, 200
"""Below the default quality, only a part that is much denser than the rest gets its own grid."""
_THIN_VOXELS, _THICK_VOXELS = 8, 64
_DEEPEST = 1 << 24  # float32 holds every voxel below this


@dataclass(frozen=True, eq=False)
class Shapes:
    """A region that waits for its colour to be coded."""

    tiles: Sequence[Shaped]
    exact: Sequence[Chunk]
    distances: Distances


@dataclass(frozen=True, eq=False)
class Resampler:
    task: Task
    scale: Fraction
    enhance: str
    rounding: Rounding = field(default_factory=Rounding)
    """Of properties."""
    quality: int | None = None
    """If the scale stands for a quality, and so is not to be taken literally."""
    finer: float = 1
    """How many times finer than usual the voxels are, where the cloud has no grid of its own."""
    previews: bool = False
    """Whether the cloud has many regions. Their tiles get previews, and briefer trials."""
    thrifty: bool = False
    """See `enhancing.enhanced`."""
    refines: bool = False
    """Whether, on a dense cloud, refinement stands in for the scales between 1/2 and 1, and
    the holes that PoGE leaves are closed."""
    skips_poge: bool = False

    @property
    def near(self) -> bool:
        """Whether it keeps the rule of `closeness`."""
        return (self.quality or 0) >= DEFAULT_QUALITY and self.task.settings.voxel_size is None

    @cached_property
    def header(self) -> Header:
        return self.task.header(Promise(Fidelity.RESAMPLED))

    def grid(self, cloud: PointCloud) -> Grid:
        if (size := self.task.settings.voxel_size) is not None:
            return Grid.spaced(size)
        grid = choose_grid(replace(cloud, lattice=self.header.lattice), self.task.survey.axes)
        if self.finer == 1 or grid.whole:
            return grid
        return Grid.spaced(np.array([float(f"{s / self.finer:.3g}") for s in grid.lattice.scale]))

    def shape(self, region: Region, toolkit: Toolkit) -> Shapes:
        """Code all but the colour."""
        with limited_openmp(toolkit.threads):
            return self._shape(region, toolkit)

    def _shape(self, region: Region, toolkit: Toolkit) -> Shapes:
        cloud, survey = region.cloud, self.task.survey
        grid = self.grid(cloud)
        extents = survey.axes.extents / np.abs(grid.lattice.scale)
        if self.near and self.scale < 1 and ((extents > 0) & (extents < _THIN_VOXELS)).any():
            return replace(self, scale=Fraction(1)).shape(region, toolkit)
        layers, kept, tolerances = self._layers(cloud, grid)
        shaped, errors = [], np.zeros(len(cloud))
        for layer in layers:
            part = cloud if len(layer.rows) == len(cloud) else cloud.take(layer.rows)
            split = tiles.split(part.xyz, layer.grid, self.scale, tiles.TILE_POINTS)
            kept = np.append(kept, layer.rows[split.strays])
            for rows in split.tiles:
                own = part if len(rows) == len(part) else part.take(rows)
                source = Voxelised.of(own, layer.grid, self._box(own.xyz, layer.grid))
                tile, errors[layer.rows[rows[source.rows]]] = self._tile(source, region, toolkit)
                shaped.append(tile)
        # Without enhancement the layers have seen to it, and a patch could repeat an id.
        if tolerances is not None and not survey.identifying:
            missed = np.flatnonzero(errors > tolerances)
            if len(missed) > len(cloud) // _POINTS_FOR_EACH_PATCH and self.enhance != "none":
                return replace(self, enhance="none").shape(region, toolkit)
            if len(missed) > len(cloud) // _POINTS_FOR_EACH_MISS:
                kept, errors[missed] = np.append(kept, missed), 0
        return Shapes(shaped, self._exact(cloud.take(kept), toolkit), Distances.of(errors))

    def finish(self, shapes: Shapes, qp: float, toolkit: Toolkit) -> tuple[list[Chunk], Distances]:
        codec, enhance = self.task.codec, self.enhance == "all"
        chunks = [tile.finish(codec, qp, enhance, toolkit) for tile in shapes.tiles]
        return [*chunks, *shapes.exact], shapes.distances

    def write(
        self, file: BinaryIO, finished: Iterable[tuple[list[Chunk], Distances]]
    ) -> tuple[Description, Distances]:
        total = Distances()

        def chunks() -> Iterator[Chunk]:
            nonlocal total
            for some, distances in finished:
                total += distances
                yield from some

        def header() -> Header:
            digest = self.task.survey.digest >> 32
            promise = Promise(Fidelity.RESAMPLED, total.worst, near=self.near, digest=digest)
            return replace(self.header, promise=promise)

        return write_stream(file, header, chunks(), indexed=self.previews), total

    def _layers(
        self, cloud: PointCloud, grid: Grid
    ) -> tuple[list[Layer], np.ndarray, np.ndarray | None]:
        """The layers, the rows to keep exactly, and any tolerances that must be kept."""
        survey, rows, kept = self.task.survey, np.arange(len(cloud)), np.arange(0)
        if cloud.rgb is not None and (strays := survey.colours.strays(cloud.rgb)).any():
            rows, kept = rows[~strays], rows[strays]
        scale = self.scale if self.near else DEFAULT_SCALE
        most = worst_error(grid, min(scale, DEFAULT_SCALE))
        if self.header.lattice is not None:
            most += worst_error(Grid(self.header.lattice), DEFAULT_SCALE)
        literal = self.quality is None or self.task.settings.voxel_size is not None
        if literal or not len(rows) or (survey.integral and most <= closeness.VOXELS):
            return [Layer(rows, grid)] if len(rows) else [], kept, None
        tolerances = closeness.tolerances(cloud.xyz, most, integral=survey.integral)
        wanted, misses = tolerances[rows], len(cloud) // _POINTS_FOR_EACH_MISS
        if not self.near:
            wanted = np.where(wanted > 0, wanted * _LOOSE_TOLERANCE, np.inf)
            misses = len(cloud) // _LOOSE_POINTS_FOR_EACH_MISS
        layers, unserved = layered(cloud.xyz[rows], wanted, grid, scale, self.header, misses)
        unserved = rows[unserved]
        if len(unserved):  # of points at one position, one is enough
            unserved = unserved[morton_order(cloud.take(unserved))]
            firsts = np.unique(distinct_rows(cloud.xyz[unserved])[1], return_index=True)[1]
            kept = np.append(kept, unserved[firsts])
        layers = [Layer(rows[layer.rows], layer.grid) for layer in layers]
        return layers, kept, tolerances if self.near else None

    def _box(self, xyz: np.ndarray, grid: Grid) -> Box:
        """Around a tile. A solid one with wide cells may fill them, within its bit depth.

        Clipping them would move the low corner that the colour transform's blocks start from.
        """
        box = Box.around(xyz)
        low, high = np.array([box.low, box.high])
        whole_type = xyz.dtype.kind != "f" or xyz.itemsize > 2
        coarse = poge_network.MIN_SCALE <= self.scale < DEFAULT_SCALE and self.enhance != "none"
        alone = grid == Grid() and not self.previews and self.header.lattice is None
        if not (coarse and alone and whole_type and 0 <= low.min() <= high.max() < _DEEPEST):
            return box
        cells = scaling.cells_of(np.array([low, high], np.int64), self.scale)
        first, end = scaling.first_voxels(cells + np.array([[0], [1]]), self.scale)
        hull = np.array([first, end - 1]).clip(0, (1 << int(high.max()).bit_length()) - 1)
        low, high = np.where(high - low >= _THICK_VOXELS, hull, [low, high]).tolist()
        return Box(tuple(low), tuple(high))

    def _exact(self, cloud: PointCloud, toolkit: Toolkit) -> list[Chunk]:
        if not len(cloud):
            return []
        cloud, _ = self.rounding.apply(cloud.take(morton_order(cloud)))
        return list(exact.rows_chunks(cloud, self.header, toolkit))

    def _tile(
        self, source: Voxelised, region: Region, toolkit: Toolkit
    ) -> tuple[Shaped, np.ndarray]:
        """Also the distance from each of its input points to a decoded one."""
        survey, scale, grid, doubt = self.task.survey, self.scale, source.grid, None
        # Enhancement makes points of its own, which would have to share a time or an id.
        enhanced = self.enhance != "none" and not survey.identifying
        enhanced = enhanced and poge_network.MIN_SCALE <= scale < 1
        refines = enhanced and self.refines and scale > refinement.SCALE
        if refines and refinement.suits(source.merged.voxels):
            scale, doubt = refinement.SCALE, refinement.doubt_for(scale)
        tile = CoarseTile.of(scaling.cells_of(source.distinct_voxels, scale))

        def place() -> tuple[list[Tool], Placed]:
            if enhanced and (doubt is not None or not self.skips_poge):
                found: tuple[Tool, Placed] | None
                mirror = _mirror(source, region, scale)
                window = Window.of(tile, mirror.cells(tile), scale, grid)
                if doubt is not None:
                    found = enhancing.refined(window, source, doubt, toolkit)
                else:
                    found = enhancing.enhanced(
                        window,
                        source,
                        toolkit,
                        thrifty=self.thrifty,
                        closes=self.refines,
                        brief=self.previews,
                    )
                if found:
                    return [mirror, found[0]] if mirror.faces else [found[0]], found[1]
            return [Middles()], Placed.in_middles(tile, scale, grid)

        def fill() -> tuple[Shaped, np.ndarray]:
            with limited_openmp(toolkit.threads):
                return self._filled(source, tile, scale, *place(), toolkit)

        cells = partial(cell_tools, tile, scale, grid, self.task.codec, toolkit)
        geometry, filled = side_by_side(cells, fill, toolkit.threads)
        shaped, errors = filled
        return replace(shaped, geometry=[*geometry, *shaped.geometry]), errors

    def _filled(
        self,
        source: Voxelised,
        tile: CoarseTile,
        scale: Fraction,
        placers: list[Tool],
        placed: Placed,
        toolkit: Toolkit,
    ) -> tuple[Shaped, np.ndarray]:
        """All of `_tile` that follows from its points, and so needs no coded cells."""
        survey, grid = self.task.survey, source.grid
        rgb = rgb8 = preview = None
        if source.cloud.rgb is not None:
            rgb8 = survey.colours.to_8bit(source.cloud.rgb)
            rgb = carrying.colours(source, rgb8, tile, scale, placed, toolkit.threads)
        if self.previews:
            coarse = None if rgb8 is None else carrying.cell_colours(source, rgb8, tile, scale)
            preview = tile.cells, coarse
        others, checked = list[Tool](), list[np.ndarray]()
        if source.cloud.properties:
            if survey.identifying:
                rows = carrying.own_rows(source, tile, scale, placed)
            elif survey.varying:
                rows = carrying.nearest_rows(source, placed)
            else:
                rows = np.zeros(len(placed.voxels), np.int64)
            others, checked = carrying.property_tools(
                source, rows, placed, self.scale, self.header, self.rounding, toolkit
            )
        extent = Extent(len(placed.voxels), source.box)
        shaped = Shaped(
            extent, placers, placed.voxels, rgb, survey.colours, others, checked, preview
        )
        if grid.whole and grid.lattice == INTEGERS and self.header.lattice is None:
            squares = squared_distances(
                source.voxels, nearest_voxels(placed.positions), toolkit.threads
            )
            return shaped, np.sqrt(squares)
        decoded = leave_grid(placed.positions, grid, self.header, source.box)
        return shaped, closeness.distances(source.cloud.xyz, decoded)


def _mirror(source: Voxelised, region: Region, scale: Fraction) -> Mirror:
    """In the faces at which a tile comes up to a cut."""
    reach = 2 * np.abs(source.grid.lattice.scale) / float(scale)
    at_cut = np.abs(np.array([source.box.low, source.box.high]) - region.cuts) <= reach
    at_cut &= np.array(source.grid.lattice.scale) > 0
    return Mirror(int(at_cut.T.ravel() @ (1 << np.arange(6))))
