"""Which files a batch reads and writes. What could lose data is refused here, before any work."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pcenhance.batch.ends import File
from pcenhance.batch.jobs import Job
from pcenhance.errors import InputError, OutputError
from pcenhance.io.output import PathLike


@dataclass(frozen=True)
class Task:
    source: Path
    target: File
    skip: bool


@dataclass(frozen=True)
class Plan:
    job: Job
    folder: Path
    tasks: tuple[Task, ...]
    ignored: tuple[Path, ...]
    """What the input folders hold besides inputs and hidden files."""


def plan(
    job: Job,
    inputs: Iterable[PathLike],
    out_dir: PathLike,
    *,
    force: bool = False,
    skip_existing: bool = False,
) -> Plan:
    """A task for each file, and for each file of the right kind directly inside a folder."""
    if force and skip_existing:
        raise InputError("give only one of --force and --skip-existing")
    folder = Path(out_dir)
    if os.path.lexists(folder) and not folder.is_dir():
        raise OutputError(f"cannot write into {folder}: it is not a folder")
    sources: list[Path] = []
    ignored: list[Path] = []
    for path in map(Path, inputs):
        found, others = _list_folder(job, path) if path.is_dir() else ([path], [])
        sources += found
        ignored += others
    targets = [folder / job.output_name(source) for source in sources]
    _refuse_clashes(sources, targets)
    if not (force or skip_existing) and (taken := next(filter(os.path.lexists, targets), None)):
        raise OutputError(f"{taken} already exists: use --skip-existing to resume, or --force")
    tasks = (
        Task(source, File(target, force), skip_existing and os.path.isfile(target))  # noqa: PTH113
        for source, target in zip(sources, targets, strict=True)
    )
    return Plan(job, folder, tuple(tasks), tuple(ignored))


def _list_folder(job: Job, folder: Path) -> tuple[list[Path], list[Path]]:
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        # A broken link is taken, so that the missing frame is reported.
        wanted = {path for path in entries if _is_file_or_missing(path) and job.wants(path)}
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    if not wanted:
        raise InputError(f"there are no {job.takes} directly inside {folder}")
    return sorted(wanted), [path for path in entries if path not in wanted]


def _is_file_or_missing(path: Path) -> bool:
    return path.is_file() or not path.exists()


def _refuse_clashes(sources: list[Path], targets: list[Path]) -> None:
    inputs = {_place(source): source for source in sources}
    makers: dict[str, Path] = {}
    for source, target in zip(sources, targets, strict=True):
        if (place := _place(target)) in inputs:
            raise OutputError(
                f"the output of {source} would replace the input {inputs[place]}: "
                "give another --out-dir"
            )
        if place in makers:
            raise OutputError(
                f"{makers[place]} and {source} would both be written to {target}: "
                "rename one, or put them in separate batches"
            )
        makers[place] = source


def _place(path: Path) -> str:
    """Equal for paths that are one file on any disk: many ignore case and how accents are spelt."""
    return unicodedata.normalize("NFD", os.path.realpath(path)).casefold()
