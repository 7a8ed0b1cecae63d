"""Measured clouds as tables to train the row coder on, each varied in ways that real files vary."""

import csv
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.codecs import rows
from pcenhance.codecs.rows.surveys import SURVEY_NETWORKS
from pcenhance.errors import InputError
from pcenhance.grid import morton
from pcenhance.io import READABLE, read
from pcenhance.nn.weights import Model
from pcenhance.roles import RGB, XYZ, Role, role_of
from pcenhance.training.rows_flights import flown

_ROWS = 16_000
_VARIANTS = {"survey": 14, "other": 4}
_HELD_OUT = 7
"""One site in this many is for validation."""


@dataclass(frozen=True, eq=False)
class Table:
    columns: dict[str, np.ndarray]
    width: int = 0
    networks: tuple[str, ...] | None = None
    """If given, only these networks may learn from it."""

    @classmethod
    def of(cls, cloud: PointCloud) -> "Table":
        xyz, rgb, properties = cloud.rows()
        if cloud.lattice is not None:
            xyz = cloud.lattice.nearest(xyz).astype(np.int64)
        columns = dict(zip(XYZ, xyz.T, strict=True))
        if rgb is not None:
            columns |= zip(RGB, rgb.T, strict=True)
        return cls(columns | dict(properties), cloud.width)

    @property
    def count(self) -> int:
        return len(self.columns["x"])

    def taken(self, which: np.ndarray | slice) -> "Table":
        return Table({name: values[which] for name, values in self.columns.items()})

    def changed(self, **columns: np.ndarray) -> "Table":
        return replace(self, columns=self.columns | columns)

    def described(self) -> list[rows.Column]:
        roles = dict.fromkeys(XYZ, Role.POSITION) | dict.fromkeys(RGB, Role.COLOUR)
        return [
            rows.Column(name, values.dtype, roles.get(name, role_of(name)))
            for name, values in self.columns.items()
        ]

    def examples(self, model: Model) -> Iterator[tuple[str, np.ndarray]]:
        """What each network is shown of this table. It does not depend on the model's weights."""
        found: list[tuple[str, np.ndarray]] = []
        values = list(self.columns.values())
        rows.encode(model, self.described(), values, width=self.width, examples=found)
        for name, examples in found:
            if self.networks is None or name in self.networks:
                yield name, examples[examples.any(axis=1)]


def split_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Files to train on and to validate on. A `SOURCES.tsv` can say which files share a site."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in READABLE)
    sites = {path: path.stem for path in paths}
    for sources in folder.rglob("SOURCES.tsv"):
        with sources.open(encoding="utf-8") as file:
            for line in csv.DictReader(file, delimiter="\t"):
                if (path := sources.parent / line.get("file", "")) in sites and line.get("site"):
                    sites[path] = line["site"]
    order = sorted(set(sites.values()), key=lambda site: zlib.crc32(site.encode()))
    if len(order) < 2:
        raise InputError(f"{folder} must hold clouds from at least two sites")
    held = set(order[::_HELD_OUT])
    return [p for p in paths if sites[p] not in held], [p for p in paths if sites[p] in held]


def variants(path: Path, rng: np.random.Generator) -> Iterator[Table]:
    whole = Table.of(read(path))
    survey = "return_number" in whole.columns and np.ptp(whole.columns["return_number"]) > 0
    count = _VARIANTS["survey" if survey else "other"] if whole.count > 2 * _ROWS else 2
    for turn in range(count):
        yield _varied(whole, rng, survey) if turn else _crop(whole, rng, _ROWS)


def blobs(rng: np.random.Generator) -> Table:
    """Like Gaussian splats: rows in no order, whose many columns share causes and a scale."""
    count, causes = int(rng.integers(2000, 8000)), int(rng.integers(2, 8))
    centres = rng.normal(size=(int(rng.integers(5, 500)), 3 + causes))
    shared = centres[rng.integers(len(centres), size=count)]
    places = shared[:, :3] + rng.normal(size=(count, 3)) * rng.uniform(0.02, 0.3)
    if rng.random() < 0.25:
        places = rng.random((count, 3)) * rng.lognormal(size=3)
    hidden = shared[:, 3:] * rng.uniform(0, 1) + rng.normal(size=(count, causes))
    scales = rng.lognormal(0, rng.uniform(0, 0.8), count)
    columns = dict(zip(XYZ, places.T, strict=True))
    for at in range(12):
        own = rng.standard_t(rng.uniform(3, 30), count) * 10 ** rng.uniform(-1, 0.5)
        values = (hidden[:, rng.integers(causes)] * rng.normal() + own) * scales
        if rng.random() < 0.2:
            values = np.tanh(values / values.std() + rng.normal())
        elif rng.random() < 0.1:
            values = rng.random(count)
        columns[f"f{at}"] = values + rng.choice([0, 0, rng.normal() * 5])
    return Table({name: values.astype(np.float32) for name, values in columns.items()})


def _crop(table: Table, rng: np.random.Generator, count: int) -> Table:
    if table.width == 0 and {"row", "col"} <= table.columns.keys():
        table = _as_image(table)
    line = table.width or 1
    start = rng.integers(max(table.count - count, 0) // line + 1) * line
    return replace(table.taken(slice(start, start + count // line * line)), width=table.width)


def _as_image(table: Table) -> Table:
    down, across = (table.columns[name].astype(np.int64) for name in ("row", "col"))
    width, columns = int(across.max()) + 1, {}
    for name in table.columns.keys() - {"row", "col"}:
        values = table.columns[name]
        columns[name] = np.full(
            (down.max() + 1) * width, np.nan if name in XYZ else 0, values.dtype
        )
        columns[name][down * width + across] = values
    return Table({name: columns[name] for name in table.columns if name in columns}, width)


def _varied(whole: Table, rng: np.random.Generator, survey: bool) -> Table:
    if whole.columns["x"].dtype.kind == "f":
        table = _crop(whole, rng, 2 * _ROWS)
        if table.width or rng.random() < 0.4:
            return table
        if "red" in table.columns and rng.random() < 0.6:
            return _voxelised(table, rng)
        if "ring" in table.columns and rng.random() < 0.6:
            table = _crop(
                whole.taken(np.argsort(whole.columns["ring"], kind="stable")), rng, 2 * _ROWS
            )
        return _rescaled(table, rng, 10 ** rng.uniform(2.3, 3.3), turn=False)

    thinning = int(rng.choice([1, 1, 2, 3, 5])) if survey else 1
    table = _crop(whole, rng, _ROWS * thinning**2)
    table = _crop(_thinned(table, rng, thinning), rng, _ROWS) if survey else table
    if survey and "gps_time" in table.columns and rng.random() < 0.45:
        return Table(flown(table.columns, rng), networks=SURVEY_NETWORKS[1:])
    if rng.random() < 0.6:
        step = np.median(np.abs(np.diff(table.columns["x"])) + np.abs(np.diff(table.columns["y"])))
        table = _rescaled(table, rng, min(2 ** rng.uniform(2, 8) / (step + 1), 0.7), turn=True)
    if "intensity" in table.columns and rng.random() < 0.6:
        intensity = table.columns["intensity"]
        scale = min(2 ** rng.uniform(4.5, 9) / (np.percentile(intensity, 98) + 1), 1)
        table = table.changed(intensity=(intensity * scale).astype(intensity.dtype))
    order = rng.random()
    if order < 0.06:
        return table.taken(rng.permutation(table.count))
    if order < 0.2:
        return Table({name: values for name, values in table.columns.items() if name != "gps_time"})
    return table


def _thinned(table: Table, rng: np.random.Generator, every: int) -> Table:
    """As from a slower scanner: fewer pulses and lines, and perhaps fewer returns of each pulse."""
    number = table.columns["return_number"].astype(np.int64)
    starts = np.diff(number, prepend=99) <= 0
    keep = np.cumsum(starts) % every == 0
    if "gps_time" in table.columns:
        steps = np.abs(np.diff(table.columns["gps_time"], prepend=0))
        lines = np.cumsum(steps > 64 * np.median(steps[starts]))
        if lines[-1] > 8 * every:
            keep &= lines % every == 0
    if rng.random() < 0.15:
        keep &= rng.random(starts.sum() + 1)[np.cumsum(starts)] < rng.uniform(0.3, 0.9)
    total = table.columns.get("number_of_returns", number)
    kind = rng.random()
    if kind < 0.12:
        keep &= number >= total
    elif kind < 0.3:
        keep &= (number >= total) | (number == 1)
        table = table.changed(
            return_number=np.minimum(number, 2), number_of_returns=np.minimum(total, 2)
        )
    return table.taken(keep) if keep.sum() > 1000 else table


def _voxelised(table: Table, rng: np.random.Generator) -> Table:
    """In Morton order, as the properties of a tile of voxels are."""
    xyz = np.stack([table.columns[name] for name in XYZ], axis=1).astype(np.float64)
    xyz -= xyz.min(axis=0)
    xyz = (xyz * 2 ** rng.uniform(8, 10) / xyz.max()).astype(np.int64)
    _, first = np.unique(morton.to_keys(xyz), return_index=True)
    return table.changed(**dict(zip(XYZ, xyz.T, strict=True))).taken(first)


def _rescaled(table: Table, rng: np.random.Generator, scale: float, *, turn: bool) -> Table:
    x, y, z = (table.columns[name] * np.float64(scale) for name in XYZ)
    angle = rng.uniform(0, 2 * np.pi) if turn else 0
    turned = x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle), z
    return table.changed(**{name: np.rint(axis) for name, axis in zip(XYZ, turned, strict=True)})
