"""Running a benchmark: measuring the points that a folder lacks, and gathering those it has."""

import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from pcenhance.errors import InputError, OutputError, PcenhanceError
from pcenhance.io import atomic_output, check_output, read
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.report import best_pairs, given, methods
from pcenhance.report.measuring import Measurer
from pcenhance.report.plan import METHODS, OUTPUTS, PARTS, Recipe, Selection, Series
from pcenhance.report.results import Cloud, Curve, Given, Point, Results, to_csv, to_json
from pcenhance.report.store import Store
from pcenhance.report.subject import Subject

_FEWEST_FOR_TRISOUP = 5000  # fewer may lie within one of its nodes, and decode to nothing


class _NotKept(Exception):
    """A curve lacks a point."""


class Bench:
    """Any number of processes may each have one on the same folder `out`."""

    def __init__(self, out: Path, toolkit: Toolkit, *, force: bool = False) -> None:
        if missing := [n for n in ("bjontegaard", "jinja2", "matplotlib") if not find_spec(n)]:
            raise PcenhanceError(f"the report needs {', '.join(missing)}: {methods.INSTALL}")
        self._out, self._toolkit, self._store = out, toolkit, Store(out)
        self._identities, absent = methods.installed(toolkit)
        self.unavailable = {m: absent[need] for m, need in methods.NEEDS.items() if need in absent}
        """The reason why each of these methods is skipped."""
        self.measured = 0
        """Points so far, without those that the folder had."""
        if out.is_dir():
            for name in OUTPUTS:
                check_output(out / name, force=force or self._store.exists())
        self._store.create()

    def measure(
        self,
        source: Path,
        selection: Selection,
        *,
        perceptual: bool = False,
        progress: Progress = unwatched,
    ) -> int:
        """Measure what the folder lacks of one file's curves, and return how many those are.

        A curve that fails does not stop the rest; the error comes at the end.
        """
        subject = Subject.of(source.name, read(source))
        self._store.keep(source, subject.about)
        wanted, failures = self._series(subject.about, selection), []
        with tempfile.TemporaryDirectory(prefix="pcenhance-bench-") as scratch:
            measurer = Measurer(subject, self._toolkit, self._store, Path(scratch))

            def point(series: Series, recipe: Recipe, final: bool) -> Point:
                key = self._key(subject.about, series, recipe)
                found, more = self._store.point(key), perceptual and final and recipe.colour
                more &= not recipe.whole
                if found is None or (more and found.pcqm is None):
                    found = measurer.point(recipe, raw=series.raw, perceptual=more)
                    self._store.keep_point(key, found)
                    self.measured += 1
                return found

            for index, series in enumerate(wanted):
                try:
                    _curve(series, point)
                except OutputError:
                    raise
                except (PcenhanceError, MemoryError) as error:
                    failures.append(f"{series.label}: {str(error) or 'not enough memory'}")
                progress((index + 1) / len(wanted))
        if failures:
            raise InputError(
                f"{source}: {len(failures)} of {len(wanted)} curves failed; {failures[0]}"
            )
        return len(wanted)

    def add(self, source: Path, curves: Given) -> None:
        """Keep a user's own curves, in place of any that came from that file before."""
        self._store.keep(source, curves)

    def write(self) -> Results:
        """Write the outputs, from every whole curve in the folder that today's models made."""
        from pcenhance.report.page import page

        with FileLock(self._store.lock):  # or a process could write over a later, fuller report
            results = self._gather()
            contents = to_json(results), to_csv(results), page(results, self._store.picture)
            for name, content in zip(OUTPUTS, contents, strict=True):
                with atomic_output(self._out / name, force=True) as file:
                    file.write(content)
        return results

    def _gather(self) -> Results:
        clouds = {(cloud.name, cloud.raw.digest): cloud for cloud in self._store.clouds()}
        whole = [
            replace(cloud, curves=self._kept_curves(cloud)) for _, cloud in sorted(clouds.items())
        ]
        whole = [cloud for cloud in whole if cloud.curves]
        names = Counter(cloud.name for cloud in whole)
        distinct = (
            replace(cloud, name=f"{cloud.name} ({cloud.raw.digest[:6]})")
            if names[cloud.name] > 1
            else cloud
            for cloud in whole
        )
        return Results(self._identities, tuple(distinct))

    def _kept_curves(self, cloud: Cloud) -> tuple[Curve, ...]:
        def point(series: Series, recipe: Recipe, final: bool) -> Point:
            if (found := self._store.point(self._key(cloud, series, recipe))) is None:
                raise _NotKept
            return found

        # With colour left out, some sweeps have other curves.
        selections = Selection(), Selection(parts=PARTS[:1])
        every = dict.fromkeys(s for one in selections for s in self._series(cloud, one))
        curves = []
        for series in sorted(every, key=lambda series: list(METHODS).index(series.method)):
            with suppress(_NotKept):
                curves.append(_curve(series, point))
        return (*curves, *given.curves(self._store.given(), cloud))

    def _series(self, cloud: Cloud, selection: Selection) -> list[Series]:
        every = selection.series(coloured=cloud.coloured, voxelised=cloud.voxelised)
        solid = not cloud.planar and cloud.raw.points >= _FEWEST_FOR_TRISOUP
        skipped = {*self.unavailable, *["trisoup"] * (not solid)}
        return [series for series in every if series.method not in skipped]

    def _key(self, cloud: Cloud, series: Series, recipe: Recipe) -> str:
        identities = [self._identities[name] for name in methods.dependencies(recipe)]
        given = cloud.whole if recipe.whole else cloud.raw if series.raw else cloud.voxels
        return repr((given, recipe, identities))


def _curve(series: Series, point: Callable[[Series, Recipe, bool], Point]) -> Curve:
    """`point` is also told whether the point is on the curve, or only tried for it."""

    def tried(scale: Fraction, qp: int) -> best_pairs.Figures:
        found = point(series, series.recipe(scale, qp), False)
        return found.bytes, found.y_psnr or 0

    recipes = series.recipes()
    if series.settings == "best":
        pairs = best_pairs.search(tried)
        recipes = {f"best {place}": series.recipe(*pair) for place, pair in enumerate(pairs, 1)}
    points = (replace(point(series, recipe, True), step=step) for step, recipe in recipes.items())
    return Curve(series, tuple(points))
