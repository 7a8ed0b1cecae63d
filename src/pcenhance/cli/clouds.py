"""Reading a cloud from a file that may be a stream."""

from collections.abc import Sequence
from pathlib import Path

import pcenhance
from pcenhance.batch.ends import read_bytes
from pcenhance.batch.tools import Tools
from pcenhance.errors import InputError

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


def read(paths: Sequence[Path], tools: Tools) -> list["pcenhance.PointCloud"]:
    streams = list(map(is_stream, paths))
    if not any(streams) and (tools.weights or tools.tmc3 or tools.device != "auto"):
        raise InputError(
            "--weights, --tmc3 and --device are for decoding, and no input is a stream"
        )
    return [
        pcenhance.decode(read_bytes(path), toolkit=tools.toolkit) if coded else pcenhance.read(path)
        for path, coded in zip(paths, streams, strict=True)
    ]
