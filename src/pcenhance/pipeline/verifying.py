"""Checking that a stream decodes, and that it is what it promises of its source."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import MismatchError
from pcenhance.grid.rows import as_bits
from pcenhance.pipeline import closeness
from pcenhance.pipeline.decoder.reading import Stream
from pcenhance.pipeline.progress import Progress, part_of, unwatched
from pcenhance.pipeline.regions import Regions
from pcenhance.pipeline.source import PART_ROWS, Source, most_rows, runs
from pcenhance.pipeline.spool import Spool
from pcenhance.pipeline.survey import Survey, hashes_of
from pcenhance.stream.contents import Box, Fidelity, Header, columns_of, fields_of, values_of

_REGION_POINTS = 500_000
_PACKAGING = {"exact.las.zip"}  # how a LAZ file was compressed, which its LAS copy cannot say


@dataclass(frozen=True)
class Verdict:
    points: int
    """Decoded."""
    fidelity: str
    """As in `Description`."""
    compared: bool
    """Whether there was a source."""
    worst: float | None = None
    """The furthest that a point of the source was found to be, in the stream's stated unit."""


def verify(stream: Stream, source: Source | None, progress: Progress = unwatched) -> Verdict:
    """It raises a `StreamError` for damage, and a `MismatchError` for a broken promise."""
    header, fidelity = stream.header, stream.header.promise.fidelity
    verdict = Verdict(stream.points, fidelity.name.lower(), source is not None)
    if source is None:
        return replace(verdict, points=sum(map(len, stream.chunks(progress=progress))))
    _compare_columns(header, source.first)
    worst = None
    if fidelity is Fidelity.RESAMPLED:
        worst = _compare_surfaces(stream, source, progress)
    elif fidelity is Fidelity.UNORDERED:
        if _digest(stream.chunks(progress=progress)) != _digest(source):
            raise MismatchError("the stream's points are not the source's")
    else:
        worst = _compare_rows(header, stream.chunks(progress=progress), source)
    _compare_records(header, source)
    return replace(verdict, worst=worst)


def _compare_columns(header: Header, cloud: PointCloud) -> None:
    ours, theirs = (
        {(c.name, c.width): c.dtype for c in cs} for cs in (header.columns, columns_of(cloud))
    )
    for (name, width), dtype in theirs.items():
        if (name, width) not in ours:
            raise MismatchError(f"the stream lacks {name}: give --drop {name} if that was meant")
        if ours[name, width] != dtype:
            raise MismatchError(
                f"{name} is {ours[name, width]} in the stream, and {dtype} in the source"
            )
    if list(ours) != list(theirs):
        raise MismatchError("the stream has other columns than the source")


def _compare_records(header: Header, source: Source) -> None:
    for name, what in source.unheld().items():
        raise MismatchError(
            f"the stream lacks the {what}: give --drop {shlex.quote(name)} if that was meant"
        )
    fidelity, cloud = header.promise.fidelity, source.last
    if fidelity in (Fidelity.EXACT, Fidelity.ROUNDED) and header.width != cloud.width:
        raise MismatchError("the stream's image has another shape than the source's")
    for key in sorted((header.metadata.keys() | cloud.metadata.keys()) - _PACKAGING):
        promised = fidelity is not Fidelity.RESAMPLED or not key.startswith("exact.")
        if promised and header.metadata.get(key) != cloud.metadata.get(key):
            raise MismatchError(f"the stream does not have the source's header and records ({key})")


def _digest(parts: Iterable[PointCloud]) -> tuple[int, int]:
    rows = total = 0
    for run in runs(parts, PART_ROWS):
        rows, total = rows + run.row_count, total + int(hashes_of(run).sum())
    return rows, total % 2**64


def _compare_rows(header: Header, decoded: Iterator[PointCloud], source: Source) -> float | None:
    promise, length = header.promise, most_rows(source.first, PART_ROWS)
    names, worst, done = [name for column in header.columns for name in column.fields], 0.0, 0
    for ours, theirs in zip_longest(runs(decoded, length), runs(source, length)):
        if ours is None or theirs is None or ours.row_count != theirs.row_count:
            raise MismatchError("the stream and the source have different numbers of points")
        offsets = []
        pairs = zip(fields_of(values_of(ours)), fields_of(values_of(theirs)), strict=True)
        for place, (new, old) in enumerate(pairs):
            changed = as_bits(new) != as_bits(old)
            if not changed.any():
                continue
            with np.errstate(over="ignore", invalid="ignore"):
                errors = np.where(changed, closeness.differences(new, old), 0)
            if place < 3 and promise.distance is not None:
                offsets.append(errors * (promise.metres or (1, 1, 1))[place])
            elif place not in promise.steps:
                _refuse(changed, done, f"{names[place]} differs from the source's")
            else:
                too_far = ~(errors <= promise.steps[place] / 2)
                _refuse(too_far, done, f"{names[place]} is not within its precision")
        if offsets and promise.distance is not None:
            with np.errstate(over="ignore"):
                moves = np.sqrt(np.square(offsets).sum(axis=0))
            _refuse(~(moves <= promise.distance), done, f"a point moves over {promise.distance:g}")
            worst = max(worst, float(moves.max()))
        done += ours.row_count
    return None if promise.distance is None else worst


def _refuse(wrong: np.ndarray, before: int, what: str) -> None:
    if wrong.any():
        raise MismatchError(f"{what}, first in row {before + int(wrong.argmax()) + 1:,}")


def _compare_surfaces(stream: Stream, source: Source, progress: Progress) -> float:
    promise = stream.header.promise
    if (stated := promise.distance) is None:
        raise MismatchError("the stream is lossy and states no error to check: use eval")
    survey = Survey.of(source)
    if survey.digest >> 32 != promise.digest:
        raise MismatchError("the stream was made from other points than the source's")
    decoded, boxes = Spool[np.ndarray](), []
    for number, part in enumerate(stream.chunks(progress=part_of(progress, 0, 2))):
        decoded.add(part.xyz, number)
        boxes.append(Box.around(part.xyz) if len(part) else None)
    regions, worst, misses = Regions(source, survey, _REGION_POINTS), 0.0, 0
    for done, region in enumerate(regions, 1):
        xyz = region.cloud.xyz
        own = Box.around(xyz)
        reach = Box(
            tuple(each - 2 * stated for each in own.low),
            tuple(each + 2 * stated for each in own.high),
        )
        near = [xyz[:0]]
        for number in (n for n, box in enumerate(boxes) if box and box.meets(reach)):
            near += [each[reach.holds(each)] for each in decoded.items(number)]
        found = np.concatenate(near)
        errors = closeness.distances(xyz, found) if len(found) else np.full(len(xyz), np.inf)
        if not (worst := max(worst, float(errors.max()))) <= stated:
            raise MismatchError(
                f"a point is {worst:.3g} from the decoded cloud, not within {stated:.3g}"
            )
        if promise.near and worst:
            tolerances = closeness.tolerances(xyz, stated, integral=survey.integral)
            misses += int(np.count_nonzero(errors > tolerances))
        progress(0.5 + done / len(regions) / 2)
    if misses * closeness.POINTS_FOR_EACH_MISS > survey.points:
        raise MismatchError(
            f"{misses:,} points are further from the decoded cloud than their neighbours"
        )
    return worst
