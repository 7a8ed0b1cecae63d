"""Telling clouds, streams and stray files apart, so that none is mistaken for another."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from pcenhance import io
from pcenhance.errors import InputError
from pcenhance.io import formats

if TYPE_CHECKING:
    from pcenhance.cloud import PointCloud

STREAM_SUFFIX = ".bin"
_PAPERS = ("readme", "license", "licence", "copying", "changelog")
_ROW = re.compile(rb'(?:\d[\d.eE+-]*"?[ \t,;|]+"?[-+.]*){2}\d')  # three numbers side by side


def seems_cloud(path: Path) -> bool:
    """Whether a file found in a folder is meant as a cloud. A damaged one is."""
    suffix = path.suffix.lower()
    if suffix == STREAM_SUFFIX:  # which KITTI uses too
        return not formats.is_stream(path)
    if suffix == ".txt":
        head = formats.head(path, 1 << 16)
        return path.stem.lower() not in _PAPERS and (not head or bool(_ROW.search(head)))
    return suffix in io.READABLE


def seems_stream(path: Path) -> bool:
    """Whether a file is meant as a stream. A damaged one is, and so is one of TMC13's."""
    named = path.suffix.lower() == STREAM_SUFFIX
    is_sweep = named and formats.holds_sweep(path) and any(formats.head(path, 4096))  # not wiped
    return formats.is_stream(path) or (named and not is_sweep)


def cloud_name(stem: str, suffix: str) -> str:
    """The name for an output cloud. What is written is never COPC, and must not claim to be."""
    return re.sub(r"(?i)\.copc(?=\.laz$)", "", stem + suffix)


def cloud_in(path: Path) -> "PointCloud | None":
    try:
        return io.read(path) if path.is_file() and seems_cloud(path) else None
    except InputError:
        return None


def names_cloud(path: Path) -> bool:
    """Whether the extension is one that only clouds have, or the file is a sweep."""
    if path.suffix.lower() == STREAM_SUFFIX:
        return formats.holds_sweep(path)
    return path.suffix.lower() in io.READABLE


def seems_upsampled(dense: "PointCloud", sparse: "PointCloud", ratio: float) -> bool:
    """Whether one cloud could have been made from the other, at this ratio or an earlier one."""
    # The next frame of a sequence has much the same box, but also much the same count.
    if len(dense) != round(ratio * len(sparse)) and len(dense) < 1.5 * len(sparse):
        return False
    low, high = sparse.xyz.min(axis=0).astype(float), sparse.xyz.max(axis=0).astype(float)
    moved = max(abs(dense.xyz.min(axis=0) - low).max(), abs(dense.xyz.max(axis=0) - high).max())
    return bool(moved <= 0.2 * (high - low).max())
