"""Reading and writing point-cloud files. The extension chooses the format.

Each format's module has `read(path)` and, if it can be written, `write(file, cloud, suffix,
ascii)`. It is imported on first use, and its messages leave the file's name to this module.
"""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, BinaryIO

from pcenhance.errors import InputError, OutputError
from pcenhance.io.output import PathLike, atomic_output, check_output

if TYPE_CHECKING:  # `--help` lists the formats, and must not load NumPy
    from pcenhance.arrays import CloudLike
    from pcenhance.cloud import PointCloud

__all__ = [
    "READABLE",
    "WRITABLE",
    "atomic_output",
    "check_format",
    "check_output",
    "from_bytes",
    "is_text",
    "read",
    "to_bytes",
    "write",
]

_WRITERS = {
    ".ply": "ply",
    ".las": "las",
    ".laz": "las",
    ".pcd": "pcd",
    ".xyz": "text",
    ".pts": "text",
    ".csv": "text",
    ".txt": "text",
}
_READERS = _WRITERS | {".bin": "kitti", ".npz": "npz", ".obj": "obj", ".off": "off"}

READABLE = frozenset(_READERS)
WRITABLE = frozenset(_WRITERS)


def read(path: PathLike) -> "PointCloud":
    """Read a cloud, or raise an `InputError` that names the file and the cause."""
    with _reading(path):
        return _read(Path(path))


def from_bytes(data: bytes, suffix: str, *, name: str = "the data") -> "PointCloud":
    """The cloud in the contents of a file with the extension `suffix`. Errors mention `name`."""
    # Readers map their files into memory, so they need a real one.
    with _reading(name), tempfile.TemporaryDirectory(prefix="pcenhance-") as folder:
        path = Path(folder, "cloud" + (suffix if suffix.lower() in READABLE else ""))
        path.write_bytes(data)
        return _read(path)


def check_format(path: PathLike, *, ascii: bool = False) -> None:
    """Refuse an output whose extension names no format that can be written as asked."""
    with _writing(path):
        _check_suffix(Path(path).suffix, ascii)


def is_text(suffix: str, *, ascii: bool = False) -> bool:
    """Whether a cloud is written as text."""
    return ascii or _WRITERS.get(suffix.lower()) == "text"


def write(path: PathLike, cloud: "CloudLike", *, ascii: bool = False, force: bool = False) -> None:
    """Write a cloud whole or not at all. `ascii` chooses the text form of PLY and PCD."""
    check_format(path, ascii=ascii)
    with atomic_output(path, force=force) as file, _writing(path):
        _write(file, cloud, Path(path).suffix, ascii)


def to_bytes(
    cloud: "CloudLike", suffix: str, *, ascii: bool = False, name: str = "the data"
) -> bytes:
    """What `write` puts in a file with the extension `suffix`. Errors mention `name`."""
    with _writing(name), BytesIO() as file:
        _check_suffix(suffix, ascii)
        _write(file, cloud, suffix, ascii)
        return file.getvalue()


def _read(path: Path) -> "PointCloud":
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("it is a folder" if path.is_dir() else "it is not a regular file")
    if path.suffix.lower() not in READABLE:
        raise InputError(f"its extension is not one of {', '.join(_READERS)}")
    if size == 0:
        raise InputError("it is empty")
    return _module(path.suffix).read(path)


def _check_suffix(suffix: str, ascii: bool) -> None:
    if suffix.lower() not in WRITABLE:
        raise OutputError(f"its extension is not one of {', '.join(_WRITERS)}")
    if ascii and _WRITERS[suffix.lower()] == "las":
        raise OutputError("LAS has no ASCII form")


def _write(file: BinaryIO, cloud: "CloudLike", suffix: str, ascii: bool) -> None:
    from pcenhance.arrays import as_cloud

    cloud = as_cloud(cloud)
    if len(cloud) == 0:
        raise OutputError("the cloud has no points")
    _module(suffix).write(file, cloud, suffix.lower(), ascii)


def _module(suffix: str) -> ModuleType:
    return import_module(f"{__name__}.{_READERS[suffix.lower()]}")


@contextmanager
def _reading(name: PathLike) -> Iterator[None]:
    try:
        yield
    except (InputError, csv.Error) as error:
        raise InputError(f"cannot read {name}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {name}: it is not UTF-8 text; save it as UTF-8") from error
    except MemoryError as error:
        raise InputError(f"cannot read {name}: there is not enough memory") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error


@contextmanager
def _writing(name: PathLike) -> Iterator[None]:
    try:
        yield
    except OutputError as error:
        raise OutputError(f"cannot write {name}: {error}") from error
