"""A PLY header, and what a cloud's metadata keeps of it."""

import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from plyfile import PlyData, PlyElement, PlyListProperty, PlyParseError, PlyProperty

from pcenhance.errors import InputError, OutputError
from pcenhance.io import columns, usual
from pcenhance.io.columns import NORMAL
from pcenhance.roles import RGB, XYZ

_COMMENTS_KEY = "exact.ply.comments"  # the comment and obj_info lines, as they were
_NAMES_KEY = "exact.ply.names"  # the vertex's properties, if not as they would be written anyway
_MAX_BYTES = 1 << 18
_COMMENT = re.compile(rb"(comment|obj_info)([ \t][^\r\n]*)?")
_SHAPE = re.compile(rb"obj_info\s+num_(cols|rows)\s+(\d{1,10})\s*")  # as PCL writes an image's


@dataclass(frozen=True)
class Header:
    elements: PlyData
    comments: list[bytes]
    size: int
    """In bytes."""
    line_count: int

    @property
    def width(self) -> int:
        """Of the image that the vertices make, or 0."""
        shape = {m[1]: int(m[2]) for m in map(_SHAPE.fullmatch, self.comments) if m}
        width, height = shape.get(b"cols", 0), shape.get(b"rows", 0)
        return width if height > 1 and width * height == self.elements["vertex"].count else 0

    @property
    def metadata(self) -> dict[str, bytes]:
        found = scalars(self.elements["vertex"], "=").names or ()
        names = [name for name in found if name not in usual.companions_in(found)]
        own = columns.usual_names(names)
        first = [*XYZ, *(RGB if set(RGB) <= set(own) else ())]
        plain = usual.with_normals_as(first + [n for n in own if n not in first], NORMAL)
        depth = usual.depth_in(usual.companions_in(found))
        kept = {
            usual.DEPTH_KEY: depth.pack() if depth else b"",
            _COMMENTS_KEY: b"\n".join(self.comments),
            _NAMES_KEY: b"" if names == list(plain.values()) else " ".join(names).encode(),
        }
        return {key: value for key, value in kept.items() if value}


def read_header(file: BinaryIO) -> Header:
    start = file.read(_MAX_BYTES)
    magic = re.match(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", start)
    if not magic:
        raise InputError("it is not a PLY file: the first line is not 'ply'")
    # Rhino ends lines with CR alone, and then a line feed after the header is data.
    newline = rb"\r" if magic[1] == b"\r" else rb"\r?\n"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + newline, start)
    if not end:
        raise InputError("it is truncated: the header has no end_header line")
    lines = [line.lstrip() for line in start[magic.end() : end.end()].splitlines()]
    rest = [line.strip() for line in lines if line and not _COMMENT.fullmatch(line)]
    text = b"\n".join([b"ply", *rest, b""]).decode("ascii", "backslashreplace")
    try:
        # The public `read` would go on to allocate whatever the header claims.
        elements = PlyData._parse_header(io.StringIO(text))
    except (PlyParseError, ValueError) as error:
        raise InputError(f"its PLY header is invalid: {error}") from error
    if any(element.count < 0 for element in elements):
        raise InputError("its PLY header is invalid: an element has a negative count")
    comments = list(filter(_COMMENT.fullmatch, lines))
    return Header(elements, comments, end.end(), len(start[: end.end()].splitlines()))


def is_list(prop: PlyProperty) -> bool:
    return isinstance(prop, PlyListProperty)


def scalars(element: PlyElement, order: str) -> np.dtype:
    return np.dtype([(p.name, p.dtype(order)) for p in element.properties if not is_list(p)])


def names_to_write(names: Collection[str], metadata: Mapping[str, bytes]) -> dict[str, str]:
    """For each of a cloud's columns, in the file's order, its name there."""
    source = metadata.get(_NAMES_KEY, b"").decode("ascii", "replace").split()
    kept = dict(zip(columns.usual_names(source), source, strict=True))
    if set(names) <= set(kept):
        return {own: name for own, name in kept.items() if own in names}
    return usual.with_normals_as(names, NORMAL)


def comments_to_write(metadata: Mapping[str, bytes], count: int, width: int) -> list[bytes]:
    """The source's, with the shape that the rows have now."""
    comments = metadata.get(_COMMENTS_KEY, b"").splitlines()
    if not all(map(_COMMENT.fullmatch, comments)):
        raise OutputError("the cloud's PLY comments are damaged")
    shape = {b"cols": width or count, b"rows": count // width if width else 1}
    stated = {m[1]: int(m[2]) for m in map(_SHAPE.fullmatch, comments) if m}
    if stated == shape or not (width or stated.keys() == shape.keys()):
        return comments
    others = [line for line in comments if not _SHAPE.fullmatch(line)]
    return others + [b"obj_info num_%s %d" % each for each in shape.items()]
