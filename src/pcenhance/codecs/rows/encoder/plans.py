"""All the encoder's choices for a chunk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pcenhance.codecs.rows.encoder.forms import Fit, fit_form, fit_ray
from pcenhance.codecs.rows.encoder.layout import choose_layout
from pcenhance.codecs.rows.encoder.parents import Parents
from pcenhance.codecs.rows.encoder.series import FEW_ROWS, choose_clock, choose_series
from pcenhance.codecs.rows.forms import Kind, ordinals_of
from pcenhance.codecs.rows.mixture import REACH
from pcenhance.codecs.rows.neighbours import Layout
from pcenhance.codecs.rows.series import Method, Series, repeated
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
from pcenhance.roles import Role


def plan_table(
    columns: Sequence[Column],
    values: Sequence[np.ndarray],
    given: int,
    lattices: Mapping[str, tuple[float, float]],
    width: int,
) -> tuple[dict[int, Plan], Layout]:
    count, axes = len(values[0]), axes_of(columns)
    width = width if 2 <= width < count else 0
    plans, fits = {}, {}
    for at in range(given, len(columns)):
        bits = values[at].view(f"u{values[at].itemsize}")
        if bits[0] == bits[-1] and bits.min() == bits.max():
            plans[at] = Plan(series=Series(values=ordinals_of(values[at][:1])))
            continue
        ray = fit_ray(values[at], values[axes[0]], width) if width and at in axes[1:] else None
        fits[at] = ray or fit_form(values[at], lattices.get(columns[at].name), axis=at in axes)

    together = (
        count >= FEW_ROWS and bool(axes) and min(axes) >= given and set(axes[1:]) <= set(fits)
    )
    if together:
        flat = axes[0] not in fits
        found = [
            fit_form(values[at], None, axis=True) if flat and at == axes[0] else fits[at]
            for at in axes
        ]
        together = _go_together(found)
    layout = Layout(stride=width, image=width > 0)
    if together:
        fits |= dict(zip(axes, found, strict=True))
        layout = choose_layout(np.array([fit.series for fit in found]), width)
    elif axes and count >= FEW_ROWS and not width and fits.keys() - axes:
        layout = choose_layout(points_of([values[at] for at in axes]), width)

    shared, has_clock = None, False
    for at in [*(at for at in axes if at in fits), *(at for at in fits if at not in axes)]:
        column, fit = columns[at], fits[at]
        stage, series = Stage.MEASURE, None
        if at in axes:
            stage = Stage.POSITION if together else Stage.AXIS
            series = Series(Method.MEASURES, fit.series) if together else None
        elif column.name in RETURNS:
            stage = Stage.PULSE
        elif column.role is Role.TIME and not has_clock and fit.present.all():
            series = choose_clock(fit.series)
            has_clock = series is not None
            stage = Stage.PULSE if has_clock else stage
        smooth = column.role in (Role.COLOUR, Role.NORMAL) or (width > 0 and at in axes)
        series = series or choose_series(fit.series, fit.present, smooth=smooth)
        if stage == Stage.MEASURE and series.method <= Method.STEPS:
            stage = Stage.LABEL
        plans[at] = _plan(stage, series, fit, values[at], shared if at in axes else None)
        if at in axes and plans[at].holes == Holes.OWN:
            shared = fit.present if at == axes[0] else None
    if count >= FEW_ROWS:
        _link(plans, columns, values, given)
    return plans, layout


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
    plan = replace(plan, fillings=choose_series(repeated(ordinals_of(values), ~present), ~present))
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
        series = plan.series
        while series.method in (Method.PALETTE, Method.WIDE):
            series = series.parts[0]
        if plan.stage >= Stage.LABEL and series.method >= Method.SYMBOLS:
            choose = parents.of_measures if series.method == Method.MEASURES else parents.of_symbols
            plans[at] = replace(plan, parents=choose(series.values))
        if series.method != Method.CONSTANT:
            is_class = columns[at].name.lower().startswith(("class", "label"))
            parents.add(at, series.values, is_class=is_class)
