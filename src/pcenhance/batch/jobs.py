"""What `encode`, `decode` and `upsample` do to one file, alone or in a batch."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pcenhance
from pcenhance import io
from pcenhance.batch import recognise
from pcenhance.batch.ends import File, Source, Target, on_disk
from pcenhance.batch.tools import Tools
from pcenhance.errors import InputError, OutputError
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.settings import Settings

if TYPE_CHECKING:
    from pcenhance.cloud import PointCloud
    from pcenhance.upsampling.network import ExactPointOps
    from pcenhance.upsampling.request import Request

Facts = Mapping[str, Any]
"""What `--json` shows of a file."""


@dataclass(frozen=True)
class Result:
    facts: Facts
    data: bytes | None = field(repr=False)
    """The output, if it was to be `Returned`."""


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """It can be pickled, and loads its models once however many files it is run on."""

    tools: Tools = field(default_factory=Tools)
    takes: ClassVar[str] = "clouds"

    def run(self, source: Source, target: Target, progress: Progress = unwatched) -> Result:
        began = time.perf_counter()
        with on_disk(source) as path:
            result = self._convert(path, str(source), target, progress)
        return replace(result, facts={**result.facts, "seconds": time.perf_counter() - began})

    def check(self, source: Source, target: File) -> None:
        """Refuse an output that cannot or should not be written, before the work is done."""
        inputs = [source] if isinstance(source, Path) else []
        io.check_output(target.path, force=target.force, inputs=inputs)

    def prepare(self) -> None:
        """Raise whatever would fail for every file."""
        self.tools.toolkit.network("poge")

    def portable(self) -> Self:
        """The job for other machines, with whatever depends on this one settled."""
        return replace(self, tools=self.tools.portable())

    def wants(self, path: Path) -> bool:
        """Whether a file found in a folder is an input."""
        return recognise.seems_cloud(path)

    def points(self, source: Path) -> int:
        """A quick guess at how many points a file has, for a progress bar."""
        return source.stat().st_size // (3 if source.suffix.lower() in (".laz", ".npz") else 12)

    @abstractmethod
    def output_name(self, source: Path) -> str: ...

    @abstractmethod
    def would_lose(self, source: Path, target: Path) -> bool:
        """Whether `IN OUT` are really two inputs, as when a wildcard matches two files."""

    @abstractmethod
    def _convert(self, path: Path, name: str, target: Target, progress: Progress) -> Result: ...


@dataclass(frozen=True)
class Encode(Job):
    settings: Settings = field(default_factory=Settings)
    columns: Sequence[str] | str | None = None
    """The layout of a table or a sweep that does not give its own."""

    def output_name(self, source: Path) -> str:
        return source.stem + recognise.STREAM_SUFFIX

    def would_lose(self, source: Path, target: Path) -> bool:
        return recognise.names_cloud(target)

    def check(self, source: Source, target: File) -> None:
        super().check(source, target)
        if recognise.names_cloud(target.path):
            raise OutputError(f"{target.path} names a cloud: give the stream another name")

    def prepare(self) -> None:
        super().prepare()
        _ = self.tools.toolkit.codec(self.settings.codec).identity  # this tries tmc3 out

    def portable(self) -> Self:
        from pcenhance.codecs.tmc13 import locate

        codec = self.settings.codec
        if codec == "auto":
            codec = "tmc13" if self.tools.tmc3 or locate.configured(None) else "builtin"
        return replace(super().portable(), settings=replace(self.settings, codec=codec))

    def _convert(self, path: Path, name: str, target: Target, progress: Progress) -> Result:
        from pcenhance.pipeline import source as sources
        from pcenhance.pipeline.encoder.encoding import encode
        from pcenhance.pipeline.encoder.task import Task

        settings, toolkit = self.settings, self.tools.toolkit
        read = partial(io.read_parts, path, sources.PART_ROWS, columns=self.columns, name=name)
        source = sources.Source(read, settings.drop, settings.only)
        outcome, data = target.fill(
            partial(encode, Task(source, settings, toolkit, progress, self.points(path)))
        )
        count, distances = outcome.input_points, outcome.distances
        facts = {
            "input_points": count,
            "bpp": 8 * outcome.about.total_bytes / count,
            "target_bytes": settings.target_bytes(count),
            "reason": outcome.reason,
            "rms": distances.rms if distances else 0.0,
            "worst": distances.worst if distances else 0.0,
            "notes": list(outcome.notes),
            "left_out": dict(outcome.left_out),
        }
        return Result({**facts, **asdict(outcome.about)}, data)


@dataclass(frozen=True, kw_only=True)
class _CloudJob(Job):
    """A job whose outputs are clouds."""

    suffix: str | None = None
    """The format of the outputs that the job names itself, such as ".laz"."""
    ascii: bool = False

    def __post_init__(self) -> None:
        if self.suffix is not None:
            io.check_format(f"*{self.suffix}", ascii=self.ascii)

    def check(self, source: Source, target: File) -> None:
        io.check_format(target.path, ascii=self.ascii)
        super().check(source, target)

    def _write(
        self, target: Target, parts: Iterable["PointCloud"], rows: int | None
    ) -> tuple[list[str], bytes | None]:
        """The writer's notes, and any bytes to be returned."""
        options: dict[str, Any] = {"ascii": self.ascii, "name": target.name, "count": rows}
        return target.fill(lambda file: io.write_parts(file, parts, target.suffix, **options))


@dataclass(frozen=True)
class Decode(_CloudJob):
    box: Sequence[float] | None = None
    only: Collection[str] | None = None
    preview: int | None = None
    salvage: bool = False
    takes: ClassVar[str] = "streams"

    def output_name(self, source: Path) -> str:
        return recognise.cloud_name(source.stem, self.suffix or ".ply")

    def would_lose(self, source: Path, target: Path) -> bool:
        return target.is_file() and recognise.seems_stream(target)

    def wants(self, path: Path) -> bool:
        return recognise.seems_stream(path)

    def _convert(self, path: Path, name: str, target: Target, progress: Progress) -> Result:
        points = 0

        def counted(parts: Iterator["PointCloud"]) -> Iterator["PointCloud"]:
            nonlocal points
            for part in parts:
                points += len(part)
                yield part

        with pcenhance.open(path, toolkit=self.tools.toolkit, salvage=self.salvage) as stream:
            parts = stream.chunks(
                box=self.box, only=self.only, preview=self.preview, progress=progress
            )
            rows = stream.row_count if self.box is None and self.preview is None else None
            notes, data = self._write(target, counted(parts), rows)
        facts = {
            "points": points,
            "codec": stream.codec,
            "crs_lost": any("coordinate system" in note for note in notes),
            "notes": [*stream.notes, *notes],
            "lost": [asdict(loss) for loss in stream.lost],
        }
        return Result(facts, data)


@dataclass(frozen=True)
class Upsample(_CloudJob):
    ratio: float | None = None
    """4, unless a spacing is given."""
    seed: int = 0
    columns: Sequence[str] | str | None = None
    spacing: float | None = None
    keep_input: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "ratio", self._request().ratio)
        if len(self.tools.weights) > 1:
            raise InputError("upsampling takes at most one weights file")

    def output_name(self, source: Path) -> str:
        own = source.suffix if source.suffix.lower() in io.WRITABLE - {".bin"} else ".ply"
        density = f"x{self.ratio:g}" if self.spacing is None else f"s{self.spacing:g}"
        return recognise.cloud_name(f"{source.stem}_{density}", self.suffix or own)

    def would_lose(self, source: Path, target: Path) -> bool:
        if (old := recognise.cloud_in(target)) is None:
            return False
        sparse = io.read(source, columns=self.columns)
        return not recognise.seems_upsampled(old, sparse, self.ratio or 0)

    def prepare(self) -> None:
        self._network()

    def _request(self) -> "Request":
        from pcenhance.upsampling.request import Request

        return Request(self.ratio, self.spacing, self.keep_input, self.seed)

    def _network(self) -> "ExactPointOps":
        from pcenhance.upsampling.network import open_network

        with self.tools.weight_files() as weights:
            return open_network(next(iter(weights), None), self.tools.device, self.tools.threads)

    def _convert(self, path: Path, name: str, target: Target, progress: Progress) -> Result:
        from pcenhance.pipeline import source as sources
        from pcenhance.pipeline.upsampler import Upsampling

        read = partial(io.read_parts, path, sources.PART_ROWS, columns=self.columns, name=name)
        source = sources.Source(read)
        dense = Upsampling(source, self._request(), self._network(), progress)
        notes, data = self._write(target, dense, dense.total)
        facts = {
            "input_points": dense.input_points,
            "points": dense.points,
            "strays": dense.strays,
            "ratio": self.ratio or dense.points / dense.input_points,
            "seed": self.seed,
            "left_out": dict(source.left_out),
            "notes": [*source.last.notes, *notes],
        }
        return Result(facts, data)
