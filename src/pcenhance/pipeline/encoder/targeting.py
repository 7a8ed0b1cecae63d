"""Resampling to a target size.

A sample of the cloud shows where on the quality ladder the target lies. The whole cloud's geometry
is then coded, usually once, and the QP makes up the difference. Only a real stream is accepted.
"""

import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.enhance import poge_network
from pcenhance.grid import tiles
from pcenhance.grid.voxelising import Grid
from pcenhance.limits import MAX_DENOMINATOR, MAX_QP, MIN_QP
from pcenhance.pipeline.closeness import Distances
from pcenhance.pipeline.describing import Description
from pcenhance.pipeline.encoder.resampling import Resampler, Shapes
from pcenhance.pipeline.encoder.rounding import Rounding
from pcenhance.pipeline.encoder.secant import Secant
from pcenhance.pipeline.encoder.task import Task
from pcenhance.pipeline.encoder.trading import out_of_reach
from pcenhance.pipeline.regions import Region
from pcenhance.pipeline.settings import (
    DEFAULT_QUALITY,
    DEFAULT_SCALE,
    LADDER,
    TARGET_SHARE,
    legal_qp,
)
from pcenhance.pipeline.sharing import in_order
from pcenhance.pipeline.spool import Spool
from pcenhance.tools.cells import Cells

# The ladder, carried on at both ends. A place between two of these mixes their settings.
_PATH = {
    -12: (Fraction(1, MAX_DENOMINATOR), MAX_QP),
    0: (poge_network.MIN_SCALE, MAX_QP),
    **LADDER,
    10: (Fraction(1), MIN_QP),
}
_FINEST = 24  # each place after the last halves the voxels of a cloud that has no grid of its own
_AIM = (1 + TARGET_SHARE) / 2
_PLACE_SLOPE, _QP_SLOPE = 0.6, 0.12  # of the logarithms of all bytes, and of colour bytes
_QP_SLACK = 7  # a QP further from the ladder's would starve colour or geometry
_TRIES = 12
_PATCHES, _STRIDE, _SMALLEST_PATCH = 64, 9, 1000
_FEW_CELLS = 6  # points for each cell
_POGE_BYTES = 14  # the most that PoGE's fields add for each tile
_SAMPLED_REGIONS = 6
_DEFAULT_BYTES = 0.05  # for each point of a solid, coloured cloud at the default quality


@dataclass(frozen=True)
class Attempt:
    data: bytes
    about: Description
    distances: Distances
    place: float


class _Draft:
    """The geometry at one place on the path, on which several QPs can be tried."""

    def __init__(self, resampler: Resampler, regions: Sequence[Region], place: float) -> None:
        finer = 2 ** max(place - max(_PATH), 0)
        self._resampler = resampler = replace(resampler, scale=_scale(place), finer=finer)
        self._place, self._toolkit, many = place, resampler.task.toolkit, resampler.previews
        shaped = in_order(resampler.shape, regions, self._toolkit, many=many)
        self.shapes: Iterable[Shapes] = [] if many else list(shaped)
        if many:
            self.shapes = spool = Spool[Shapes]()
            for shapes in shaped:
                spool.add(shapes)

    def finish(self, qp: float) -> Attempt:
        resampler, file = self._resampler, io.BytesIO()
        finished = in_order(
            lambda shapes, toolkit: resampler.finish(shapes, qp, toolkit),
            self.shapes,
            self._toolkit,
            many=resampler.previews,
        )
        about, distances = resampler.write(file, finished)
        return Attempt(file.getvalue(), about, distances, self._place)


@dataclass(frozen=True)
class _Size:
    qp: float
    colour: float
    rest: float

    @classmethod
    def of(cls, about: Description, qp: float, weight: float = 1) -> "_Size":
        """`weight` is the cloud's points for each point in the stream's input."""
        sections = about.section_bytes
        fixed, colour = sections["headers"] + sections["metadata"], sections["colour"]
        return cls(qp, colour * weight, fixed + (about.total_bytes - fixed - colour) * weight)

    def at(self, qp: float) -> float:
        """The expected total at another QP."""
        return self.rest + self.colour * math.exp(_QP_SLOPE * (self.qp - qp))

    def qp_for(self, total: float, near: float) -> float | None:
        """The QP at which the total is expected, unless that is too far from `near`."""
        if not self.colour or total <= self.rest:
            return None
        qp = self.qp + math.log(self.colour / (total - self.rest)) / _QP_SLOPE
        return legal_qp(qp) if abs(qp - near) <= _QP_SLACK and MIN_QP <= qp <= MAX_QP else None


def resample(task: Task, limit: int, rounding: Rounding) -> Attempt:
    """The largest stream found of at most `limit` bytes."""
    first, enhance = task.source.first, task.settings.enhance
    regions = task.regions(_scale(_rough_place(task, limit)))
    resampler = Resampler(
        task,
        DEFAULT_SCALE,
        enhance,
        rounding,
        previews=regions.many,
        thrifty=True,
        refines=not task.survey.varying,
    )
    # Without values for its points to carry, PoGE hardly changes the size: search without it.
    bare = first.rgb is None and not first.properties and enhance != "none"
    search = _Search(replace(resampler, skips_poge=bare), regions, limit)
    place, qp, slope = search.estimate()
    task.progress(0.2)
    best = search.run(place, qp, slope)
    task.progress(0.9)
    if bare and "refinement" not in best.about.tools:
        enhanced = _Draft(resampler, regions, best.place).finish(MAX_QP)
        return enhanced if len(enhanced.data) <= limit else best
    return best


class _Search:
    def __init__(self, resampler: Resampler, regions: Sequence[Region], limit: int) -> None:
        self._resampler, self._regions, self._limit = resampler, regions, limit
        self._aim, task = max(limit, 1) * _AIM, resampler.task
        chosen = np.linspace(0, len(regions), min(len(regions), _SAMPLED_REGIONS) + 2)[1:-1]
        clouds = [regions[int(index)].cloud for index in chosen]
        grid = resampler.grid(clouds[0])
        may_regrid = task.settings.voxel_size is None and not grid.whole
        self._ends = min(_PATH), _FINEST if may_regrid else max(_PATH)
        most = max(sum(map(len, clouds)) // _PATCHES, _SMALLEST_PATCH)
        self._sample = PointCloud.joined([_patches(cloud, grid, most) for cloud in clouds])
        self._weight = task.survey.points / len(self._sample)
        self._best: Attempt | None = None
        self._smallest = math.inf

    def estimate(self) -> tuple[float, float | None, float]:
        """From the sample: a place, any QP in place of its own, and the slope there."""
        secant, place = Secant(_PLACE_SLOPE, *self._ends), float(DEFAULT_QUALITY)
        sizes: dict[int, _Size] = {}
        while (step := round(place)) not in sizes:
            sizes[step] = self._expected(step)
            place = secant.after(step, sizes[step].at(_qp(step)) / self._aim)
        # The ladder's own scales code better and faster than those between them.
        other = sizes[step].qp_for(self._aim, _qp(step))
        return place if other is None else step, other, secant.slope

    def _expected(self, step: int) -> _Size:
        enhance = self._resampler.enhance.replace("all", "geometry")
        refines = self._resampler.refines and step > DEFAULT_QUALITY  # holes hardly change a size
        trial = replace(self._resampler, enhance=enhance, previews=False, refines=refines)
        draft, qp = _Draft(trial, [Region(self._sample)], step), _qp(step)
        shaped = [tile for shapes in draft.shapes for tile in shapes.tiles]
        cells = sum(t.count for tile in shaped for t in tile.geometry if isinstance(t, Cells))
        if self._resampler.previews or not 0 < _FEW_CELLS * cells < len(self._sample):
            return _Size.of(draft.finish(qp).about, qp, self._weight)
        # The sample is then mostly edges, and the whole cloud's cells are quick to code. RAHT gives
        # about the same bytes on them as on PoGE's points at a QP 3 higher for each doubling.
        doublings = math.log2(sum(tile.extent.points for tile in shaped) / cells)
        rough = _Draft(replace(self._resampler, enhance="none"), self._regions, step)
        return _Size.of(rough.finish(legal_qp(max(qp - 3 * doublings, MIN_QP))).about, qp)

    def run(self, place: float, qp: float | None, slope: float) -> Attempt:
        """The best stream of the whole cloud."""
        secant, tried = Secant(slope, *self._ends), set()
        while place not in tried and not self._near_enough:
            tried.add(place)
            size = self._try(place, qp or _qp(place))
            place, qp = secant.after(place, size.at(_qp(place)) / self._aim), None
            if len(tried) >= _TRIES:  # the size jumps here
                place = min(tried) if self._best else min(_PATH)
        if self._best is None:
            raise out_of_reach(self._limit, self._smallest, self._resampler.task)
        return self._best

    @property
    def _near_enough(self) -> bool:
        return self._best is not None and len(self._best.data) >= TARGET_SHARE * self._limit

    def _try(self, place: float, qp: float) -> _Size:
        """Code one geometry, and its colour at as many QPs as promise to reach the target."""
        draft, tried = _Draft(self._resampler, self._regions, place), {}
        secant = Secant(_QP_SLOPE, -MAX_QP, -MIN_QP)
        while qp not in tried:
            size = _Size.of((attempt := draft.finish(qp)).about, qp)
            tried[qp] = size = replace(
                size, rest=size.rest + self._offer(attempt) - len(attempt.data)
            )
            if self._near_enough or size.qp_for(self._aim, _qp(place)) is None:
                return size
            qp = legal_qp(-secant.after(-qp, size.colour / (self._aim - size.rest)))
        under = [qp for qp, size in tried.items() if size.at(qp) < self._aim]
        if under and place < max(LADDER):
            self._top_up(place, tried[min(under)])
        return size

    def _top_up(self, place: float, size: _Size) -> None:
        """TMC13's size can jump over the target between two QPs. Finer geometry fills the gap."""
        step = (self._aim - size.at(size.qp)) / (_PLACE_SLOPE * size.rest)
        finer = min(place + step, max(LADDER))
        self._offer(_Draft(self._resampler, self._regions, finer).finish(size.qp))

    def _offer(self, attempt: Attempt) -> int:
        """Keep a stream if it is the best so far, and return the bytes that it stands for."""
        tiles = attempt.about.tools.get("middles", 0)
        size = len(attempt.data) + self._resampler.skips_poge * _POGE_BYTES * tiles
        self._smallest = min(self._smallest, size)
        if size <= self._limit and (self._best is None or len(self._best.data) < len(attempt.data)):
            self._best = attempt
        return size


def _rough_place(task: Task, limit: int) -> float:
    """As if the cloud were solid and coloured. It only decides the size of a large one's tiles."""
    return (
        DEFAULT_QUALITY
        + math.log(max(limit, 1) / task.survey.points / _DEFAULT_BYTES) / _PLACE_SLOPE
    )


def _patches(cloud: PointCloud, grid: Grid, most: int) -> PointCloud:
    split = tiles.split(cloud.xyz, grid, Fraction(1), most)
    chosen = split.tiles[min(_STRIDE, len(split.tiles)) // 2 :: _STRIDE] or [split.strays]
    return cloud.take(np.concatenate(chosen))


def _scale(place: float) -> Fraction:
    logarithm = np.interp(place, list(_PATH), [math.log(scale) for scale, _ in _PATH.values()])
    return Fraction(math.exp(logarithm)).limit_denominator(MAX_DENOMINATOR)


def _qp(place: float) -> float:
    return legal_qp(float(np.interp(place, list(_PATH), [qp for _, qp in _PATH.values()])))
