"""Meeting a size by giving up precision, which keeps every point, label and time."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import BinaryIO

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.grid.choosing import choose_grid
from pcenhance.io import no_data
from pcenhance.pipeline.closeness import Distances
from pcenhance.pipeline.describing import Description
from pcenhance.pipeline.encoder import exact, lossless
from pcenhance.pipeline.encoder.rounding import Rounding
from pcenhance.pipeline.encoder.secant import Secant
from pcenhance.pipeline.encoder.task import Task
from pcenhance.pipeline.settings import TARGET_SHARE
from pcenhance.pipeline.source import runs
from pcenhance.pipeline.survey import is_whole
from pcenhance.roles import RGB, XYZ, Role, is_quantity, role_of
from pcenhance.stream.contents import columns_of
from pcenhance.stream.tool import Product

FEWEST_BITS, _MOST_BITS = 3.0, 26.0
"""For a column's range. At the fewest, a position's step is about the points' spacing."""
_SPACING_BITS = 5  # at which a position's step is a voxel of the usual grid
_STAGGER = (0.8, 1.0, 1.25)  # so that axes on a lattice do not all change their steps at once
_AIM = (1 + TARGET_SHARE) / 2
_TRIAL_RUNS, _TRIAL_ROWS, _HALVINGS, _TRIES = 4, 4096, 7, 5
_HOPELESS = 1.25  # times the target, for an estimate of the coarsest stream
_RISING = 0.9  # the share of rows in order, above which an unnamed column may be a time


@dataclass(frozen=True)
class Trade:
    """A family of roundings, by the bits that each leaves to a column."""

    task: Task
    asked: Rounding
    """What the user has fixed."""
    spans: dict[str, float]
    """Of each field that may be rounded."""
    _trials: dict[float | None, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, task: Task, asked: Rounding) -> "Trade":
        survey, spans, markers = task.survey, {}, no_data(task.source.first)
        for name, values in survey.sample.properties.items():
            known = np.isfinite(values) & (values != markers.get(name, np.nan))
            finite = np.sort(values[known]).astype(np.float64)
            if name in survey.varying and len(finite) and _is_amount(task, name, values):
                trim = len(finite) // 200
                spans[name] = finite[-1 - trim] - finite[trim]
        if survey.sample.rgb is not None:
            spans |= dict.fromkeys(RGB, (survey.colours.high - survey.colours.low) / 2)
        # A sample lies further apart than the whole, as on a surface.
        grid = choose_grid(replace(survey.sample, lattice=None), survey.axes)
        thinning = math.sqrt(len(survey.sample) / survey.points) if not grid.whole else 1
        steps = np.array(grid.lattice.scale) * thinning * _STAGGER
        spans |= zip(XYZ, (steps * 2**_SPACING_BITS).tolist(), strict=True)
        return cls(task, asked, {name: span for name, span in spans.items() if 0 < span < math.inf})

    def at(self, bits: float, *, properties_only: bool = False) -> Rounding:
        """Rounding can hide a structure that exact values have, so some columns may stay exact."""
        steps, columns = self._steps(bits), columns_of(self.task.source.first)
        for column, rounded, exactly in zip(
            columns, self._costs(bits), self._costs(None), strict=True
        ):
            if exactly <= rounded or (properties_only and column.width > 1):
                steps = {name: step for name, step in steps.items() if name not in column.fields}
        return Rounding(steps=steps | dict(self.asked.steps))

    def write(self, file: BinaryIO, limit: int) -> tuple[Description, Distances] | None:
        """The largest stream found of at most `limit` bytes, unless the coarsest is too large."""
        if self._estimate(FEWEST_BITS) > _HOPELESS * limit and not self.task.is_splats:
            return None
        attempts = _Attempts(file, self.task, limit)
        # A bit more for each field adds as many to each point.
        slope = len(self.spans) * self.task.survey.points / 8 / max(limit, 1)
        secant = Secant(slope, FEWEST_BITS, _MOST_BITS)
        bits = attempts.search(self.at, self._bits_for(_AIM * limit), secant) or FEWEST_BITS
        if attempts.size(self.at(bits)) > limit:
            if self.task.is_splats:  # which are never resampled
                raise out_of_reach(limit, attempts.size(self.at(bits)), self.task)
            return None
        # A step between whole numbers can jump over the target. Other columns then fill the gap.
        base = self.at(bits).steps
        for held in set(XYZ), self.spans.keys() - set(XYZ):
            if not attempts.near_enough:
                secant, fixed = Secant(slope / 2, bits, _MOST_BITS), {n: base.get(n) for n in held}
                attempts.search(partial(self._holding, fixed), bits, secant)
        return attempts.best()

    def _holding(self, fixed: Mapping[str, float | None], bits: float) -> Rounding:
        steps = {**self.at(bits).steps, **fixed}
        return Rounding(steps={name: step for name, step in steps.items() if step is not None})

    def for_properties(self, limit: float) -> Rounding:
        """The finest at which the properties alone are likely to take `limit` bytes."""
        return self.at(self._bits_for(limit, properties_only=True), properties_only=True)

    def _bits_for(self, size: float, *, properties_only: bool = False) -> float:
        low, high = FEWEST_BITS, _MOST_BITS
        for _ in range(_HALVINGS if self._estimate(low, properties_only) <= size else 0):
            middle = (low + high) / 2
            fits = self._estimate(middle, properties_only) <= size
            low, high = (middle, high) if fits else (low, middle)
        return low

    def _steps(self, bits: float) -> dict[str, float]:
        return {name: float(f"{span * 2**-bits:.3g}") for name, span in self.spans.items()}

    def _estimate(self, bits: float, properties_only: bool = False) -> float:
        costs = np.minimum(self._costs(bits), self._costs(None))
        first = properties_only * (1 + (self.task.source.first.rgb is not None))
        return float(costs[first:].sum()) * self.task.survey.points / sum(map(len, self._runs))

    def _costs(self, bits: float | None) -> list[int]:
        """Each column's bytes in a trial. Without `bits`, only what the user asked is rounded."""
        if bits not in self._trials:
            steps = {} if bits is None else self._steps(bits)
            rounding = Rounding(steps=steps | dict(self.asked.steps))
            header = self.task.header(rounding.promise(self.task.source.first))
            costs = Counter[Product | None]()
            for run in self._runs:
                rounded, lattices = rounding.apply(run)
                (tool,) = exact.rows_chunk(rounded, header, self.task.toolkit, lattices).plan.tools
                costs.update(tool.costs())
            self._trials[bits] = [costs[place] for place in range(len(header.columns))]
        return self._trials[bits]

    @cached_property
    def _runs(self) -> list[PointCloud]:
        """Some consecutive rows from a few places in the source."""
        total = self.task.survey.points // _TRIAL_ROWS
        every, found = (
            max(total // _TRIAL_RUNS, 1),
            (r for r in runs(self.task.source, _TRIAL_ROWS) if len(r)),
        )
        chosen = islice(found, every // 2, None, every)
        return [run.take(np.arange(len(run))) for run in chosen] or [self.task.survey.sample]


class _Attempts:
    """Whole streams at several roundings, each written over the last."""

    def __init__(self, file: BinaryIO, task: Task, limit: int) -> None:
        self._file, self._task, self._limit = file, task, limit
        self._tried: list[tuple[Rounding, tuple[Description, Distances]]] = []

    def size(self, rounding: Rounding) -> int:
        if not (known := [written for each, written in self._tried if each == rounding]):
            known = [lossless.write_in_order(self._file, self._task, rounding)]
            self._tried.append((rounding, known[0]))
        return known[0][0].total_bytes

    @property
    def near_enough(self) -> bool:
        sizes = (about.total_bytes for _, (about, _) in self._tried)
        return any(TARGET_SHARE * self._limit <= size <= self._limit for size in sizes)

    def search(self, at: Callable[[float], Rounding], bits: float, secant: Secant) -> float | None:
        """The most bits found to fit."""
        sizes: dict[float, int] = {}
        while bits not in sizes and len(sizes) < _TRIES and not self.near_enough:
            sizes[bits] = self.size(at(bits))
            bits = secant.after(bits, sizes[bits] / (_AIM * max(self._limit, 1)))
        return max((each for each, size in sizes.items() if size <= self._limit), default=None)

    def best(self) -> tuple[Description, Distances]:
        """Leave the largest that fits in the file."""
        fitting = [each for each in self._tried if each[1][0].total_bytes <= self._limit]
        rounding, written = max(fitting, key=lambda each: each[1][0].total_bytes)
        if rounding == self._tried[-1][0]:
            return written
        return lossless.write_in_order(self._file, self._task, rounding)


def out_of_reach(limit: int, smallest: float, task: Task) -> InputError:
    bpp = 8 * smallest / task.survey.points
    return InputError(
        f"the target of {limit:,} bytes is out of reach: "
        f"the smallest stream takes {smallest:,} bytes ({bpp:.3g} bpp)"
    )


def _is_amount(task: Task, name: str, values: np.ndarray) -> bool:
    """Whole numbers may be labels, and rising ones times, unless their name says otherwise."""
    if is_quantity(name) or role_of(name) is Role.NORMAL:
        return True
    if role_of(name) is not Role.OTHER or is_whole(values):
        return False
    own = task.source.first.properties[name]
    return task.is_splats or int(np.count_nonzero(own[1:] >= own[:-1])) < _RISING * len(own)
