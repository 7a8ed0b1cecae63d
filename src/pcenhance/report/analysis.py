"""Comparing a cloud's curves."""

import math
import statistics
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pcenhance.metrics import bd
from pcenhance.report.plan import OURS, Series
from pcenhance.report.results import Cloud, Curve

METRICS = {
    "d1_psnr": "D1",
    "d2_psnr": "D2",
    "y_psnr": "Y",
    "yuv_psnr": "YUV",
    "pcqm": "PCQM",
    "iw_ssim": "IW-SSIMp",
}
GEOMETRY_METRICS, COLOUR_METRICS = tuple(METRICS)[:2], tuple(METRICS)[2:]
MARGIN_METRICS = tuple(METRICS)[:3]
_LONG_EDGE = 2
"""A ratio of sizes. Neighbouring QPs are nearer, so such an edge passes over other pairs."""


@dataclass(frozen=True)
class Delta:
    """Each is `None` where the curves do not overlap."""

    rate: float | None
    """BD-rate, in percent."""
    gain: float | None
    """BD-PSNR, or its like in the metric's own unit; positive is better."""


def delta(cloud: Cloud, series: Series, metric: str, against: str = "paper") -> Delta | None:
    """Against plain TMC13 at the paper's pairs or its best, on whole streams of the same kind."""
    return between(
        cloud.curve(Series("plain", against, series.colour)), cloud.curve(series), metric
    )


def colour_delta(cloud: Cloud, metric: str) -> Delta | None:
    """The built-in colour coder against TMC13's RAHT, on colour bytes and the original geometry."""
    builtin, tmc13 = (cloud.curve(Series(codec, "qps", True, "none")) for codec in OURS)
    return between(tmc13, builtin, metric, "colour_bytes")


def poae_gain(cloud: Cloud, codec: str) -> float | None:
    """The mean rise in Y over the paper's pairs, in dB."""
    curves = [cloud.curve(Series(codec, "paper", True, stage)) for stage in ("all", "geometry")]
    with_it, without = (values(curve, "y_psnr") for curve in curves)
    return statistics.fmean(with_it) - statistics.fmean(without) if with_it and without else None


def margin(cloud: Cloud, codec: str, metric: str) -> float | None:
    """The least height above the curve of `--enhance none`, for the cloud as a user codes it."""
    series = Series(codec, "paper", cloud.coloured, raw=cloud.voxelised)
    curves = cloud.curve(replace(series, enhance="none")), cloud.curve(series)
    columns = [values(curve, name) for curve in curves for name in ("bytes", metric)]
    return bd.least_margin(*columns) if all(columns) else None


def lossless_share(cloud: Cloud, method: str, *, colour: bool) -> float | None:
    """Of plain TMC13's bytes."""
    ours, plain = (cloud.curve(Series(name, "lossless", colour)) for name in (method, "plain"))
    return ours.points[0].bytes / plain.points[0].bytes if ours and plain else None


def values(curve: Curve | None, name: str) -> list[float]:
    """One figure of each point, or none unless every point has it."""
    found = [getattr(point, name) for point in curve.points] if curve else []
    return [] if None in found else found


def line(curve: Curve | None, size: str, metric: str) -> tuple[list[float], list[float]]:
    """The sizes and qualities to interpolate: a curve's points, and more on a hull's long edges.

    Those edges are straight in rate. Over log rate they would bulge far above every real pair.
    """
    sizes, qualities = values(curve, size), values(curve, metric)
    if not (curve and curve.series.settings == "best" and qualities):
        return sizes, qualities
    filled = sizes[:1]
    for low, high in pairwise(sizes):
        pieces = math.ceil(4 * math.log2(high / low)) if high > _LONG_EDGE * low else 1
        filled += np.geomspace(low, high, pieces + 1)[1:].tolist()
    return filled, np.interp(filled, sizes, qualities).tolist()


def between(
    anchor: Curve | None, curve: Curve | None, metric: str, size: str = "bytes"
) -> Delta | None:
    """The BD figures of one curve against another, if both have the metric."""
    columns = [*line(anchor, size, metric), *line(curve, size, metric)]
    if anchor is curve or not all(columns):
        return None
    if metric == "pcqm":  # the one metric that falls as quality rises
        columns[1::2] = ([-value for value in column] for column in columns[1::2])
    return Delta(bd.bd_rate(*columns), bd.bd_psnr(*columns))
