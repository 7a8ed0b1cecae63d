"""The two ends of a job: files on this disk, or their contents for a pipe or a cluster."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pcenhance import io
from pcenhance.errors import InputError

if TYPE_CHECKING:
    from pcenhance.cloud import PointCloud


@dataclass(frozen=True)
class Contents:
    """An input held in memory."""

    name: str
    suffix: str
    data: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


Source = Path | Contents


def read_bytes(source: Source) -> bytes:
    if isinstance(source, Contents):
        return source.data
    try:
        return source.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error


def read_cloud(source: Source) -> "PointCloud":
    if isinstance(source, Contents):
        return io.from_bytes(source.data, source.suffix, name=source.name)
    return io.read(source)


def in_memory(source: Source) -> Contents:
    return Contents(str(source), source.suffix, read_bytes(source))


@dataclass(frozen=True)
class File:
    """An output that is written whole or not at all."""

    path: Path
    force: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix

    def put(self, data: bytes) -> None:
        with io.atomic_output(self.path, force=self.force) as file:
            file.write(data)

    def put_cloud(self, cloud: "PointCloud", ascii: bool) -> None:
        io.write(self.path, cloud, ascii=ascii, force=self.force)


@dataclass(frozen=True)
class Returned:
    """An output whose bytes are handed back to the caller."""

    name: str
    suffix: str

    def put(self, data: bytes) -> bytes:
        return data

    def put_cloud(self, cloud: "PointCloud", ascii: bool) -> bytes:
        return io.to_bytes(cloud, self.suffix, ascii=ascii, name=self.name)


Target = File | Returned
