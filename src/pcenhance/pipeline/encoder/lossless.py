"""Lossless streams: runs of rows in the source's order, or else whatever a trial finds smallest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.enhance.poge import SUBSTEPS
from pcenhance.grid import tiles
from pcenhance.grid.choosing import has_decimals
from pcenhance.grid.rows import as_bits
from pcenhance.grid.tiles import CoarseTile
from pcenhance.grid.voxelising import Grid
from pcenhance.pipeline.closeness import Distances
from pcenhance.pipeline.describing import Description
from pcenhance.pipeline.encoder import exact
from pcenhance.pipeline.encoder.output import write_stream
from pcenhance.pipeline.encoder.previews import with_sketch
from pcenhance.pipeline.encoder.rounding import Rounding
from pcenhance.pipeline.encoder.task import Task
from pcenhance.pipeline.encoder.tiling import Shaped, cell_tools
from pcenhance.pipeline.encoder.voxelised import Voxelised, morton_order, patch_of
from pcenhance.pipeline.regions import Region
from pcenhance.pipeline.sharing import in_order
from pcenhance.pipeline.source import runs
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.roles import Role, role_of
from pcenhance.stream import records
from pcenhance.stream.contents import COLOUR, Chunk, Extent, Fidelity, Header, Promise, values_of
from pcenhance.tools.colour import USUAL_RANGES
from pcenhance.tools.rows import voxel_fields
from pcenhance.tools.voxels import Middles

TRIAL_POINTS = 12_000
_OCTREE_MUST_GAIN = 0.98  # since it is slower


def write_lossless(file: BinaryIO, task: Task) -> Description:
    return write_in_order(file, task)[0] if task.keeps_order else _write_unordered(file, task)


def write_in_order(
    file: BinaryIO, task: Task, rounding: Rounding | None = None
) -> tuple[Description, Distances]:
    """Exactly, or as rounded. The distances are those that points have moved."""
    promise = Promise(Fidelity.EXACT) if rounding is None else rounding.promise(task.source.first)
    header, (cut, large) = task.header(promise), exact.in_runs(task.source)
    head, total = list(islice(cut, 2)), Distances()
    many = len(head) > 1

    def code(run: PointCloud, toolkit: Toolkit) -> tuple[Chunk, Distances]:
        rounded, lattices = (run, {}) if rounding is None else rounding.apply(run)
        chunk = exact.rows_chunk(rounded, header, toolkit, lattices)
        moves = Distances() if rounding is None else rounding.moves(run.xyz, rounded.xyz)
        return with_sketch(chunk, rounded, toolkit) if large else chunk, moves

    def chunks() -> Iterator[Chunk]:
        nonlocal total
        for chunk, moves in in_order(code, chain(head, cut), task.toolkit, many=many):
            total += moves
            yield chunk

    final = partial(task.header, promise)
    return write_stream(file, final, task.watched(chunks()), indexed=many), total


def trial(task: Task, cloud: PointCloud) -> tuple[float, PointCloud]:
    """The bytes that a little of `cloud` takes losslessly, and that sample."""
    if not task.keeps_order:
        patch = patch_of(cloud, TRIAL_POINTS)
        return min(_Ways(task, previews=False).sizes(patch).values()), patch
    parts = [run for run in runs([cloud], exact.run_length(cloud, TRIAL_POINTS)) if len(run)]
    sample, header = parts[len(parts) // 2], task.header(Promise(Fidelity.EXACT))
    return size_of([exact.rows_chunk(sample, header, task.toolkit)]), sample


def size_of(chunks: list[Chunk]) -> int:
    return sum(len(records.pack_chunk(chunk)) for chunk in chunks)


def _write_unordered(file: BinaryIO, task: Task) -> Description:
    regions = task.regions(Fraction(1))
    ways = _Ways(task, regions.many)
    sizes = ways.sizes(patch_of(task.some_region(), TRIAL_POINTS))
    best = min(sizes, key=sizes.__getitem__)

    def code(region: Region, toolkit: Toolkit) -> list[Chunk]:
        return best(ways, region.cloud, toolkit)

    coded = chain.from_iterable(in_order(code, regions, task.toolkit, many=regions.many))
    chunks = task.watched(chain(coded, _gap_chunks(task, ways.header)))
    return write_stream(file, lambda: ways.header, chunks, indexed=regions.many)


def _gap_chunks(task: Task, header: Header) -> Iterator[Chunk]:
    if task.source.gaps:
        found = (part for part in task.source if part.gaps is not None)
        for run in runs(map(_only_gaps, found), exact.run_length(task.source.first)):
            yield exact.rows_chunk(run, header, task.toolkit)


def _only_gaps(part: PointCloud) -> PointCloud:
    assert part.gaps is not None
    gaps = replace(part.gaps, rows=np.arange(len(part.gaps.rows)))
    return replace(part.take(np.arange(0)), gaps=gaps)


Way = Callable[["_Ways", PointCloud, Toolkit], list[Chunk]]


@dataclass(frozen=True)
class _Ways:
    """To code some points whose order is free."""

    task: Task
    previews: bool

    @property
    def header(self) -> Header:
        return self.task.header(Promise(Fidelity.UNORDERED))

    def sizes(self, patch: PointCloud) -> dict[Way, float]:
        """The bytes of each way that can apply."""
        trial, ways = replace(self, previews=False), list[Way]([_Ways.along_curve])
        if not self.task.is_plain_voxels:  # whose bytes must not depend on its order
            ways.append(_Ways.as_given)
        if any(role_of(name) is Role.TIME for name in patch.properties):
            ways.append(_Ways.by_time)
        sizes = {way: float(size_of(way(trial, patch, self.task.toolkit))) for way in ways}
        if self.task.survey.integral or self.task.survey.lattice:
            size = size_of(trial.as_octree(patch, self.task.toolkit))
            sizes[_Ways.as_octree] = size / _OCTREE_MUST_GAIN
        return sizes

    def as_given(self, cloud: PointCloud, toolkit: Toolkit) -> list[Chunk]:
        def code(run: PointCloud, toolkit: Toolkit) -> Chunk:
            chunk = exact.rows_chunk(run, self.header, toolkit)
            return with_sketch(chunk, run, toolkit) if self.previews else chunk

        cut = list(runs([cloud], exact.run_length(cloud)))
        return list(in_order(code, cut, toolkit, many=len(cut) > 1))

    def along_curve(self, cloud: PointCloud, toolkit: Toolkit) -> list[Chunk]:
        return self.as_given(cloud.take(morton_order(cloud)), toolkit) if len(cloud) else []

    def by_time(self, cloud: PointCloud, toolkit: Toolkit) -> list[Chunk]:
        time = next(name for name in cloud.properties if role_of(name) is Role.TIME)
        returns = cloud.properties.get("return_number", np.zeros(len(cloud)))
        return self.as_given(cloud.take(np.lexsort((returns, cloud.properties[time]))), toolkit)

    def as_octree(self, cloud: PointCloud, toolkit: Toolkit) -> list[Chunk]:
        """Points that share a voxel with another, or are off the grid, go in rows."""
        lattice = self.header.lattice
        grid = Grid() if lattice is None or has_decimals(cloud.xyz, 0) else Grid(lattice)
        chunks, rest = [], np.ones(len(cloud), bool)
        for rows in tiles.split(cloud.xyz, grid, Fraction(1), tiles.TILE_POINTS).tiles:
            source = Voxelised.of(cloud if len(rows) == len(cloud) else cloud.take(rows), grid)
            back = source.grid.positions(source.distinct_voxels, cloud.xyz.dtype)
            firsts = source.merged.starts
            firsts = firsts[(as_bits(back) == as_bits(source.cloud.xyz[firsts])).all(axis=1)]
            if len(firsts):
                rest[rows[source.rows[firsts]]] = False
                whole = len(firsts) == len(rows)
                source = source if whole else Voxelised.of(source.cloud.take(firsts), grid)
                chunks.append(self._tile(source, toolkit))
        return chunks + self.along_curve(cloud.take(rest), toolkit)

    def _tile(self, source: Voxelised, toolkit: Toolkit) -> Chunk:
        tile = CoarseTile(np.array(source.grid.low), source.merged.voxels)
        geometry = [
            *cell_tools(tile, Fraction(1), source.grid, self.task.codec, toolkit),
            Middles(),
        ]
        values = dict(list(enumerate(values_of(source.cloud)))[1:])
        rgb8, colours = None, USUAL_RANGES[0]
        if (rgb := source.cloud.rgb) is not None:
            for colours in USUAL_RANGES:
                levels = colours.to_8bit(rgb)
                if np.array_equal(as_bits(colours.from_8bit(levels, rgb.dtype)), as_bits(rgb)):
                    rgb8 = levels
                    del values[COLOUR]
                    break
        others = []
        if values:
            given = voxel_fields(source.voxels * SUBSTEPS)
            others.append(exact.rows_tool(self.header, values, toolkit, given=given))
        extent, checked = Extent(len(source.cloud), source.box), list(values.values())
        quick = self.previews and (rgb8 is not None or rgb is None)
        preview = (tile.cells, rgb8) if quick else None
        shaped = Shaped(extent, geometry, tile.cells, rgb8, colours, others, checked, preview)
        chunk = shaped.finish(self.task.codec, None, False, toolkit)
        return with_sketch(chunk, source.cloud, toolkit) if self.previews and not quick else chunk
