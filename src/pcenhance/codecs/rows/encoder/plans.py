"""All the encoder's choices for a chunk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pcenhance.codecs.rows.encoder.forms import Fit, fit_form, fit_ray, fit_unit
from pcenhance.codecs.rows.encoder.layout import choose_layout, choose_layout_to_code
from pcenhance.codecs.rows.encoder.order import choose_order
from pcenhance.codecs.rows.encoder.parents import Parents
from pcenhance.codecs.rows.encoder.series import FEW_ROWS, choose_axis, choose_clock, choose_series
from pcenhance.codecs.rows.forms import Kind, ordinals_of
from pcenhance.codecs.rows.layout import Layout
from pcenhance.codecs.rows.mixture import REACH
from pcenhance.codecs.rows.series import UNKNOWN, Method, Series, repeated
from pcenhance.codecs.rows.table import (
    RETURNS,
    Column,
    Holes,
    Plan,
    Stage,
    axes_of,
    given_levels,
    points_of,
)
from pcenhance.nn.weights import Model
from pcenhance.roles import Role


def plan_table(
    model: Model,
    columns: Sequence[Column],
    values: Sequence[np.ndarray],
    given: int,
    lattices: Mapping[str, tuple[float, float]],
    width: int,
) -> tuple[dict[int, Plan], Layout, Series]:
    """A plan for each coded column, the layout, and where each row belongs if they are sorted."""
    count, axes = len(values[0]), axes_of(columns)
    width = width if 2 <= width < count else 0
    plans, fits = _fits(columns, values, given, lattices, width)
    together = (
        count >= FEW_ROWS and bool(axes) and set(axes[1:]) <= fits.keys() and axes[0] >= given
    )
    if together:
        found = [fits.get(at) or fit_form(values[at], None, axis=True) for at in axes]
        if together := _go_together(found):
            fits |= dict(zip(axes, found, strict=True))
    clocks = (at for at in fits if columns[at].role is Role.TIME and fits[at].present.all())
    clock, order = next(clocks, None), None
    if together and clock is not None and not given and not width and fits[axes[0]].present.all():
        numbers = next((values[at] for at in fits if columns[at].name == RETURNS[0]), None)
        numbers = None if numbers is None else ordinals_of(numbers)
        order = choose_order(fits[clock].series, numbers, [fits[at].series for at in axes])
    if order is not None:
        values = [column[order] for column in values]
        fits = {at: fit.taken(order) for at, fit in fits.items()}

    shared = None
    for at in sorted(fits, key=lambda at: at not in axes[:1]):
        column, fit = columns[at], fits[at]
        if together and at in axes:
            stage, series = Stage.POSITION, choose_axis(fit.series)
        elif at == clock and (ticking := choose_clock(fit.series)):
            stage, series = Stage.PULSE, ticking
        else:
            smooth = column.role in (Role.COLOUR, Role.NORMAL) or (width > 0 and at in axes)
            series = choose_series(fit.series, fit.present, smooth=smooth or column.name in RETURNS)
            stage = Stage.LABEL if series.method <= Method.STEPS else Stage.MEASURE
            if at in axes:
                stage = Stage.AXIS
            elif column.name in RETURNS or (at == clock and order is not None):
                stage = Stage.PULSE
        plans[at] = _plan(stage, series, fit, values[at], shared if at in axes else None)
        if fit.form.kind == Kind.UNIT:
            parents = (*_normal_of(columns)[:2], None, None)
            plans[at] = replace(plans[at], stage=Stage.MEASURE, parents=parents)
        if at in axes and plans[at].holes == Holes.OWN:
            shared = fit.present if at == axes[0] else None

    layout = Layout(stride=width, image=width > 0)
    if together:
        coded, steps = zip(*(_coded_axis(plans[at], values[at]) for at in axes), strict=True)
        layout = choose_layout_to_code(model, coded, steps, width)
    elif axes and count >= FEW_ROWS and not width and fits.keys() - axes:
        layout = choose_layout([values[at] for at in axes], width)
    if count >= FEW_ROWS:
        _link(plans, columns, values, given)
    if order is None:
        return plans, layout, UNKNOWN
    return plans, replace(layout, sorted_by=clock), Series(Method.MEASURES, order)


def _fits(
    columns: Sequence[Column],
    values: Sequence[np.ndarray],
    given: int,
    lattices: Mapping[str, tuple[float, float]],
    width: int,
) -> tuple[dict[int, Plan], dict[int, Fit]]:
    """Plans for the constant columns, and forms for the others."""
    plans, fits, axes = {}, {}, axes_of(columns)
    for at in range(given, len(columns)):
        bits = values[at].view(f"u{values[at].itemsize}")
        if bits[0] == bits[-1] and bits.min() == bits.max():
            plans[at] = Plan(series=Series(values=ordinals_of(values[at][:1])))
            continue
        ray = fit_ray(values[at], values[axes[0]], width) if width and at in axes[1:] else None
        fits[at] = ray or fit_form(values[at], lattices.get(columns[at].name), axis=at in axes)
    normal = _normal_of(columns)
    if normal and normal[2] in fits:
        one, other, last = normal
        fits[last] = fit_unit(values[last], values[one], values[other], fits[last]) or fits[last]
    return plans, fits


def _normal_of(columns: Sequence[Column]) -> list[int]:
    places = [at for at, column in enumerate(columns) if column.role is Role.NORMAL]
    return places[:3] if len(places) >= 3 else []


def _coded_axis(plan: Plan, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The series that the network sees, and about how long its step is."""
    coded, form = (plan.series.parts or (plan.series,))[0].values, plan.form
    if plan.series.method == Method.PALETTE or (
        form.kind <= Kind.ORDINAL and values.dtype.kind == "f"
    ):
        ends = np.argsort(coded[:4096])[[len(coded[:4096]) // 8, len(coded[:4096]) * 7 // 8]]
        (low, high), (first, last) = points_of([values[ends], coded[ends]]).tolist()
        return coded, min(abs(high - low) / max(last - first, 1), 1e300) or 1.0
    step = form.factor * (1 / form.scale if form.kind == Kind.QUOTIENT else form.scale)
    return coded, min(step, 1e300)


def _go_together(fits: Sequence[Fit]) -> bool:
    return all(
        not fit.form.is_ray
        and np.array_equal(fit.present, fits[0].present)
        and max(-int(fit.series.min()), int(fit.series.max())) <= REACH
        for fit in fits
    )


def _plan(
    stage: Stage, series: Series, fit: Fit, values: np.ndarray, shared: np.ndarray | None
) -> Plan:
    plan, present = Plan(stage, form=fit.form, series=series), fit.present
    if fit.corrections is not None:
        raw = fit.form.kind == Kind.CELL
        corrections = (
            Series(values=fit.corrections) if raw else choose_series(fit.corrections, present)
        )
        plan = replace(plan, corrections=corrections)
    if present.all():
        return plan
    ordinals = ordinals_of(values.astype(fit.form.coded_type(values.dtype), copy=False))
    plan = replace(plan, fillings=choose_series(repeated(ordinals, ~present), ~present))
    if shared is not None and np.array_equal(present, shared):
        return replace(plan, holes=Holes.SHARED)
    mask = choose_series((~present).astype(np.int64), np.ones_like(present))
    return replace(plan, holes=Holes.OWN, mask=mask)


def _link(
    plans: dict[int, Plan], columns: Sequence[Column], values: Sequence[np.ndarray], given: int
) -> None:
    """Give each column its parents."""
    parents = Parents(len(values[0]))
    for at in range(given):
        parents.add(at, given_levels(values[at]))
    for at in sorted(plans, key=lambda at: (plans[at].stage, at)):
        plan = plans[at]
        if plan.form.kind == Kind.UNIT:
            continue
        series = plan.series
        while series.method in (Method.PALETTE, Method.WIDE):
            series = series.parts[0]
        if plan.stage >= Stage.LABEL and series.method >= Method.SYMBOLS:
            choose = parents.of_measures if series.method == Method.MEASURES else parents.of_symbols
            plans[at] = replace(plan, parents=choose(series.values))
        if series.method != Method.CONSTANT:
            is_class = columns[at].name.lower().startswith(("class", "label"))
            parents.add(at, series.values, is_class=is_class, measured=plan.stage == Stage.MEASURE)
