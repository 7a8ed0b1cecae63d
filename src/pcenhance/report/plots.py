"""Rate-distortion plots, as SVG."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from pcenhance.report.analysis import METRICS, line, values
from pcenhance.report.plan import GIVEN, Series
from pcenhance.report.results import Curve

_COLOURS = {"builtin": "#0072b2", "tmc13": "#d55e00", "plain": "#333333", "draco": "#009e73"}
_COLOURS |= {"trisoup": "#cc79a7"}
_MARKERS = {"paper": "o", "best": "s", "ladder": "s", "scales": "D", "mpeg": "^"}
_GIVEN_LOOKS = ("#e69f00", "X"), ("#56b4e9", "P"), ("#882255", "v"), ("#999933", "*")
_LINES = {"all": "-", "geometry": "--", "none": ":"}
_STYLE: Any = {
    "text.parse_math": False,  # titles may hold file names, and those may hold `$`
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pcenhance",  # the same results give the same bytes
    "font.size": 9,
}


@dataclass(frozen=True)
class Panel:
    curves: Sequence[Curve]
    metric: str
    title: str = ""


def plot(panels: Sequence[Panel]) -> bytes:
    """The panels side by side, over one legend."""
    with matplotlib.rc_context(_STYLE):
        labels = {curve.series.label for panel in panels for curve in panel.curves}
        legend_inches = 0.2 * math.ceil(len(labels) / len(panels))
        figure = Figure((4.8 * len(panels), 3.5 + legend_inches), layout="constrained")
        every = (curve.series for panel in panels for curve in panel.curves)
        given = sorted({series.method for series in every if series.settings == GIVEN})
        lines: dict[object, Artist] = {}
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(1, len(panels), place)
            _draw(axes, panel, given)
            lines |= {drawn.get_label(): drawn for drawn in axes.lines}
        figure.legend(
            handles=list(lines.values()),
            loc="outside lower center",
            ncols=len(panels),
            frameon=False,
            handlelength=3.5,
            fontsize=8,
        )
        data = io.BytesIO()
        figure.savefig(data, format="svg", metadata={"Date": None, "Creator": None})
    return data.getvalue()


def _draw(axes: Axes, panel: Panel, given: Sequence[str]) -> None:
    for curve in panel.curves:
        sizes, qualities = line(curve, "bpp", panel.metric)
        if qualities:
            measured = [size in values(curve, "bpp") for size in sizes]
            axes.plot(sizes, qualities, markevery=measured, **_look(curve.series, given))
    bits = "All bits" if panel.curves[0].series.colour else "Geometry bits"
    unit = " PSNR, dB" if panel.metric.endswith("psnr") else ""
    axes.set(title=panel.title, xlabel=f"{bits} per point", ylabel=METRICS[panel.metric] + unit)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)


def _look(series: Series, given: Sequence[str]) -> dict[str, Any]:
    """Colour tells the method, the marker its settings, and the line its enhancement."""
    if series.settings == GIVEN:
        colour, marker = _GIVEN_LOOKS[given.index(series.method) % len(_GIVEN_LOOKS)]
    else:
        colour, marker = _COLOURS[series.method], _MARKERS[series.settings]
    return {
        "label": series.label,
        "color": colour,
        "marker": marker,
        "markerfacecolor": "white" if series.settings == "paper" else colour,
        "markersize": 4,
        "linestyle": _LINES[series.enhance],
        "linewidth": 1.2,
    }
