"""A benchmark's results, and their JSON and CSV forms."""

import csv
import io
from dataclasses import asdict, dataclass, fields
from fractions import Fraction
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, with_config

from pcenhance.report.plan import Series

T = TypeVar("T")
_json_safe = with_config(ConfigDict(ser_json_inf_nan="strings"))  # JSON has no infinity


@_json_safe
@dataclass(frozen=True, kw_only=True)
class Point:
    """One real encode and decode, or a user's figures. docs/bench.md defines the figures."""

    step: str = ""
    scale: str = ""
    qp: int | float | None = None
    bytes: int
    bpp: float
    colour_bytes: int | None = None
    decoded_points: int | None = None
    d1_psnr: float | None = None
    d2_psnr: float | None = None
    see_through: float | None = None
    y_psnr: float | None = None
    u_psnr: float | None = None
    v_psnr: float | None = None
    yuv_psnr: float | None = None
    pcqm: float | None = None
    iw_ssim: float | None = None
    encode_seconds: float | None = None
    encode_cpu_seconds: float | None = None
    encode_mb: float | None = None
    decode_seconds: float | None = None
    decode_cpu_seconds: float | None = None
    decode_mb: float | None = None
    threads: int | None = None
    picture: str | None = None
    """The name of its rendering in the store."""


@dataclass(frozen=True)
class Curve:
    series: Series
    points: tuple[Point, ...]


@dataclass(frozen=True)
class Input:
    """A cloud as the methods were given it."""

    digest: str
    points: int
    peak: float


@dataclass(frozen=True, kw_only=True)
class Cloud:
    name: str
    coloured: bool
    raw: Input
    voxels: Input | None = None
    """Equal to `raw` if the points already are voxels; `None` if they fit no grid."""
    whole: Input | None = None
    """With its properties, and all else that its file held."""
    voxel_size: float
    """In the cloud's units."""
    planar: bool
    """Whether plain TMC13 had planar mode on."""
    curves: tuple[Curve, ...] = ()

    @property
    def voxelised(self) -> bool:
        return self.raw != self.voxels

    def curve(self, series: Series) -> Curve | None:
        return next((curve for curve in self.curves if curve.series == series), None)


@_json_safe
@dataclass(frozen=True)
class Results:
    identities: dict[str, str]
    """Of this package, its models, tmc3, DracoPy and lazrs."""
    clouds: tuple[Cloud, ...]


@_json_safe
@dataclass(frozen=True)
class GivenRow:
    cloud: str
    method: str
    figures: dict[str, float]
    """By the names of a `Point`'s fields."""


@_json_safe
@dataclass(frozen=True)
class Given:
    """One file of a user's own curves."""

    rows: tuple[GivenRow, ...]


_ADAPTERS: dict[type, TypeAdapter[Any]] = {
    kind: TypeAdapter(kind) for kind in (Point, Cloud, Given, Results)
}


def to_json(value: Point | Cloud | Given | Results) -> bytes:
    return _ADAPTERS[type(value)].dump_json(value, exclude_none=True) + b"\n"


def from_json(kind: type[T], data: bytes) -> T:
    """Raises a `ValueError` if `data` is not one of that kind."""
    return _ADAPTERS[kind].validate_json(data)


def to_csv(results: Results) -> bytes:
    """A row for each point."""
    about = ["cloud", "points", "peak", "voxel_size"]
    columns = [f.name for kind in (Series, Point) for f in fields(kind) if f.name != "picture"]
    text = io.StringIO()
    writer = csv.DictWriter(text, about + columns, extrasaction="ignore", quoting=csv.QUOTE_ALL)
    writer.writeheader()
    for cloud in results.clouds:
        name = _as_text(cloud.name)
        for curve in cloud.curves:
            given = cloud.voxels if cloud.voxels and not curve.series.raw else cloud.raw
            size = None if curve.series.raw else cloud.voxel_size
            row = dict(zip(about, (name, given.points, given.peak, size), strict=True))
            for point in curve.points:
                scale = point.scale and round(float(Fraction(point.scale)), 6)  # 1/2 is a date
                safe = {"scale": scale, "method": _as_text(curve.series.method)}
                writer.writerow(row | asdict(curve.series) | asdict(point) | safe)
    return text.getvalue().encode()


def printable(name: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts with one of these signs."""
    return "'" * cell.lstrip().startswith(tuple("=+-@")) + cell
