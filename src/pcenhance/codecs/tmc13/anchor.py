"""Plain TMC13 under MPEG's common test conditions: what benchmarks compare with."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from pcenhance.codecs.tmc13 import exchange, flags, process, units
from pcenhance.codecs.tmc13.units import Kind
from pcenhance.errors import InputError, Tmc13Error


@dataclass(frozen=True, eq=False)
class AnchorResult:
    total_bytes: int
    """The whole stream, parameter sets included."""
    geometry_bytes: int
    """The geometry data units."""
    colour_bytes: int
    """The attribute data units."""
    xyz: np.ndarray
    """(N, 3) float64 in the input's frame, in coding order."""
    rgb: np.ndarray | None
    """(N, 3) uint8."""
    encode_seconds: float
    """Wall time of the process, reading and writing its files included."""
    decode_seconds: float


def run_anchor(
    program: Path, ply: Path, scale: Fraction, qp: int | None, *, planar: bool, colour: bool
) -> AnchorResult:
    """Encode and decode `ply`, which holds integers as `float` and any colours as `uchar`.

    Scale 1 is lossless geometry, and a `qp` of `None` lossless colour.
    """
    if not 0 < scale <= 1:
        raise InputError(f"the scale must be above 0 and at most 1, not {scale}")
    count = exchange.check_input(ply, colour=colour)
    options = flags.anchor_geometry(scale, planar)
    if colour:
        options += flags.colour(qp, chroma_offset=-1 if scale == 1 else -2)

    with process.encode(program, ply, options) as run:
        encode_seconds, stream = run.wait(), run.stream()
    parts = units.split(stream)
    with process.decode(program, stream, count) as run:
        decode_seconds, (xyz, rgb) = run.wait(), run.points()
    fewest = count if scale == 1 else 1
    if not fewest <= len(xyz) <= count or colour != (rgb is not None):
        raise Tmc13Error(f"tmc3 did not decode the cloud that it made of {ply}")
    return AnchorResult(
        total_bytes=len(stream),
        geometry_bytes=sum(unit.size for unit in parts if unit.kind == Kind.GEOMETRY),
        colour_bytes=sum(unit.size for unit in parts if unit.kind == Kind.ATTRIBUTE),
        xyz=np.array(xyz),
        rgb=rgb,
        encode_seconds=encode_seconds,
        decode_seconds=decode_seconds,
    )
