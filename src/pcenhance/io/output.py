"""Output files that appear whole or not at all, and replace nothing unasked."""

import os
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pcenhance.errors import OutputError
from pcenhance.io.formats import holds_cloud

PathLike = str | os.PathLike[str]
_TEMPORARY = ".pcenhance-"


def check_output(path: PathLike, *, force: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that cannot or should not be written, before the work is done."""
    path = Path(path)
    with _reported(path):
        if path.is_dir():
            raise OutputError(f"{path} is a folder: give the output a file name")
        if path.exists():
            if any(Path(source).exists() and path.samefile(source) for source in inputs):
                raise OutputError(f"{path} is also an input: give the output another name")
            if not path.is_file():
                raise OutputError(f"cannot write {path}: it is not a regular file")
        if os.path.lexists(path) and not force:
            raise _exists(path)
        if path.is_symlink() and (holds_cloud(path) or holds_cloud(_target(path))):
            raise OutputError(
                f"{path} is a link to the cloud {_target(path)}: "
                "remove the link, or name that file to replace it"
            )
        folder = _target(path).parent
        if not folder.is_dir():
            raise OutputError(f"cannot write {path}: there is no folder {folder}")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise OutputError(f"cannot write {path}: the folder {folder} is not writable")


@contextmanager
def atomic_output(path: PathLike, *, force: bool) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path` that takes its name if the block succeeds."""
    path = Path(path)
    check_output(path, force=force)
    target = _target(path)
    temporary = target.with_name(f"{_temporary_prefix(target)}-{secrets.token_hex(8)}.tmp")
    with _reported(path):
        try:
            with temporary.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave the name on an empty file
            if force:
                temporary.replace(target)
            else:
                _rename_if_free(temporary, target)
        finally:
            with suppress(OSError):
                temporary.unlink()


def remove_leftovers(paths: Iterable[PathLike]) -> None:
    """Delete the temporary files of writers that were killed while writing these outputs."""
    targets = [_target(Path(path)) for path in paths]
    prefixes = {target.with_name(_temporary_prefix(target)) for target in targets}
    for folder in {target.parent for target in targets}:
        for leftover in folder.glob(f"{_TEMPORARY}*.tmp"):
            if leftover.with_name(leftover.name.rpartition("-")[0]) in prefixes:
                with suppress(OSError):
                    leftover.unlink()


def _temporary_prefix(target: Path) -> str:
    """It stands for the output's name, which may be too long to add to."""
    return f"{_TEMPORARY}{zlib.crc32(os.fsencode(target.name)):08x}"


def _target(path: Path) -> Path:
    """Where the bytes go: a symbolic link is written through, as `open` would."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def _rename_if_free(source: Path, target: Path) -> None:
    try:
        os.link(source, target)  # unlike a rename, it fails if the name is taken
    except OSError:
        if os.path.lexists(target):
            raise _exists(target) from None
        source.rename(target)  # FAT and some network drives have no hard links


def _exists(path: Path) -> OutputError:
    return OutputError(f"{path} already exists: use --force to replace it")


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error
