"""Finding the user's `tmc3`."""

import os
import shutil
from pathlib import Path

from pcenhance.errors import Tmc13Error

VARIABLE = "PCENHANCE_TMC3"
_PLACE = "third_party/tmc13/tmc3"
_SOURCE_FOLDER = Path(__file__).resolve().parents[3]


def configured(explicit: Path | None) -> Path | None:
    """The program set up for this tool: `explicit`, the variable's, or the checkout's."""
    if explicit is not None:
        return _runnable(explicit, "--tmc3")
    if setting := os.environ.get(VARIABLE):
        return _runnable(Path(setting), VARIABLE)
    # An installed package has no checkout, and what lies above site-packages is not ours.
    checkout = _SOURCE_FOLDER.parent
    if (checkout / "pyproject.toml").is_file() and os.path.lexists(checkout / _PLACE):
        return _runnable(checkout / _PLACE, "the checkout's tmc3")
    return None


def find(explicit: Path | None) -> Path:
    """The configured program, or else the one on PATH."""
    if program := configured(explicit):
        return program
    if on_path := shutil.which("tmc3"):
        return Path(on_path).absolute()
    raise Tmc13Error(
        f"TMC13's tmc3 was not found: give --tmc3, set {VARIABLE}, or put it at {_PLACE} or on PATH"
    )


def _runnable(path: Path, setting: str) -> Path:
    # Unlike Path.is_file, this does not raise where a folder on the way is unreadable.
    if not (os.access(path, os.X_OK) and path.is_file()):
        raise Tmc13Error(f"{setting} points at {path}, which is not an executable file")
    return path.absolute()
