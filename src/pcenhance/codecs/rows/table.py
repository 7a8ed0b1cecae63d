"""The walk over a chunk's columns, which serves both directions.

Columns are coded in stages, and within a stage in their own order. Each sees the scene that the
stages before it made, and the earlier columns that it names as its parents.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from pcenhance.codecs.rows.channel import Channel
from pcenhance.codecs.rows.forms import (
    Form,
    Kind,
    cell_bits,
    code_form,
    completing,
    on_rays,
    ordinals_of,
    pixels_of,
    restore,
    values_of,
)
from pcenhance.codecs.rows.layout import Layout, code_layout
from pcenhance.codecs.rows.lists import code_bits
from pcenhance.codecs.rows.measures import Levels, plain_levels
from pcenhance.codecs.rows.positions import code_positions
from pcenhance.codecs.rows.pulses import Pulses, find_pulses
from pcenhance.codecs.rows.scene import Scene
from pcenhance.codecs.rows.series import PARENTS, UNKNOWN, Context, Series, code_series
from pcenhance.nn.weights import Model
from pcenhance.roles import Role
from pcenhance.stream.fields import damaged

RETURNS = ("return_number", "number_of_returns")
_GIVEN_LEVELS = 1 << 16


@dataclass(frozen=True)
class Column:
    name: str
    dtype: np.dtype
    role: Role


class Stage(IntEnum):
    """The numbers are part of the stream format."""

    CONSTANT = 0
    """One value throughout."""
    PULSE = 1
    """Return numbers, and a time that is in step with the rows."""
    POSITION = 2
    """z, x and y together."""
    AXIS = 3
    """A position's column by itself."""
    LABEL = 4
    MEASURE = 5


class Holes(IntEnum):
    """Rows, such as those with NaN, whose ordinals are in a series of their own."""

    NONE = 0
    OWN = 1
    SHARED = 2
    """The same rows as in the last position's column that had its own."""


@dataclass(frozen=True, eq=False)
class Plan:
    """The encoder's choices for a column. A decoder starts from the defaults."""

    stage: Stage = Stage.CONSTANT
    parents: tuple[int | None, ...] = (None,) * PARENTS
    form: Form = field(default_factory=Form)
    series: Series = UNKNOWN
    holes: Holes = Holes.NONE
    mask: Series = UNKNOWN
    """1 in the holes."""
    fillings: Series = UNKNOWN
    corrections: Series = UNKNOWN


def axes_of(columns: Sequence[Column], *, swapped: bool = False) -> list[int]:
    """The places of z, x and y, or of z, y and x; or nothing unless there are all three."""
    places = {column.name: at for at, column in enumerate(columns) if column.role is Role.POSITION}
    names = "zyx" if swapped else "zxy"
    return [places[name] for name in names] if places.keys() >= set(names) else []


def points_of(columns: Sequence[np.ndarray]) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return np.nan_to_num(np.array(columns, np.float64), posinf=0, neginf=0)


def given_levels(values: np.ndarray) -> np.ndarray:
    """Integers that stand for a column that is only context."""
    if values.dtype.kind != "f":
        return ordinals_of(values)
    (reals,) = points_of([values]).clip(-1e300, 1e300)
    span = max(reals.max() - reals.min(), 1e-300)
    return ((reals - reals.min()) / span * _GIVEN_LEVELS).astype(np.int64)


class Walk:
    """`plans` and `channels` have an entry for each column, by its place, but the given ones."""

    def __init__(
        self,
        model: Model,
        columns: Sequence[Column],
        count: int,
        given: Sequence[np.ndarray],
        channels: dict[int, Channel],
        plans: dict[int, Plan],
        layout: Layout,
        examples: list[tuple[str, np.ndarray]] | None = None,
    ) -> None:
        self._model, self._columns, self._count = model, columns, count
        self._channels, self._examples = channels, examples
        self._layout = code_layout(channels[len(given)], layout, count, len(columns))
        self._plans = {at: _code_links(channels[at], plans[at], len(columns)) for at in channels}
        self._z = next(iter(axes_of(columns)), None)
        self._order = sorted(channels, key=lambda at: (self._plans[at].stage, at != self._z, at))
        self._values, self._given = dict(enumerate(given)), len(given)
        self._levels: dict[int, Levels] = {}
        self._everywhere = self._shared = np.ones(count, bool)

    def run(
        self, wanted: Collection[int] | None = None, places: Series = UNKNOWN
    ) -> dict[int, np.ndarray]:
        """The values of the wanted columns, and of those that they need.

        `places` is where each row belongs, if the layout says that they are sorted.
        """
        needed = self._needed(self._channels if wanted is None else wanted)
        stages = [[at for at in needed if self._plans[at].stage == stage] for stage in Stage]
        last_uses = {parent: at for at in needed for parent in self._plans[at].parents}
        for at in stages[Stage.CONSTANT]:
            ordinal = self._channels[at].signed(self._plans[at].series.values[0], "constant")
            value = values_of(np.array([ordinal], np.int64), self._columns[at].dtype)
            self._values[at] = np.repeat(value, self._count)
        for at in stages[Stage.PULSE]:
            self._code_column(at, Scene(self._pulses(), self._layout))
        if any(stages[Stage.POSITION :]) or self._layout.sorted_by is not None:
            scene = Scene(self._pulses(), self._layout)
            if stages[Stage.POSITION]:
                scene = self._code_positions(stages[Stage.POSITION], scene)
            for at in stages[Stage.AXIS]:
                self._code_column(at, scene)
            later = stages[Stage.LABEL] + stages[Stage.MEASURE]
            if scene.search is None and (axes := axes_of(self._columns)):
                scene = replace(scene, points=points_of([self._known(at) for at in axes]))
            for at in later:
                self._code_column(at, scene)
                for old in (at, *self._plans[at].parents):
                    if old is not None and last_uses.get(old, at) == at:
                        self._levels.pop(old, None)  # so that a wide table needs little memory
            if self._layout.sorted_by is not None:
                self._restore_order(self._layout.sorted_by, places, scene)
        for at in needed:
            self._channels[at].finish()
        return self._values

    def _needed(self, wanted: Collection[int]) -> list[int]:
        needed = set(wanted)
        if self._layout.sorted_by is not None:
            needed.update(at for at in self._order if self._plans[at].stage <= Stage.AXIS)
        for at in reversed(self._order):
            if self._plans[at].stage <= Stage.AXIS and needed & self._channels.keys():
                needed.add(at)
            if at in needed:
                needed.update(parent for parent in self._plans[at].parents if parent is not None)
        return [at for at in self._order if at in needed]

    def _restore_order(self, holder: int, places: Series, scene: Scene) -> None:
        if self._given or self._plans[holder].stage != Stage.PULSE:
            raise damaged("its order of rows is impossible")
        context = Context(self._model, scene, self._everywhere, examples=self._examples)
        found, _ = code_series(self._channels[holder], places, context)
        rows = np.full(self._count, -1)
        rows[found.clip(0, self._count - 1)] = np.arange(self._count)
        if rows.min() < 0:
            raise damaged("its order of rows is impossible")
        self._values = {at: values[rows] for at, values in self._values.items()}

    def _known(self, at: int | None) -> np.ndarray:
        if at is None or at not in self._values:
            raise damaged("a column needs one that comes after it")
        return self._values[at]

    def _levels_of(self, at: int) -> Levels:
        return self._levels.get(at) or plain_levels(given_levels(self._known(at)))

    def _pulses(self) -> Pulses:
        early = [at for at in self._order if at in self._values]
        named = {self._columns[at].name: at for at in [*range(self._given), *early]}
        numbers, totals = (
            ordinals_of(self._values[named[name]]) if name in named else None for name in RETURNS
        )
        clocks = [at for at in self._levels if self._columns[at].role is Role.TIME]
        times = self._levels[clocks[0]].values if clocks else None
        return find_pulses(self._count, numbers, totals, times)

    def _code_column(self, at: int, scene: Scene) -> None:
        plan, channel = self._plans[at], self._channels[at]
        form, context = self._begin(at, scene)
        series, self._levels[at] = code_series(channel, plan.series, context)
        self._end(at, form, series, context)

    def _code_positions(self, places: list[int], scene: Scene) -> Scene:
        axes = axes_of(self._columns, swapped=self._layout.swapped)
        if sorted(axes) != sorted(places):
            raise damaged("the columns coded as positions are not x, y and z")
        begun = [self._begin(at, scene) for at in axes]
        channels = [self._channels[at] for at in axes]
        found, search = code_positions(
            channels, [self._plans[at].series for at in axes], begun[0][1]
        )
        for at, (form, context), series in zip(axes, begun, found, strict=True):
            self._levels[at] = plain_levels(series)
            self._end(at, form, series, context)
        return replace(scene, search=search)

    def _begin(self, at: int, scene: Scene) -> tuple[Form, Context]:
        plan, channel = self._plans[at], self._channels[at]
        form = code_form(channel, plan.form, self._columns[at].dtype)
        parents = tuple(None if one is None else self._levels_of(one) for one in plan.parents)
        context = Context(self._model, scene, self._everywhere, parents, examples=self._examples)
        holes = channel.number(plan.holes, "kind of holes", max(Holes))
        if holes == Holes.OWN:
            context = replace(context, present=code_series(channel, plan.mask, context)[0] == 0)
            if plan.stage in (Stage.POSITION, Stage.AXIS):
                self._shared = context.present
        return form, replace(context, present=self._shared) if holes == Holes.SHARED else context

    def _end(self, at: int, form: Form, series: np.ndarray, context: Context) -> None:
        plan, channel = self._plans[at], self._channels[at]
        present, dtype = context.present, form.coded_type(self._columns[at].dtype)
        if form.kind == Kind.UNIT:
            one, other = (self._known(parent) for parent in plan.parents[:2])
            ordinals = completing(series, one, other, dtype)
        elif not form.is_ray:
            ordinals = restore(form, series, dtype)
        elif self._layout.image and self._z is not None:
            pixels = pixels_of(form, self._count, self._layout.stride)
            ordinals = on_rays(form, self._known(self._z), pixels, dtype)
        else:
            raise damaged("a column needs a depth image, and there is none")
        if form.kind == Kind.CELL:
            source = None if channel.decoding else plan.corrections.values
            lengths = cell_bits(form, series, dtype) * present
            ordinals = ordinals + code_bits(channel.coder, source, lengths)
        elif form.kind > Kind.ORDINAL:
            ordinals = ordinals + code_series(channel, plan.corrections, context)[0]
        if not present.all():
            fillings, _ = code_series(channel, plan.fillings, replace(context, present=~present))
            ordinals = np.where(present, ordinals, fillings)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            self._values[at] = values_of(ordinals, dtype).astype(
                self._columns[at].dtype, copy=False
            )


def _code_links(channel: Channel, plan: Plan, columns: int) -> Plan:
    stage = Stage(channel.number(plan.stage, "stage of a column", max(Stage)))
    if stage < Stage.LABEL:
        return replace(plan, stage=stage)
    coded = [channel.number(0 if at is None else at + 1, "parent", columns) for at in plan.parents]
    return replace(plan, stage=stage, parents=tuple(at - 1 if at else None for at in coded))
