"""What `encode`, `decode` and `upsample` do to one file, alone or in a batch."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import pcenhance
from pcenhance import io
from pcenhance.batch import recognise
from pcenhance.batch.ends import File, Source, Target, read_bytes, read_cloud
from pcenhance.batch.tools import Tools
from pcenhance.errors import InputError, OutputError, PcenhanceError
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.settings import Settings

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
    bytes_per_point: ClassVar[int] = 100
    """Of memory, beyond what one tile needs."""

    def run(self, source: Source, target: Target, progress: Progress = unwatched) -> Result:
        from pcenhance.threads import single_threaded_blas

        began = time.perf_counter()
        with single_threaded_blas():
            result = self._convert(source, target, progress)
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
        """A quick guess at how many points the job will hold for a file."""
        return source.stat().st_size // (3 if source.suffix.lower() in (".laz", ".npz") else 12)

    @abstractmethod
    def output_name(self, source: Path) -> str: ...

    @abstractmethod
    def would_lose(self, source: Path, target: Path) -> bool:
        """Whether `IN OUT` are really two inputs, as when a wildcard matches two files."""

    @abstractmethod
    def _convert(self, source: Source, target: Target, progress: Progress) -> Result: ...


@dataclass(frozen=True)
class Encode(Job):
    settings: Settings = field(default_factory=Settings)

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

    def _convert(self, source: Source, target: Target, progress: Progress) -> Result:
        toolkit, cloud = self.tools.toolkit, read_cloud(source)
        data = pcenhance.encode(cloud, **vars(self.settings), toolkit=toolkit, progress=progress)
        facts = {
            "input_points": len(cloud),
            "bpp": 8 * len(data) / len(cloud),
            "target_bytes": self.settings.target_bytes(len(cloud)),
        }
        about = asdict(pcenhance.describe(data))
        return Result({**facts, **about, "left_out": dict(cloud.left_out)}, target.put(data))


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


@dataclass(frozen=True)
class Decode(_CloudJob):
    takes: ClassVar[str] = "streams"

    def output_name(self, source: Path) -> str:
        return source.stem + (self.suffix or ".ply")

    def would_lose(self, source: Path, target: Path) -> bool:
        return target.is_file() and recognise.seems_stream(target)

    def wants(self, path: Path) -> bool:
        return recognise.seems_stream(path)

    def points(self, source: Path) -> int:
        with suppress(PcenhanceError):  # a stream's size says next to nothing
            return pcenhance.describe(read_bytes(source)).points
        return 0

    def _convert(self, source: Source, target: Target, progress: Progress) -> Result:
        data = read_bytes(source)
        cloud = pcenhance.decode(data, toolkit=self.tools.toolkit, progress=progress)
        facts = {
            "points": len(cloud),
            "codec": pcenhance.describe(data).codec,
            "crs_lost": "las.crs" in cloud.metadata
            and target.suffix.lower() not in (".las", ".laz"),
        }
        return Result(facts, target.put_cloud(cloud, self.ascii))


@dataclass(frozen=True)
class Upsample(_CloudJob):
    ratio: float = 4
    seed: int = 0
    bytes_per_point: ClassVar[int] = 400

    def __post_init__(self) -> None:
        from pcenhance.upsampling import check_ratio

        super().__post_init__()
        check_ratio(self.ratio)
        if len(self.tools.weights) > 1:
            raise InputError("upsampling takes at most one weights file")

    def output_name(self, source: Path) -> str:
        own = source.suffix if source.suffix.lower() in io.WRITABLE else ".ply"
        return f"{source.stem}_x{self.ratio:g}{self.suffix or own}"

    def would_lose(self, source: Path, target: Path) -> bool:
        if (old := recognise.cloud_in(target)) is None:
            return False
        return not recognise.seems_upsampled(old, io.read(source), self.ratio)

    def prepare(self) -> None:
        from pcenhance.upsampling.api import load_network

        with self.tools.weight_files() as weights:
            load_network(next(iter(weights), None), self.tools.device)

    def points(self, source: Path) -> int:
        return round(super().points(source) * (2 + self.ratio))  # an input point costs two new ones

    def _convert(self, source: Source, target: Target, progress: Progress) -> Result:
        sparse = read_cloud(source)
        with self.tools.weight_files() as weights:
            dense = pcenhance.upsample(
                sparse,
                self.ratio,
                seed=self.seed,
                device=self.tools.device,
                threads=self.tools.threads,
                weights=next(iter(weights), None),
                progress=progress,
            )
        facts = {
            "input_points": len(sparse),
            "points": len(dense),
            "ratio": self.ratio,
            "seed": self.seed,
            "left_out": dict(sparse.left_out),
        }
        return Result(facts, target.put_cloud(dense, self.ascii))
