"""Reading and writing point-cloud files, whole or in parts. The extension chooses the format.

Each format's module has `read_parts(path, rows)` and, if it can be written, `write(file, table)`.
It is imported on first use, and its messages leave the file's name to this module.
"""

import csv
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, BinaryIO

from pcenhance.errors import InputError, OutputError
from pcenhance.io.formats import READERS, WRITERS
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
    "no_data",
    "read",
    "read_parts",
    "to_bytes",
    "write",
    "write_parts",
]

READABLE = frozenset(READERS)
WRITABLE = frozenset(WRITERS)

Names = Sequence[str] | str | None
"""The names of a table's or a sweep's columns, as a list or with commas between them."""


def read(path: PathLike, *, columns: Names = None, name: str | None = None) -> "PointCloud":
    """Read a cloud, or raise an `InputError` that names the file (or `name`) and the cause."""
    (cloud,) = read_parts(path, sys.maxsize, columns=columns, name=name)
    return cloud


def read_parts(
    path: PathLike, rows: int, *, columns: Names = None, name: str | None = None
) -> Iterator["PointCloud"]:
    """Consecutive parts of `rows` rows, or of whole lines of an image.

    The last part's metadata may have more keys than the others'. Damage may show as late as that.
    """
    with _reading(name or path):
        points = 0
        for part in _read_parts(Path(path), rows, columns):
            points += len(part)
            yield part
        if points == 0:
            raise InputError("it holds no points with a finite position")


def from_bytes(
    data: bytes, suffix: str, *, columns: Names = None, name: str = "the data"
) -> "PointCloud":
    """The cloud in the contents of a file with the extension `suffix`. Errors mention `name`."""
    with tempfile.TemporaryDirectory(prefix="pcenhance-") as folder:
        known = suffix.lower() in READABLE or suffix.lower() == ".pcd.bin"
        path = Path(folder, "cloud" + (suffix if known else ""))
        with _reading(name):
            path.write_bytes(data)
        return read(path, columns=columns, name=name)


def no_data(cloud: "PointCloud") -> dict[str, float]:
    """For each property whose file declares one, the value that stands for no measurement."""
    if not {"las", "las.file"} & cloud.metadata.keys():
        return {}
    from pcenhance.io.las.source import no_data_values

    return {k: v for k, v in no_data_values(cloud.metadata).items() if k in cloud.properties}


def check_format(path: PathLike, *, ascii: bool = False) -> None:
    """Refuse an output whose extension names no format that can be written as asked."""
    with _writing(path):
        _check_suffix(Path(path).suffix, ascii, str(path))


def is_text(suffix: str, *, ascii: bool = False) -> bool:
    """Whether a cloud is written as text."""
    return ascii or WRITERS.get(suffix.lower()) == "text"


def write(
    path: PathLike, cloud: "CloudLike", *, ascii: bool = False, force: bool = False
) -> list[str]:
    """Write a cloud whole or not at all, and return notes on what was converted or lost."""
    check_format(path, ascii=ascii)
    with atomic_output(path, force=force) as file:
        return _write_whole(file, cloud, Path(path).suffix, ascii, str(path))


def to_bytes(
    cloud: "CloudLike", suffix: str, *, ascii: bool = False, name: str = "the data"
) -> bytes:
    """What `write` puts in a file with the extension `suffix`. Errors mention `name`."""
    with BytesIO() as file:
        _write_whole(file, cloud, suffix, ascii, name)
        return file.getvalue()


def write_parts(
    file: BinaryIO,
    parts: Iterable["PointCloud"],
    suffix: str,
    *,
    ascii: bool = False,
    name: str = "the data",
    count: int | None = None,
) -> list[str]:
    """Write one or more parts of a cloud to an empty, seekable file. It returns `write`'s notes.

    `count` is the total of rows, gaps included. Without it, a format that starts with the count
    needs a temporary copy. A `name` that ends in `.pcd.bin` chooses nuScenes's layout.
    """
    from pcenhance.io.table import Table

    if suffix.lower() == ".pcd.bin":
        suffix, name = ".bin", name if name.lower().endswith(".pcd.bin") else name + suffix
    with _writing(name):
        _check_suffix(suffix, ascii, name)
        with Table(parts, count, suffix.lower(), ascii, name) as table:
            _module(suffix).write(file, table)
            return table.notes + _left_behind(table.sample, suffix.lower())


def _write_whole(
    file: BinaryIO, cloud: "CloudLike", suffix: str, ascii: bool, name: str
) -> list[str]:
    from pcenhance.arrays import as_cloud

    cloud = as_cloud(cloud)
    if len(cloud) == 0:
        raise OutputError(f"cannot write {name}: the cloud has no points")
    return write_parts(file, [cloud], suffix, ascii=ascii, name=name)


def _left_behind(cloud: "PointCloud", suffix: str) -> list[str]:
    kept = cloud.metadata
    in_las = "las.crs" in kept or b"LASF_Projection" in kept.get("las.file", b"")
    lost = {
        "the coordinate system": "e57.crs" in kept or (in_las and WRITERS[suffix] != "las"),
        "the viewpoint": "pcd.viewpoint" in kept and suffix != ".pcd",
        "the image's shape": cloud.width and suffix not in (".pcd", ".ply"),
    }
    return [f"{what} is not kept in {suffix}" for what, is_lost in lost.items() if is_lost]


def _read_parts(path: Path, rows: int, columns: Names) -> Iterator["PointCloud"]:
    size, suffix = path.stat().st_size, path.suffix.lower()
    if not path.is_file():
        raise InputError("it is a folder" if path.is_dir() else "it is not a regular file")
    if suffix not in READABLE:
        raise InputError(f"its extension is not one of {', '.join(READERS)}")
    if size == 0:
        raise InputError("it is empty")
    if columns is None:
        return _module(suffix).read_parts(path, rows)
    if READERS[suffix] not in ("text", "sweep"):
        raise InputError("--columns is for text tables and .bin sweeps: this file names its own")
    from pcenhance.io.columns import given_names

    return _module(suffix).read_parts(path, rows, given_names(columns))


def _check_suffix(suffix: str, ascii: bool, name: str) -> None:
    if suffix.lower() not in WRITABLE:
        raise OutputError(f"its extension is not one of {', '.join(WRITERS)}")
    if ascii and WRITERS[suffix.lower()] in ("las", "sweep"):
        raise OutputError(f"{suffix} has no ASCII form")
    if name.lower().endswith(".copc.laz"):
        raise OutputError("it would be plain LAZ, not COPC: leave .copc out of its name")


def _module(suffix: str) -> ModuleType:
    return import_module(f"{__name__}.{READERS[suffix.lower()]}")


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
