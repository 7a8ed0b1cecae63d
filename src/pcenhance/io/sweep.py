"""LiDAR sweeps as rows of float32 with no header: KITTI's four columns, or nuScenes's five."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError
from pcenhance.io import binary, columns, formats, usual
from pcenhance.io.columns import SKIPPED, Columns
from pcenhance.io.table import Table
from pcenhance.limits import check_size
from pcenhance.roles import XYZ

_KITTI = (*XYZ, "intensity")
_NUSCENES = (*_KITTI, "ring")
_NUSCENES_SUFFIX = ".pcd.bin"
_NAMES_KEY = "bin.columns"  # with commas between them, if they are not KITTI's
_SAMPLE_VALUES = 840 * 4  # whole rows of up to eight columns
_LARGEST_POSITION = 1e7  # metres; other bytes taken for floats pass it within a few rows
_LARGEST_INTENSITY = 65535
_LARGEST_RING = 255
_MOST_ROUNDING = 0.001  # metres


def read_parts(path: Path, rows: int, names: Sequence[str] | None = None) -> Iterator[PointCloud]:
    """Many other things are named .bin, so without `names` the values must be plausible."""
    size = path.stat().st_size
    if formats.is_stream(path):
        raise InputError("it is a stream, not a sweep: decode it first")
    with path.open("rb") as file:
        guessed = not names
        names = names or _guess_names(file, size, path.name)
        count, spare = divmod(size, 4 * len(names))
        if spare:
            raise InputError(f"it is truncated, or its rows are not {len(names)} float32 values")
        check_size(count, len(names) - len(XYZ))
        file.seek(0)
        kept = [name for name in names if name != SKIPPED]
        yield from columns.to_parts(
            _blocks(file, names, count, guessed),
            count,
            rows,
            metadata={} if tuple(kept) == _KITTI else {_NAMES_KEY: ",".join(kept).encode()},
            left_out={"skipped columns": len(names) - len(kept)},
            measured=True,
            notes=(f"columns taken as {','.join(names)}",) if guessed else (),
            metres=(1.0, 1.0, 1.0),
        )


def _blocks(file: BinaryIO, names: Sequence[str], count: int, guessed: bool) -> Iterator[Columns]:
    for rows in binary.read_records(file, np.dtype(("<f4", (len(names),))), count):
        if guessed and not _is_plausible(rows):
            raise _unknown()
        yield {name: values for name, values in zip(names, rows.T, strict=True) if name != SKIPPED}


def _guess_names(file: BinaryIO, size: int, name: str) -> Sequence[str]:
    values = np.frombuffer(file.read(min(size // 4, _SAMPLE_VALUES) * 4), "<f4")
    as_kitti = size % 16 == 0 and _is_plausible(values.reshape(-1, 4))
    named = name.lower().endswith(_NUSCENES_SUFFIX)
    with np.errstate(all="ignore"):
        if size % 20 == 0 and _is_plausible(rows := values.reshape(-1, 5)):
            # Whole numbers in the fifth column mean a ring, unless they are everywhere.
            has_ring = _is_whole(rows[:, 4]) and not (as_kitti and _is_whole(values))
            if has_ring or (named and not as_kitti):
                return _NUSCENES
        # Values of one column are alike, so the wrong width gives far larger steps.
        others = [width for width in (3, 5, 6, 7) if size % (4 * width) == 0]
        if not as_kitti or (
            len(values) >= 32 and any(2 * _step(values, w) < _step(values, 4) for w in others)
        ):
            raise _unknown()
    return _KITTI


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _step(values: np.ndarray, width: int) -> float:
    return float(np.nan_to_num(np.abs(values[width:] - values[:-width]), posinf=0).mean())


def _is_plausible(rows: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        xyz, rest = np.abs(rows[:, :3]), rows[:, 3:]
        tops = [_LARGEST_INTENSITY, _LARGEST_RING][: rest.shape[1]]
        far = (xyz > _LARGEST_POSITION) & (xyz < np.inf)
        return not (far.any() or (rest < 0).any() or (rest > tops).any())


def _unknown() -> InputError:
    return InputError(
        "it is truncated, or not a KITTI or nuScenes sweep: if its rows are float32 values in "
        "another layout, name them with --columns"
    )


def write(file: BinaryIO, table: Table) -> None:
    """Write nuScenes's columns under its name, or else those of the source sweep, or KITTI's."""
    source = table.sample.metadata.get(_NAMES_KEY, b"").decode(errors="replace").split(",")
    names: Sequence[str] = _KITTI
    if table.name.lower().endswith(_NUSCENES_SUFFIX):
        names = _NUSCENES
    elif set(XYZ) <= set(source) <= set(table.types):
        names = list(dict.fromkeys(source))
    found = {name: own for name in names for own in columns.find(table.types, [[name]])}
    if missing := [name for name in names if name not in found]:
        table.notes.append(f"{' and '.join(missing)} written as 0")
    if lost := [name for name in table.types if name not in found.values()]:
        table.notes.append(f"a sweep has no column for {', '.join(lost)}")
    error = 0.0
    for block in table:
        if (error := max(error, usual.float32_error(block))) > _MOST_ROUNDING:
            raise OutputError("a sweep's float32 would move points by over 0.001: use .ply or .laz")
        rows = np.zeros((columns.length(block), len(names)), "<f4")
        with np.errstate(over="ignore"):
            for name, own in found.items():
                rows[:, names.index(name)] = block[own]
        file.write(rows.data)
    if error:
        table.notes.append(f"positions rounded to float32, by up to {error:.2g}")
