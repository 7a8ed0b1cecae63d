"""The formats by extension, and telling a cloud from its first bytes. It must not load NumPy."""

import math
import struct
from pathlib import Path

WRITERS = {
    ".ply": "ply",
    ".las": "las",
    ".laz": "las",
    ".pcd": "pcd",
    ".xyz": "text",
    ".pts": "text",
    ".csv": "text",
    ".txt": "text",
    ".bin": "sweep",
}
"""The module of this package that has each format."""
READERS = WRITERS | {".e57": "e57", ".ptx": "ptx", ".npz": "npz", ".obj": "obj", ".off": "off"}

_STREAM_MAGIC = b"PCE"  # as in stream.container, which takes half a second to import
_CLOUD_MAGICS = (b"ply", b"LASF", b"# .PCD", b"ASTM-E57")


def head(path: Path, size: int) -> bytes:
    """The first bytes, or none: whoever reads the file says why it cannot."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def is_stream(path: Path) -> bool:
    """Whether a file starts as one of this program's streams."""
    return head(path, len(_STREAM_MAGIC)) == _STREAM_MAGIC


def holds_sweep(path: Path) -> bool:
    """Whether a file starts as rows of float32 measurements. Coded bytes soon give wilder ones."""
    data = head(path, 4096) if path.is_file() else b""
    values = struct.unpack_from(f"<{len(data) // 4}f", data)
    wild = sum(math.isfinite(v) and v != 0 and not 1e-12 < abs(v) < 1e12 for v in values)
    # A packed colour is wild too, and may be one column in four.
    return len(values) >= 3 and wild <= len(values) // 4 and not is_stream(path)


def holds_cloud(path: Path) -> bool:
    """Whether a file's name or first bytes are those of a cloud. Streams are named .bin too."""
    if not path.is_file():
        return False
    if path.suffix.lower() == ".bin":
        return holds_sweep(path)
    return path.suffix.lower() in READERS or head(path, 8).startswith(_CLOUD_MAGICS)
