"""A user's own curves: figures from a CSV file, which a report shows beside the measured ones."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pcenhance.errors import InputError
from pcenhance.report.analysis import COLOUR_METRICS, METRICS
from pcenhance.report.plan import GIVEN, Series
from pcenhance.report.results import Cloud, Curve, Given, GivenRow, Point, printable

_SIZES = ("bytes", "bpp")
_FIGURES = (*METRICS, "u_psnr", "v_psnr", "see_through")
_MOST_BYTES = 1 << 20
_LARGEST = 1e15


def read(path: Path, sources: Sequence[Path]) -> Given:
    """Each row must be about one of the `sources`."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise InputError(f"{path} is over the limit of {_MOST_BYTES:,} bytes for curves")
        reader = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8") from error
    lines = [(number, cells) for number, cells in lines if any(cells)]
    heads = [head.lower() for head in lines[0][1]] if lines else []
    if len(lines) < 2 or not ({*heads} & {*_SIZES} and {*heads} & {*METRICS}):
        raise InputError(
            f"{path} needs rows under a first line that names, with commas between, bytes or bpp "
            f"and some of {', '.join(METRICS)}"
        )
    rows = []
    for number, cells in lines[1:]:
        where = f"{path}, line {number}"
        if any(cells[len(heads) :]):
            raise InputError(f"{where} has more cells than the first line")
        rows.append(_Line(where, dict(zip(heads, cells, strict=False))).row(path.stem, sources))
    return Given(tuple(rows))


def curves(given: Sequence[Given], cloud: Cloud) -> list[Curve]:
    """Those of one cloud, each in order of size."""
    found, points = dict[Series, list[Point]](), (cloud.voxels or cloud.raw).points
    for row in (row for each in given for row in each.rows if row.cloud == cloud.name):
        figures = dict(row.figures)
        size = figures.pop("bytes", None) or figures["bpp"] * points / 8
        figures["bpp"] = round(8 * size / points, 6)
        point = Point(bytes=max(round(size), 1), **figures)  # type: ignore[arg-type]
        series = Series(row.method, GIVEN, any(name in figures for name in COLOUR_METRICS))
        found.setdefault(series, []).append(point)
    return [Curve(s, tuple(sorted(each, key=lambda p: p.bytes))) for s, each in found.items()]


@dataclass(frozen=True)
class _Line:
    where: str
    cells: Mapping[str, str]

    def row(self, method: str, sources: Sequence[Path]) -> GivenRow:
        figures = {name: self._number(name) for name in _SIZES + _FIGURES if self.cells.get(name)}
        if not (figures.keys() & {*_SIZES} and figures.keys() & {*METRICS}):
            raise InputError(f"{self.where} needs both a size and a quality")
        name = self.cells.get("cloud", "")
        meant = [source for source in sources if name in ("", source.name, source.stem)]
        if len(meant) != 1:
            raise InputError(
                f"{self.where} must have one of the clouds given in its cloud column, not {name!r}"
            )
        return GivenRow(
            printable(meant[0].name), printable(self.cells.get("method") or method), figures
        )

    def _number(self, name: str) -> float:
        try:
            value = float(self.cells[name])
        except ValueError:
            value = math.nan
        exact = name.endswith("psnr") and value == math.inf
        if not (exact or abs(value) < _LARGEST) or (name in _SIZES and value <= 0):
            kind = "a positive number" if name in _SIZES else "a number"
            raise InputError(f"{self.where}: {name} must be {kind}, not {self.cells[name]!r}")
        return value
