"""Enhancing a stream written by TMC13 itself, which tells the networks nothing."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.codecs.tmc13 import locate, plain
from pcenhance.codecs.tmc13.parameters import COLOUR
from pcenhance.codecs.tmc13.survey import Survey, recognises, survey
from pcenhance.enhance import blind, poae, spreading
from pcenhance.enhance.poge_network import MIN_SCALE
from pcenhance.errors import Tmc13Error
from pcenhance.grid import morton, scaling, tiles
from pcenhance.grid.tiles import TILE_POINTS, CoarseTile, Mosaic, in_halo
from pcenhance.grid.voxelising import Grid
from pcenhance.limits import MAX_POINTS
from pcenhance.nn.exact import ExactOps
from pcenhance.pipeline.progress import Progress, part_of
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.tools.placement import Window

__all__ = ["decode", "recognises"]

_STRENGTHS, _STARVED_STRENGTHS = (6, 6), (4, 4)
_LOWEST_QP = 22
_FEWEST_COLOUR_BYTES = 32  # in a slice; fewer hold little but its mean, so PoAE knows less
_LONGEST_PERIOD = 1 << 16  # in cells; PoGE moves a tile by several, within a Morton key
_LINE = 4096  # coordinates on which to try TMC13's rounding
_MOST_MISPLACED = _LINE // 100


def decode(data: bytes, toolkit: Toolkit, progress: Progress) -> PointCloud:
    """The cloud's `notes` say which stages ran."""
    about = survey(data)
    try:
        program = locate.find(toolkit.tmc3)
    except Tmc13Error as error:
        raise Tmc13Error(f"this G-PCC stream needs tmc3 to decode. {error}") from error
    cloud = plain.decode(program, data, about)
    progress(0.2)
    if (cells := _cells(cloud, about)) is None:
        notes = ["not enhanced: its points are not distinct cells of one grid"]
    else:
        cloud, colour_notes = _with_poae(cloud, cells, about, toolkit)
        progress(0.5)
        cloud, note = _with_poge(cloud, cells, about, toolkit, part_of(progress, 1, 2))
        notes = [note, *colour_notes]
    progress(1)
    return replace(cloud, xyz=np.require(cloud.xyz, requirements=("C", "W")), notes=tuple(notes))


def _cells(cloud: PointCloud, about: Survey) -> np.ndarray | None:
    """The (N, 3) cell of each point, if each has one to itself."""
    if not about.exact_cells:
        return None
    cells = np.empty((len(cloud), 3), np.int64)
    for rows in _slices(about):
        scaled = cloud.xyz[rows] * float(about.scale / about.voxel_size)
        cells[rows] = np.rint(scaled.clip(-(2**31), 2**31))
        part = cells[rows] - morton.low_corner(cells[rows])
        if np.abs(scaled - cells[rows]).max() > 0.01 or part.max() >= morton.EXTENT:
            return None
        # Whoever kept duplicates wants every point.
        if len(morton.voxel_set(part)) < len(part):
            return None
    return cells


def _slices(about: Survey) -> Iterator[slice]:
    ends = np.cumsum(about.slices).tolist()
    return map(slice, [0, *ends], ends)


def _with_poae(
    cloud: PointCloud, cells: np.ndarray, about: Survey, toolkit: Toolkit
) -> tuple[PointCloud, list[str]]:
    """PoAE runs on each slice from its own corner, since that is where RAHT's blocks start."""
    colour = about.channels.get(COLOUR)
    if cloud.rgb is None or not colour:
        return cloud, []
    if colour.qp is None:
        return cloud, ["no PoAE: the colour is lossless"]
    if not colour.plain_raht:
        return cloud, ["no PoAE: it needs 8-bit RAHT at one QP (tmc3 --transformType=0)"]
    if colour.qp < _LOWEST_QP:
        return cloud, [f"no PoAE: the QP is under {_LOWEST_QP}"]
    starved = colour.size < _FEWEST_COLOUR_BYTES * len(about.slices)
    strengths = _STARVED_STRENGTHS if starved else _STRENGTHS
    ops, rgb = toolkit.network("poae"), cloud.rgb.copy()
    for rows in _slices(about):
        keys = morton.to_keys(cells[rows] - morton.low_corner(cells[rows]))
        for part in np.array_split(np.argsort(keys), -(-len(keys) // TILE_POINTS)):
            at = part + rows.start
            rgb[at] = poae.enhance(ops, keys[part], rgb[at], colour.qp, "tmc13", strengths)
    return replace(cloud, rgb=rgb), ["colour enhanced by PoAE"]


def _with_poge(
    cloud: PointCloud, cells: np.ndarray, about: Survey, toolkit: Toolkit, progress: Progress
) -> tuple[PointCloud, str]:
    if about.scale >= 1:
        return cloud, "no PoGE: the positions were not scaled down"
    if not _can_refine(cells, about):
        return cloud, "no PoGE: the cloud is too large or too far from the origin"
    return _Refiner(cloud, cells, about).refined(toolkit, progress)


def _can_refine(cells: np.ndarray, about: Survey) -> bool:
    """Whether the source's voxels fell in the cells as PoGE expects.

    TMC13 scales in float32, which misplaces them far from the origin.
    """
    scale = about.scale
    # A cell gives up to about twice the voxels of a flat sheet through it.
    if 2 * len(cells) > MAX_POINTS * max(scale, MIN_SCALE) ** 2:
        return False
    if scale.numerator > _LONGEST_PERIOD:
        return False
    if scale < MIN_SCALE:  # PoGE's voxels are then coarser than the source's anyway
        return max(-cells.min(), cells.max()) < 1 << 20
    farthest = int(max(-cells.min(), cells.max()) / scale)
    line = np.arange(_LINE) + max(farthest - _LINE, 0)
    theirs = np.floor((line.astype(np.float32) * np.float32(scale)).astype(np.float64) + 0.5)
    return int(np.count_nonzero(theirs != scaling.cells_of(line, scale))) <= _MOST_MISPLACED


class _Refiner:
    """G-PCC rounds halves away from zero, so each tile lies in one octant and is mirrored."""

    def __init__(self, cloud: PointCloud, cells: np.ndarray, about: Survey) -> None:
        self.cloud, self.cells, self.about = cloud, cells, about
        self.scale = max(about.scale, MIN_SCALE)
        self.rows: list[np.ndarray] = []
        self.strays = []
        octants = (cells < 0) @ np.array([4, 2, 1], np.uint8)
        for octant in np.flatnonzero(np.bincount(octants)):
            rows = np.flatnonzero(octants == octant)
            split = tiles.split(cells[rows], Grid(), Fraction(1), int(TILE_POINTS * self.scale**2))
            self.rows += [rows[tile] for tile in split.tiles]
            self.strays.append(rows[split.strays])
        self.mosaic = Mosaic([CoarseTile.of(cells[rows]) for rows in self.rows])
        # Cell 0 reaches below zero, but a cloud with no cell there is taken to have no voxel there.
        last_of_zero = scaling.first_voxels(np.array(1), self.scale) - 1
        self.lowest = np.where(morton.low_corner(cells) < 0, -last_of_zero, 0)

    def refined(self, toolkit: Toolkit, progress: Progress) -> tuple[PointCloud, str]:
        parts = []
        for index in range(len(self.rows)):
            parts.append(self._tile(index, toolkit.network("poge")))
            progress((index + 1) / len(self.rows))
        if all(part is None for part in parts):
            return self.cloud, "no PoGE: the cells form no surface"
        kept = [rows for rows, part in zip(self.rows, parts, strict=True) if part is None]
        rest = self.cloud.take(np.concatenate(kept + self.strays))
        some = f" in {len(parts) - len(kept)} of {len(parts)} tiles" * bool(kept)
        whole = PointCloud.joined([part for part in parts if part is not None] + [rest])
        return whole, f"geometry enhanced by PoGE{some}"

    def _tile(self, index: int, ops: ExactOps) -> PointCloud | None:
        rows, own = self._near(index), self.cells[self.rows[index]]
        signs = np.where(own[0] < 0, -1, 1)
        near = self.cells[rows] * signs
        window = Window.of(CoarseTile.of(own * signs), near, self.scale, Grid())
        bounds = np.stack([self.lowest - window.first_voxel, window.cells.bounds[1]])
        cells = replace(window.cells, bounds=bounds)
        if not blind.is_surface(cells):
            return None
        voxels = blind.voxels(ops, cells)

        # The row of the cloud for each of the window's cells; two slices may share a cell.
        rows = rows[np.unique(morton.to_keys(near - window.first_cell), return_index=True)[1]]
        coarse, parents = self.cloud.take(rows), spreading.parents_of(cells, voxels)
        properties = {name: values[parents] for name, values in coarse.properties.items()}
        rgb = None if coarse.rgb is None else spreading.spread(cells, coarse.rgb, voxels, parents)
        # Under MIN_SCALE, a point is the middle of several voxels of the source.
        step, size = self.scale / self.about.scale, self.about.voxel_size
        xyz = (voxels + window.first_voxel) * float(step * size) + float((step - 1) / 2 * size)
        return PointCloud(xyz * signs + 0.0, rgb, properties)  # adding 0 turns -0 into 0

    def _near(self, index: int) -> np.ndarray:
        """The rows of a tile and of its halo."""
        tile = self.mosaic.tiles[index]
        others = [self.rows[other] for other in self.mosaic.touching(tile) if other != index]
        near = [rows[in_halo(tile, self.cells[rows])] for rows in others]
        return np.concatenate([self.rows[index], *near])
