"""Reading and writing point-cloud files. The extension chooses the format.

Each format's module has `read(path)` and, if it can be written, `write(file, cloud, suffix,
ascii)`. It is imported on first use, and its messages leave the file's name to this module.
"""

import csv
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError
from pcenhance.io.output import PathLike, atomic_output, check_output

__all__ = ["READABLE", "WRITABLE", "atomic_output", "check_format", "check_output", "read", "write"]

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


def read(path: PathLike) -> PointCloud:
    """Read a cloud, or raise an `InputError` that names the file and the cause."""
    path = Path(path)
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError("it is a folder" if path.is_dir() else "it is not a regular file")
        if path.suffix.lower() not in READABLE:
            raise InputError(f"its extension is not one of {', '.join(_READERS)}")
        if size == 0:
            raise InputError("it is empty")
        return _module(path).read(path)
    except (InputError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from error
    except MemoryError as error:
        raise InputError(f"cannot read {path}: there is not enough memory") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def check_format(path: PathLike, *, ascii: bool = False) -> None:
    """Refuse an output whose extension names no format that can be written as asked."""
    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise OutputError(f"cannot write {path}: its extension is not one of {', '.join(_WRITERS)}")
    if ascii and writer == "las":
        raise OutputError(f"cannot write {path}: LAS has no ASCII form")


def write(path: PathLike, cloud: PointCloud, *, ascii: bool = False, force: bool = False) -> None:
    """Write a cloud whole or not at all. `ascii` chooses the text form of PLY and PCD."""
    path = Path(path)
    check_format(path, ascii=ascii)
    with atomic_output(path, force=force) as file:
        try:
            if len(cloud) == 0:
                raise OutputError("the cloud has no points")
            _module(path).write(file, cloud, path.suffix.lower(), ascii)
        except OutputError as error:
            raise OutputError(f"cannot write {path}: {error}") from error


def _module(path: Path) -> ModuleType:
    return import_module(f"{__name__}.{_READERS[path.suffix.lower()]}")
