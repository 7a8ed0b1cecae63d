#!/usr/bin/env python3
"""Turn the RESULTS (a results.json from `pcenhance bench`) into the documentation's figures.

It fills the tables between the markers in results.md, and writes images/loot.svg and a compact
results.json, which can be given as RESULTS in turn. A table that lacks points is left as it is.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path

import click

from pcenhance.io import atomic_output
from pcenhance.metrics.bd import bd_psnr, bd_rate
from pcenhance.report import analysis
from pcenhance.report.analysis import GEOMETRY_METRICS, MARGIN_METRICS, METRICS, Delta, values
from pcenhance.report.plan import METHODS, OURS, Series
from pcenhance.report.plots import Panel, plot
from pcenhance.report.results import Cloud, Curve, Point, Results, from_json, to_json
from pcenhance.report.tables import delta_text, mean, number

NAMES = {
    "longdress_vox10_1051": "longdress",
    "loot_vox10_1200": "loot",
    "redandblack_vox10_1450": "redandblack",
    "soldier_vox10_0536": "soldier",
    **{f"{name}9_frame0000": name for name in ("andrew", "david", "phil", "ricardo", "sarah")},
    "ricardo9_frame0001": "ricardo, frame 1",
    "shoe_vox10": "shoe",
    "head_vox10": "head",
    "venus_vox10": "Venus",
    "lunch_bag_vox10": "lunch bag",
    "guanyin": "Guanyin",
    "scannet_scene0011_00": "ScanNet room",
    "kitti_11_000000": "KITTI sweep",
    "autzen_trim": "Autzen",
    "pcl_five_people": "five people",
}
"""By each file's stem."""
SETS = {
    "8i": ["longdress", "loot", "redandblack", "soldier"],
    "MVUB": ["andrew", "david", "phil", "ricardo", "sarah"],
    **{name: [name] for name in ("Guanyin", "ScanNet room", "KITTI sweep")},
}
COLOUR_SET = ["loot", "ricardo, frame 1", "shoe", "head", "Venus", "lunch bag"]

# Published figures, for comparison.
UGAE = {
    "8i": (Delta(-89.0, 9.91), Delta(-79.3, 7.98)),
    "MVUB": (Delta(-91.4, 8.80), Delta(-80.7, 6.57)),
}
UNICORN_V3_LOOT = (0.0415, 0.0623, 0.1376, 0.1987), (70.72, 72.75, 75.31, 77.36)  # bpp, D1 dB

Clouds = dict[str, Cloud]
Rows = Iterator[Sequence[str]]
"""The heads, then the rows. A row or column with no figure is left out."""


def group(clouds: Clouds, names: Sequence[str]) -> list[Cloud]:
    """All of them or none, since the mean of part of a set would mislead."""
    return [clouds[name] for name in names] if clouds.keys() >= set(names) else []


def of_loot(clouds: Clouds, *series: object) -> Curve | None:
    return clouds["loot"].curve(Series(*series)) if "loot" in clouds else None


def against_plain(
    members: Sequence[Cloud], series: Series, metric: str, pairs: str = "paper"
) -> str:
    return delta_text([analysis.delta(cloud, series, metric, pairs) for cloud in members], metric)


def against_trisoup(members: Sequence[Cloud], series: Series, metric: str) -> str:
    anchor = Series("trisoup", "mpeg", series.colour)
    deltas = [analysis.between(c.curve(anchor), c.curve(series), metric) for c in members]
    return delta_text(deltas, metric)


def geometry(clouds: Clouds) -> Rows:
    yield ["", "D1 BD-rate / BD-PSNR", "D2 BD-rate / BD-PSNR"]
    for name, members in SETS.items():
        found = group(clouds, members)
        for codec in OURS:
            series = Series(codec, "paper", False)
            cells = [against_plain(found, series, metric) for metric in GEOMETRY_METRICS]
            yield [f"{name}, {lower(METHODS[codec])}", *cells]
        if name in UGAE and any(cells):
            yield [f"{name}, as UGAE reports", *(delta_text([d], "d1_psnr") for d in UGAE[name])]


def trisoup(clouds: Clouds) -> Rows:
    yield ["Against Trisoup", "D1 BD-rate / BD-PSNR", "D2 BD-rate / BD-PSNR"]
    for name, members in SETS.items():
        for codec in OURS:
            series, found = Series(codec, "paper", False), group(clouds, members)
            cells = [against_trisoup(found, series, metric) for metric in GEOMETRY_METRICS]
            yield [f"{name}, {lower(METHODS[codec])}", *cells]


def loot_points(clouds: Clouds) -> Rows:
    yield ["", *Series("plain", "paper", False).recipes()]
    for method in ("plain", *OURS):
        if curve := of_loot(clouds, method, "paper", False):
            yield [f"{METHODS[method]}, bpp", *(f"{p.bpp:.4f}" for p in curve.points)]
            yield [f"{METHODS[method]}, D1 dB", *(number(p.d1_psnr, ".2f") for p in curve.points)]


def unicorn(clouds: Clouds) -> Rows:
    def listed(*columns: Sequence[float]) -> str:
        return "; ".join(map(lambda bpp, db: f"{bpp:.4f}, " + number(db, ".2f"), *columns))

    yield ["loot", "Points: bpp, D1 dB", "D1 BD-rate / BD-PSNR"]
    curves = [of_loot(clouds, "builtin", settings, False) for settings in ("scales", "ladder")]
    if any(curves):
        yield ["Unicorn v3, as published", listed(*UNICORN_V3_LOOT), ""]
    for curve in filter(None, curves):
        ours = values(curve, "bpp"), values(curve, "d1_psnr")
        gap = Delta(bd_rate(*UNICORN_V3_LOOT, *ours), bd_psnr(*UNICORN_V3_LOOT, *ours))
        yield [curve.series.label, listed(*ours), delta_text([gap], "d1_psnr")]


def colour(clouds: Clouds) -> Rows:
    yield ["", *(f"{METHODS[c]}, {what}" for c in OURS for what in ("Y BD-rate / BD-PSNR", "PoAE"))]
    for name, members in colour_rows(clouds):
        row = [name]
        for codec in OURS:
            gain = mean([analysis.poae_gain(cloud, codec) for cloud in members])
            row += [against_plain(members, Series(codec, "paper", True), "y_psnr")]
            row += [number(gain, "+.2f", " dB")]
        yield row


def raht(clouds: Clouds) -> Rows:
    yield ["", "YUV BD-rate / BD-PSNR", "Y BD-rate / BD-PSNR"]
    for name, members in colour_rows(clouds):
        deltas = {m: [analysis.colour_delta(c, m) for c in members] for m in ("yuv_psnr", "y_psnr")}
        yield [name, *(delta_text(found, metric) for metric, found in deltas.items())]


def colour_rows(clouds: Clouds) -> list[tuple[str, list[Cloud]]]:
    rows = [(name, group(clouds, [name])) for name in COLOUR_SET]
    return [*rows, ("Mean", group(clouds, COLOUR_SET))]


def ladder(clouds: Clouds) -> Rows:
    anchors = "the paper's pairs", "the octree's best pairs", "Trisoup"
    yield ["loot, Y BD-rate / BD-PSNR", *(f"Against {anchor}" for anchor in anchors)]
    loot = group(clouds, ["loot"])
    curves = [Series(codec, settings, True) for settings in ("ladder", "paper") for codec in OURS]
    for series in (*curves, Series("plain", "best", True)):
        cells = [against_plain(loot, series, "y_psnr", pairs) for pairs in ("paper", "best")]
        yield [series.label, *cells, against_trisoup(loot, series, "y_psnr")]


def ladder_points(clouds: Clouds) -> Rows:
    curves = {c: curve for c in OURS if (curve := of_loot(clouds, c, "ladder", True))}
    figures = ("bpp", "D1 dB", "Y dB")
    heads = (f"{METHODS[codec]}, {what}" for codec in curves for what in figures)
    yield ["Quality", "Scale", "QP", "See-through", *heads]
    for points in zip(*(curve.points for curve in curves.values()), strict=True):
        row = [points[0].step.removeprefix("quality "), points[0].scale, str(points[0].qp)]
        shares = [point.see_through for point in points if point.see_through is not None]
        row += [number(max(shares, default=None), ".2%")]
        for point in points:
            row += [f"{point.bpp:.4f}", number(point.d1_psnr, ".2f"), number(point.y_psnr, ".2f")]
        yield row


def lossless(clouds: Clouds) -> Rows:
    others = ("builtin", "draco")
    yield [
        "",
        "Plain TMC13, bpp",
        *(f"{METHODS[m]}, {x}" for m in others for x in ("bpp", "share")),
    ]
    rows = [(f"{name}, geometry", members, False) for name, members in SETS.items()]
    for name, members, coloured in (*rows, ("loot, with colour", ["loot"], True)):
        found, figures = group(clouds, members), []
        for method in ("plain", *others):
            curves = [cloud.curve(Series(method, "lossless", coloured)) for cloud in found]
            figures.append(mean([mean(values(curve, "bpp")) for curve in curves]))
            if method in others:
                figures.append(
                    mean([analysis.lossless_share(c, method, colour=coloured) for c in found])
                )
        yield [name, *(number(figure, ".3f") for figure in figures)]


def margins(clouds: Clouds) -> Rows:
    columns = [(codec, metric) for codec in OURS for metric in MARGIN_METRICS]
    yield ["dB", *(f"{METHODS[codec]}, {METRICS[metric]}" for codec, metric in columns)]
    every = {
        name: [analysis.margin(c, *column) for column in columns] for name, c in clouds.items()
    }
    known = ([x for x in column if x is not None] for column in zip(*every.values(), strict=True))
    every["Least"] = [min(column, default=None) for column in known]
    for name, figures in every.items():
        yield [name, *(number(figure, "+z.2f") for figure in figures)]


def draco(clouds: Clouds) -> Rows:
    yield ["D1 BD-rate / BD-PSNR", "Draco against plain TMC13", "Built-in codec against Draco"]
    theirs, ours = (Series(method, "paper", False) for method in ("draco", "builtin"))
    for name, members in SETS.items():
        found = group(clouds, members)
        deltas = [analysis.between(c.curve(theirs), c.curve(ours), "d1_psnr") for c in found]
        yield [name, against_plain(found, theirs, "d1_psnr"), delta_text(deltas, "d1_psnr")]


TABLES: dict[str, Callable[[Clouds], Rows]] = {
    table.__name__: table
    for table in (
        *(geometry, trisoup, loot_points, unicorn, draco),
        *(colour, raht, ladder, ladder_points, lossless, margins),
    )
}


def lower(label: str) -> str:
    return label.replace("Built-in", "built-in")


def markdown(rows: Rows) -> str | None:
    heads, *body = rows
    if not (body := [row for row in body if any(row[1:])]):
        return None
    used = [place for place in range(len(heads)) if any(row[place] for row in body)]
    heads, *body = ([row[place] for place in used] for row in (heads, *body))
    first, *rest = (f"| {' | '.join(row)} |\n".replace("|  |", "| |") for row in (heads, *body))
    return "".join([first, "|---" * len(heads) + "|\n", *rest])


def loot_plot(clouds: Clouds) -> bytes | None:
    colours = [(codec, "ladder") for codec in OURS] + [("plain", "best"), ("plain", "paper")]
    shapes = [(method, "paper") for method in (*OURS, "plain")]
    y = [of_loot(clouds, *series, True) for series in (*colours, ("trisoup", "mpeg"))]
    d1 = [of_loot(clouds, *series, False) for series in (*shapes, ("trisoup", "mpeg"))]
    if not all([*y, *d1]):
        return None
    return plot([Panel(y, "y_psnr", "loot: colour"), Panel(d1, "d1_psnr", "loot: geometry")])


def compact(results: Results) -> bytes:
    """Without times and memory, which the tables do not use; a curve to a line."""
    costs = (f.name for f in fields(Point) if f.name.startswith(("encode_", "decode_")))
    blank = dict.fromkeys([*costs, "threads", "picture"])

    def slim(curve: Curve) -> Curve:
        return replace(curve, points=tuple(replace(point, **blank) for point in curve.points))

    clouds = tuple(replace(c, curves=tuple(map(slim, c.curves))) for c in results.clouds)
    return re.sub(rb'(?=\{"(?:name|series)":)', b"\n", to_json(replace(results, clouds=clouds)))


@click.command(help=__doc__)
@click.argument(
    "source", metavar="RESULTS", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--docs",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=Path(__file__).resolve().parent.parent / "docs",
    help="The folder of results.md.  [default: this checkout's]",
)
def main(source: Path, docs: Path) -> None:
    try:
        results = from_json(Results, source.read_bytes())
    except ValueError as error:
        raise click.ClickException(f"{source} is not a results.json from bench") from error
    found = {Path(cloud.name).stem: cloud for cloud in results.clouds}
    if len(found) < len(results.clouds):
        raise click.ClickException(f"{source} has two clouds of one name")
    clouds = {NAMES.get(stem, stem): found[stem] for stem in {**NAMES, **found} if stem in found}

    text = (docs / "results.md").read_text(encoding="utf-8")
    for name, rows in TABLES.items():
        before, start, rest = text.partition(f"<!-- table: {name} -->\n")
        _, end, after = rest.partition("<!-- end -->")
        if not (start and end):
            raise click.ClickException(f"results.md has no markers for the table {name}")
        if table := markdown(rows(clouds)):
            text = f"{before}{start}\n{table}\n{end}{after}"
        else:
            click.echo(f"No points for the table {name}: it is left as it is", err=True)
    outputs = {"results.md": text.encode(), "results.json": compact(results)}
    if svg := loot_plot(clouds):
        (docs / "images").mkdir(exist_ok=True)
        outputs["images/loot.svg"] = svg
    else:
        click.echo("No points for the plot: it is left as it is", err=True)
    for name, data in outputs.items():
        with atomic_output(docs / name, force=True) as file:
            file.write(data)


if __name__ == "__main__":
    main()
