"""Reading a cloud from a file that may be a stream."""

from pathlib import Path

import pcenhance
from pcenhance.batch.ends import read_bytes
from pcenhance.batch.tools import Tools

_HEAD = 64


def is_stream(path: Path) -> bool:
    """By its first bytes, since sweeps are `.bin` too."""
    from pcenhance.codecs.tmc13.survey import recognises

    try:
        with path.open("rb") as file:
            head = file.read(_HEAD) if path.is_file() else b""
    except OSError:
        return False  # reading it as a cloud says why
    return head.startswith(b"PCE") or (path.suffix.lower() == ".bin" and recognises(head))


def read(path: Path, tools: Tools) -> "pcenhance.PointCloud":
    if not is_stream(path):
        return pcenhance.read(path)
    return pcenhance.decode(read_bytes(path), toolkit=tools.toolkit)
