"""Encoding to a target size.

A sample of the cloud shows where on the quality ladder the target lies. The whole cloud's geometry
is then coded, usually once, and the QP makes up the difference. Only a real stream is accepted.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from pcenhance.enhance import poge_network
from pcenhance.errors import InputError
from pcenhance.grid import tiles, voxelising
from pcenhance.limits import MAX_DENOMINATOR, MAX_QP, MIN_QP
from pcenhance.pipeline.describe import describe
from pcenhance.pipeline.draft import Draft, Job
from pcenhance.pipeline.progress import Progress
from pcenhance.pipeline.secant import Secant
from pcenhance.pipeline.settings import DEFAULT_QUALITY, LADDER, TARGET_SHARE, legal_qp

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
_POGE_BYTES = 7  # the most that PoGE's fields add for each tile


@dataclass(frozen=True)
class _Size:
    qp: float
    colour: float
    rest: float

    @classmethod
    def of(cls, data: bytes, qp: float, weight: float = 1) -> "_Size":
        """`weight` is the cloud's points for each point in the stream's input."""
        sections = describe(data).section_bytes
        fixed, colour = sections["headers"] + sections["metadata"], sections["colour"]
        return cls(qp, colour * weight, fixed + (len(data) - fixed - colour) * weight)

    def at(self, qp: float) -> float:
        """The expected total at another QP."""
        return self.rest + self.colour * math.exp(_QP_SLOPE * (self.qp - qp))

    def qp_for(self, total: float, near: float) -> float | None:
        """The QP at which the total is expected, unless that is too far from `near`."""
        if not self.colour or total <= self.rest:
            return None
        qp = self.qp + math.log(self.colour / (total - self.rest)) / _QP_SLOPE
        return legal_qp(qp) if abs(qp - near) <= _QP_SLACK and MIN_QP <= qp <= MAX_QP else None


def encode(job: Job, limit: int, progress: Progress, *, may_regrid: bool) -> bytes:
    """The largest stream found of at most `limit` bytes. `may_regrid` allows a finer grid."""
    job = replace(job, thrifty=True, refines=not job.cloud.properties)
    # Without values for its points to carry, PoGE hardly changes the size: search without it.
    bare = job.cloud.rgb is None and not job.cloud.properties and job.enhance != "none"
    search = _Search(replace(job, skips_poge=bare), limit, may_regrid)
    place, qp, slope = search.estimate()
    progress(0.2)
    if may_regrid and place > max(LADDER) and (exact := search.lossless()) is not None:
        return exact
    data, place = search.run(place, qp, slope)
    progress(0.9)
    if bare and "refinement" not in describe(data).identities:
        return _draft(job, place).finish(None)
    return data


class _Search:
    def __init__(self, job: Job, limit: int, may_regrid: bool) -> None:
        self._job, self._limit = job, limit
        self._aim = max(limit, 1) * _AIM
        self._ends = min(_PATH), _FINEST if may_regrid and not job.grid.whole else max(_PATH)
        most = max(len(job.cloud) // _PATCHES, _SMALLEST_PATCH)
        split = tiles.split(job.cloud.xyz, job.grid, Fraction(1), most)
        patches = split.tiles[min(_STRIDE, len(split.tiles)) // 2 :: _STRIDE] or [split.strays]
        cloud = job.cloud.take(np.concatenate(patches))
        self._sample = replace(job, cloud=cloud, enhance=job.enhance.replace("all", "geometry"))
        self._weight = len(job.cloud) / len(cloud)
        self._best: tuple[bytes, float] = b"", 0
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
        draft, qp = _draft(self._sample, step), _qp(step)
        cells = sum(part.tile.cells for part in draft.shaped)
        if not 0 < _FEW_CELLS * cells < len(self._sample.cloud):
            return _Size.of(draft.finish(qp), qp, self._weight)
        # The sample is then mostly edges, and the whole cloud's cells are quick to code. RAHT gives
        # about the same bytes on them as on PoGE's points at a QP 3 higher for each doubling.
        doublings = math.log2(sum(part.tile.points for part in draft.shaped) / cells)
        rough = _draft(replace(self._job, enhance="none"), step)
        return _Size.of(rough.finish(legal_qp(max(qp - 3 * doublings, MIN_QP))), qp)

    def lossless(self) -> bytes | None:
        """The exact stream, if it fits."""
        grid = voxelising.choose_grid(self._job.cloud, None, lossless=True)
        tried = replace(self._sample, grid=grid).draft(None).finish(None)
        if _Size.of(tried, 0, self._weight).at(0) > 1.5 * self._limit:
            return None
        data = replace(self._job, grid=grid).draft(None).finish(None)
        return data if len(data) <= self._limit else None

    def run(self, place: float, qp: float | None, slope: float) -> tuple[bytes, float]:
        """The best stream of the whole cloud, and its place."""
        secant, tried = Secant(slope, *self._ends), set()
        while place not in tried and not self._near_enough:
            tried.add(place)
            size = self._try(place, qp or _qp(place))
            place, qp = secant.after(place, size.at(_qp(place)) / self._aim), None
            if len(tried) >= _TRIES:  # the size jumps here
                place = min(tried) if self._best[0] else min(_PATH)
        if not self._best[0]:
            bpp = 8 * self._smallest / len(self._job.cloud)
            raise InputError(
                f"the target of {self._limit:,} bytes is out of reach: "
                f"the smallest stream takes {self._smallest:,} bytes ({bpp:.3g} bpp)"
            )
        return self._best

    @property
    def _near_enough(self) -> bool:
        return len(self._best[0]) >= max(TARGET_SHARE * self._limit, 1)

    def _try(self, place: float, qp: float) -> _Size:
        """Code one geometry, and its colour at as many QPs as promise to reach the target."""
        draft, tried = _draft(self._job, place), {}
        secant = Secant(_QP_SLOPE, -MAX_QP, -MIN_QP)
        while qp not in tried:
            size = _Size.of(data := draft.finish(qp), qp)
            tried[qp] = size = replace(size, rest=size.rest + self._offer(data, place) - len(data))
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
        self._offer(_draft(self._job, finer).finish(size.qp), finer)

    def _offer(self, data: bytes, place: float) -> int:
        """Keep a stream if it is the best so far, and return the bytes that it stands for."""
        size = len(data) + self._job.skips_poge * _POGE_BYTES * describe(data).tiles
        self._smallest = min(self._smallest, size)
        if len(self._best[0]) < len(data) and size <= self._limit:
            self._best = data, place
        return size


def _draft(job: Job, place: float) -> Draft:
    if place > max(_PATH):
        size = job.grid.lattice.scale[0] / 2 ** (place - max(_PATH))
        job = replace(job, grid=voxelising.cubic(float(f"{size:.3g}")))
    logarithm = np.interp(place, list(_PATH), [math.log(scale) for scale, _ in _PATH.values()])
    return job.draft(Fraction(math.exp(logarithm)).limit_denominator(MAX_DENOMINATOR))


def _qp(place: float) -> float:
    return legal_qp(float(np.interp(place, list(_PATH), [qp for _, qp in _PATH.values()])))
