"""The two ends of a job: files on this disk, or their contents for a pipe or a cluster."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from shutil import copyfileobj
from typing import BinaryIO, Protocol, TypeVar

from pcenhance import io
from pcenhance.errors import InputError

Made = TypeVar("Made")


@dataclass(frozen=True)
class Contents:
    """An input held in memory."""

    name: str
    suffix: str
    data: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Piped:
    """An input that can be read only once."""

    name: str
    suffix: str
    file: BinaryIO = field(repr=False)

    def __str__(self) -> str:
        return self.name


Source = Path | Contents | Piped


def read_bytes(source: Source) -> bytes:
    if not isinstance(source, Path):
        return source.file.read() if isinstance(source, Piped) else source.data
    try:
        return source.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error


@contextmanager
def on_disk(source: Source) -> Iterator[Path]:
    """The source as a file, which readers can go through twice without holding it."""
    if isinstance(source, Path):
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="pcenhance-") as folder:
        path = Path(folder, "input" + source.suffix)
        with path.open("wb") as file:
            copyfileobj(source.file if isinstance(source, Piped) else BytesIO(source.data), file)
        yield path


def in_memory(source: Source) -> Contents:
    suffix = ".pcd.bin" if str(source).lower().endswith(".pcd.bin") else source.suffix
    return Contents(str(source), suffix, read_bytes(source))


class Target(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def suffix(self) -> str: ...

    def fill(self, write: Callable[[BinaryIO], Made]) -> tuple[Made, bytes | None]:
        """Call `write` on an empty, seekable file. Its bytes are given if they are `Returned`."""


@dataclass(frozen=True)
class File:
    """An output that is written whole or not at all."""

    path: Path
    force: bool = False

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def suffix(self) -> str:
        return self.path.suffix

    def fill(self, write: Callable[[BinaryIO], Made]) -> tuple[Made, None]:
        with io.atomic_output(self.path, force=self.force) as file:
            return write(file), None

    def put(self, data: bytes) -> None:
        self.fill(lambda file: file.write(data))


@dataclass(frozen=True)
class Returned:
    """An output whose bytes are handed back to the caller."""

    name: str
    suffix: str

    def fill(self, write: Callable[[BinaryIO], Made]) -> tuple[Made, bytes]:
        file = BytesIO()
        return write(file), file.getvalue()
