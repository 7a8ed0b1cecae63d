"""Reading a cloud from a file that may be a stream."""

from collections.abc import Sequence
from pathlib import Path

import pcenhance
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


def read(paths: Sequence[Path], tools: Tools, columns: str | None) -> list["pcenhance.PointCloud"]:
    """`columns` is the layout of the first file."""
    streams = list(map(is_stream, paths))
    if not any(streams) and (tools.weights or tools.tmc3 or tools.device != "auto"):
        raise InputError("--weights, --tmc3 and --device are for decoding: no input is a stream")
    if columns is not None and streams[0]:
        raise InputError(f"--columns is for a table or a raw .bin, and {paths[0]} is a stream")
    clouds = []
    for path, coded in zip(paths, streams, strict=True):
        if coded:
            with pcenhance.open(path, toolkit=tools.toolkit) as stream:
                clouds.append(stream.read())
        else:
            clouds.append(pcenhance.read(path, columns=None if clouds else columns))
    return clouds
