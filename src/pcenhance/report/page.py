"""The HTML report: one file that needs nothing else."""

import base64
from collections.abc import Callable, Iterator

import jinja2

from pcenhance.report import plan, tables
from pcenhance.report.analysis import COLOUR_METRICS, GEOMETRY_METRICS, values
from pcenhance.report.plots import Panel, plot
from pcenhance.report.results import Cloud, Results

Pictures = Callable[[str], bytes | None]


def page(results: Results, pictures: Pictures) -> bytes:
    """`pictures` gives the JPEG that a point names."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pcenhance.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    means = []
    for colour in (False, True):
        clouds = [cloud for cloud in results.clouds if tables.lossy_curves(cloud, colour=colour)]
        for make in tables.bd_table, tables.rivals_table:
            if len(clouds) > 1 and (table := make(clouds, colour=colour)).rows:
                means.append((len(clouds), table))
    sections = [
        {
            "cloud": cloud,
            "plots": [_address("svg+xml", svg) for svg in _plots(cloud)],
            "tables": [*tables.cloud_tables(cloud), tables.cost_table(cloud)],
            "pictures": list(_pictures(cloud, pictures)),
            "points": [tables.point_table(curve) for curve in cloud.curves],
        }
        for cloud in results.clouds
    ]
    template = environment.get_template("report.html.j2")
    return template.render(
        identities=results.identities, means=means, sections=sections, rate=plan.PICTURED
    ).encode()


def _plots(cloud: Cloud) -> Iterator[bytes]:
    for raw in (False, True):
        for colour in (False, True):
            curves = tables.lossy_curves(cloud, colour=colour, raw=raw)
            metrics = COLOUR_METRICS if colour else GEOMETRY_METRICS
            if raw and colour:  # these have no geometry-only twins
                metrics = GEOMETRY_METRICS + metrics
            panels = [
                Panel(curves, metric, "The raw scan" * raw)
                for metric in metrics
                if any(values(curve, metric) for curve in curves)
            ]
            yield from (plot(panels[at : at + 2]) for at in range(0, len(panels), 2))


def _pictures(cloud: Cloud, pictures: Pictures) -> Iterator[tuple[list[str], str]]:
    """Each picture's captions and address. Methods that decode to the same cloud share one."""
    captions: dict[str, list[str]] = {}
    drawn = [
        (curve.series, point, point.picture)
        for curve in cloud.curves
        for point in curve.points
        if point.picture and curve.series.settings in ("paper", "mpeg")
    ]
    colour = any(series.colour for series, _, _ in drawn)
    for series, point, key in drawn:
        if series.colour == colour:
            name = plan.METHODS[series.method] + ", on the raw scan" * series.raw
            captions.setdefault(key, []).append(f"{name}: {point.bpp:.4g} bpp")
    for key, caption in captions.items():
        if data := pictures(key):
            yield caption, _address("jpeg", data)


def _address(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
