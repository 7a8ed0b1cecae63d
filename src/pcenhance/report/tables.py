"""The report's tables, as text."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pcenhance.report import analysis
from pcenhance.report.analysis import COLOUR_METRICS, GEOMETRY_METRICS, METRICS, Delta
from pcenhance.report.plan import ARCHIVES, GIVEN, METHODS, OURS, SETTINGS, Series
from pcenhance.report.results import Cloud, Curve

NO_OVERLAP = "n/a"
_WHAT = {True: "Colour, on all bits", False: "Geometry, on geometry-only streams"}


@dataclass(frozen=True)
class Table:
    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    """Each starts with its name."""


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Without the rows and columns that hold no figure."""
    rows = [row for row in rows if any(row[1:])]
    used = [place for place in range(len(heads)) if any(row[place] for row in rows)]
    return Table(title, [heads[p] for p in used], [[row[p] for p in used] for row in rows])


def number(value: float | None, form: str, unit: str = "") -> str:
    if value is None or math.isnan(value):
        return ""
    return "exact" if value == math.inf else f"{value:{form}}{unit}".replace("-", "−")


def delta_text(deltas: Sequence[Delta | None], metric: str) -> str:
    """The mean BD-rate and BD-PSNR of some clouds. A mean needs the figure of every one."""
    known = [delta for delta in deltas if delta is not None]
    if not known or len(known) < len(deltas):
        return ""
    gain = ("+.2f", " dB") if metric.endswith("psnr") else ("+.5f", "")
    rate_text = number(mean([delta.rate for delta in known]), "+.1f", "%")
    gain_text = number(mean([delta.gain for delta in known]), *gain)
    return f"{rate_text or NO_OVERLAP} / {gain_text or NO_OVERLAP}"


def mean(figures: Sequence[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return statistics.fmean(known) if known and len(known) == len(figures) else None


def bd_table(clouds: Sequence[Cloud], *, colour: bool) -> Table:
    """Each curve against the anchors, as a mean over the clouds."""
    metrics = COLOUR_METRICS if colour else GEOMETRY_METRICS
    columns = [(metric, anchor) for metric in metrics for anchor in ("paper", "best")]
    every = dict.fromkeys(c.series for cloud in clouds for c in lossy_curves(cloud, colour=colour))

    def cell(series: Series, metric: str, anchor: str) -> str:
        return delta_text([analysis.delta(c, series, metric, anchor) for c in clouds], metric)

    heads = [f"{METRICS[metric]}: {SETTINGS[anchor]}" for metric, anchor in columns]
    rows = ([series.label, *(cell(series, *column) for column in columns)] for series in every)
    return table(f"{_WHAT[colour]}: BD-rate / BD-PSNR against plain TMC13", ["", *heads], rows)


def rivals_table(clouds: Sequence[Cloud], *, colour: bool) -> Table:
    """Our curves against Trisoup's and the user's own, as a mean over the clouds."""
    metrics = COLOUR_METRICS if colour else GEOMETRY_METRICS
    every = dict.fromkeys(c.series for cloud in clouds for c in lossy_curves(cloud, colour=colour))
    rivals = [series for series in every if series.settings in ("mpeg", GIVEN)]
    ours = [s for s in every if s.method in OURS and s.enhance == "all" and s not in rivals]

    def cell(series: Series, rival: Series, metric: str) -> str:
        deltas = [analysis.between(c.curve(rival), c.curve(series), metric) for c in clouds]
        return delta_text(deltas, metric)

    rows = (
        [f"{series.label} / {rival.label}", *(cell(series, rival, metric) for metric in metrics)]
        for rival in rivals
        for series in ours
    )
    title = f"{_WHAT[colour]}: BD-rate / BD-PSNR against other codecs"
    return table(title, ["Ours / the anchor", *(METRICS[metric] for metric in metrics)], rows)


def lossy_curves(cloud: Cloud, *, colour: bool, raw: bool = False) -> list[Curve]:
    """Those that belong on one plot of quality against whole streams."""
    return [
        curve
        for curve in cloud.curves
        if (curve.series.colour, curve.series.raw) == (colour, raw)
        and curve.series.settings not in ("qps", "lossless", "whole")
    ]


def cloud_tables(cloud: Cloud) -> list[Table]:
    tables = [make([cloud], colour=c) for c in (False, True) for make in (bd_table, rivals_table)]
    return [table for table in (*tables, *_other_tables(cloud)) if table.rows]


def _other_tables(cloud: Cloud) -> Iterator[Table]:
    def gains(codec: str) -> list[str]:
        margins = (analysis.margin(cloud, codec, metric) for metric in analysis.MARGIN_METRICS)
        return [number(x, "+.2f", " dB") for x in (analysis.poae_gain(cloud, codec), *margins)]

    def lossless(method: str, colour: bool) -> list[str]:
        bpp = analysis.values(cloud.curve(Series(method, "lossless", colour)), "bpp")
        share = analysis.lossless_share(cloud, method, colour=colour)
        return [number(mean(bpp), ".3f"), number(share, ".3f")]

    yield table(
        "Enhancement: PoAE's mean gain, and the least margin over no enhancement at equal size",
        ["", "PoAE, Y", *(f"Margin, {METRICS[metric]}" for metric in analysis.MARGIN_METRICS)],
        ([METHODS[codec], *gains(codec)] for codec in OURS),
    )
    planes = COLOUR_METRICS[:2]
    yield table(
        "Colour bytes alone, on the original geometry: BD-rate / BD-PSNR against TMC13's RAHT",
        ["", *(METRICS[metric] for metric in planes)],
        [[METHODS["builtin"], *(delta_text([analysis.colour_delta(cloud, m)], m) for m in planes)]],
    )
    yield table(
        "Lossless: bits per point, and the share of plain TMC13's bytes",
        ["", "Geometry, bpp", "Share", "With colour, bpp", "Share"],
        ([name, *lossless(key, False), *lossless(key, True)] for key, name in METHODS.items()),
    )
    whole = {c.series.method: c.points[0] for c in cloud.curves if c.series.settings == "whole"}

    def shares(size: int) -> list[str]:
        return [number(size / whole[a].bytes, ".3f") if a in whole else "" for a in ARCHIVES]

    yield table(
        "The whole cloud, with every column",
        ["", "Bytes", "bpp", *(f"Share of {METHODS[a]}" for a in ARCHIVES), "D1"],
        (
            [METHODS[m], f"{p.bytes:,}", f"{p.bpp:.3f}", *shares(p.bytes), number(p.d1_psnr, ".2f")]
            for m, p in whole.items()
        ),
    )


def cost_table(cloud: Cloud) -> Table:
    """The range over each curve's points."""

    def span(curve: Curve, name: str, form: str) -> str:
        figures = analysis.values(curve, name)
        ends = [number(end(figures), form) for end in (min, max) if figures]
        return " to ".join(dict.fromkeys(ends))

    rows = (
        [_title(curve.series), *(span(curve, name, form) for name, (_, form) in _COSTS.items())]
        for curve in cloud.curves
    )
    return table("Time and peak memory", ["", *(head for head, _ in _COSTS.values())], rows)


def point_table(curve: Curve) -> Table:
    columns = _FIGURES | _COSTS
    rows = (
        [p.step, p.scale, *(number(getattr(p, name), form) for name, (_, form) in columns.items())]
        for p in curve.points
    )
    return table(_title(curve.series), ["", "Scale", *(h for h, _ in columns.values())], rows)


def _title(series: Series) -> str:
    if series.settings == "whole":
        return series.label
    return series.label + ", geometry only" * (not series.colour) + ", raw scan" * series.raw


_FIGURES = {
    "qp": ("QP", "g"),
    "bytes": ("Bytes", ",d"),
    "bpp": ("bpp", ".4f"),
    "decoded_points": ("Points", ",d"),
    "see_through": ("See-through", ".2%"),
} | {name: (head, ".2f" if name.endswith("psnr") else ".5f") for name, head in METRICS.items()}
_COSTS = {
    f"{step}_{name}": (f"{step.title()} {unit}", form)
    for step in ("encode", "decode")
    for name, unit, form in (
        ("seconds", "s", ".2f"),
        ("cpu_seconds", "CPU s", ".2f"),
        ("mb", "MB", ".0f"),
    )
} | {"threads": ("Threads", "d")}
