"""Upsampling a cloud of any size, a region at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.grid.units import axis_scales
from pcenhance.limits import check_size
from pcenhance.pipeline.progress import Progress, part_of, unwatched
from pcenhance.pipeline.regions import Region, Regions
from pcenhance.pipeline.source import Source
from pcenhance.pipeline.spool import Spool
from pcenhance.pipeline.survey import Survey
from pcenhance.upsampling.allotment import MAX_RATIO, Density, levelled, total_of, whole
from pcenhance.upsampling.attributes import Blending
from pcenhance.upsampling.frame import TooFewPoints, box_of
from pcenhance.upsampling.network import ExactPointOps
from pcenhance.upsampling.patches import NEIGHBOURS
from pcenhance.upsampling.region import Upsampler, repeated
from pcenhance.upsampling.request import Request
from pcenhance.upsampling.search import Tree

MARK = "original"
_LOAD = 2_400_000  # of a region, in new points; an input point takes the memory of four
_SAMPLE = 4096
_HALO = 2.0  # in diagonals of a point's leaf of the tree, each about six spacings
_FLOAT32_REACH = 1 << 14  # below which float32 resolves a thousandth of a voxel


class Upsampling:
    """The parts of the dense cloud. Making it reads the source, and iterating does the work."""

    def __init__(
        self, source: Source, request: Request, ops: ExactPointOps, progress: Progress = unwatched
    ) -> None:
        survey = Survey.of(source)
        self._request, self._progress, self._like = request, progress, source.last
        self.input_points = survey.points
        self.total = None if request.ratio is None else round(request.ratio * survey.points)
        """Unknown beforehand if a spacing is asked for."""
        self.points = self.strays = 0
        """So far."""
        check_size(self.total or 0)
        sample = replace(survey.sample, metadata=source.last.metadata)
        scales = np.array(axis_scales(sample), np.float32).astype(
            float
        )  # a cosine's last bits vary
        self._upsampler = Upsampler(ops, scales, Blending.of(survey.whole or sample))
        self._ratio = request.ratio or self._likely_ratio(survey)
        most = int(_LOAD / (4 + self._ratio))
        survey = survey if survey.points <= most else replace(survey, whole=None)
        self._regions = Regions(source, survey, most)
        self._halos = Spool[PointCloud]() if self._regions.many else None
        cuts = np.array([region.cuts for region in self._regions])
        census = [self._counted(region, index, cuts) for index, region in enumerate(self._regions)]
        self._densities = self._shared_out(census)
        self._kind = sample.xyz.dtype
        if self._kind.kind != "f":  # new points lie between voxels
            small = max(each.reach for each in census) < _FLOAT32_REACH
            self._kind = np.dtype("f4" if small else "f8")

    def __iter__(self) -> Iterator[PointCloud]:
        for index, (region, density) in enumerate(zip(self._regions, self._densities, strict=True)):
            cloud, count = region.cloud, len(region.cloud)
            if self._halos is not None:
                cloud = PointCloud.joined([cloud, *self._halos.items(index)])
            progress = part_of(self._progress, index, len(self._regions))
            seed = (self._request.seed * 0x9E3779B1 + index) % (1 << 63)
            try:
                new, kept = self._upsampler.run(cloud, count, density, seed, progress)
            except TooFewPoints:
                if self.input_points == count:
                    raise
                new, kept = cloud.take(np.arange(0)), repeated(count, density)
            self.points += len(new) + len(kept)
            self.strays += 0 if density.keep_input else len(kept)
            check_size(self.points)
            yield self._finished(new, cloud.take(kept), count)
            progress(1.0)

    def _likely_ratio(self, survey: Survey) -> float:
        """What the spacing asks of the cloud's sparser parts."""
        areas = _areas(survey.sample.xyz, self._upsampler.scales)[0]
        area = np.quantile(areas, 0.95) * len(survey.sample) / survey.points
        return float(np.clip(area / self._request.cell, 1, MAX_RATIO))

    def _counted(self, region: Region, index: int, cuts: np.ndarray) -> "_Census":
        """A first look at a region, which also hands its rim to those around it."""
        cloud, scales = region.cloud, self._upsampler.scales
        reach = max(-float(cloud.xyz.min()), float(cloud.xyz.max()))
        if self._halos is None and self.total is not None:
            return _Census(len(cloud), np.ones(1), reach)
        areas, diagonals = _areas(cloud.xyz, scales)
        if self._halos is not None:
            margins = _HALO * diagonals[:, None] / scales
            low, high = cloud.xyz - margins, cloud.xyz + margins
            rim = np.flatnonzero(((low < region.cuts[0]) | (high >= region.cuts[1])).any(axis=1))
            low, high = low[rim], high[rim]
            bounds = low.min(axis=0, initial=np.inf), high.max(axis=0, initial=-np.inf)
            for other in np.flatnonzero(_meet(*bounds, cuts[:, 0], cuts[:, 1])).tolist():
                if other != index and len(rows := rim[_meet(low, high, *cuts[other])]):
                    self._halos.add(cloud.take(rows), other)
        return _Census(len(cloud), areas, reach)

    def _shared_out(self, census: list["_Census"]) -> list[Density]:
        """Each region's part, such that the density does not step from one to the next."""
        request, ratio = self._request, self._ratio
        usual = float(np.median(np.concatenate([each.areas for each in census])))
        asked = Density(self.total, ratio=ratio, keep_input=request.keep_input)
        if self.total is None:
            if usual > MAX_RATIO * request.cell:
                raise InputError(
                    f"the cloud's spacing is about {math.sqrt(usual):.3g}, so a spacing of "
                    f"{request.spacing:g} needs over {MAX_RATIO} times the points: "
                    f"ask for at least {1.01 * math.sqrt(usual / MAX_RATIO):.3g}"
                )
            check_size(int(self.input_points * usual / request.cell))
            return [replace(asked, cell=request.cell)] * len(census)
        if len(census) == 1:
            return [asked]
        counts = np.array([each.points for each in census])
        shares = counts * [
            total_of(each.areas / levelled(each.areas, usual, ratio)) / len(each.areas)
            for each in census
        ]
        gains = np.maximum(shares * (self.total / total_of(shares)) - counts, 1e-6)
        totals = counts + whole(gains * ((self.total - self.input_points) / total_of(gains)))
        return [replace(asked, total=total, usual=usual) for total in totals.tolist()]

    def _finished(self, new: PointCloud, kept: PointCloud, count: int) -> PointCloud:
        """Both as one part, in the source's precision and with its header."""
        like, xyz = self._like, new.xyz
        lattice = like.lattice if like.xyz.dtype.kind == "f" else None
        if lattice is not None:
            xyz = lattice.positions(lattice.nearest(xyz))
        new = replace(new, xyz=xyz.astype(self._kind, copy=False))
        kept = replace(kept, xyz=kept.xyz.astype(self._kind, copy=False))
        both = PointCloud.joined([kept, new] if self._request.keep_input else [new, kept])
        properties, name = dict(both.properties), MARK
        if self._request.keep_input:
            while name in properties:
                name += "_again"
            properties[name] = (np.arange(len(both)) < count).astype(np.uint8)
        return PointCloud(
            both.xyz,
            both.rgb,
            properties,
            like.metadata,
            lattice=lattice,
            measured=like.measured,
            metres=like.metres,
        )


@dataclass(frozen=True, eq=False)
class _Census:
    points: int
    areas: np.ndarray
    """Of some of the points."""
    reach: float
    """The largest coordinate, of either sign."""


def _areas(xyz: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The areas that some of the points stand for, and `Tree.diagonals` for all."""
    origin, size = box_of(xyz, scales)
    tree, count = Tree((xyz - origin) * (scales / size)), min(NEIGHBOURS, len(xyz))
    squares = tree.nearest(tree.spread(_SAMPLE), count)[0][:, -1].astype(np.float64)
    return np.maximum(squares, 1e-28) * (math.pi / count * size * size), tree.diagonals() * size


def _meet(low: np.ndarray, high: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whether boxes overlap."""
    return np.logical_and.reduce((low < end) & (high >= start), axis=-1)
