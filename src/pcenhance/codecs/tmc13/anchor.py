"""Plain TMC13 under MPEG's common test conditions: what benchmarks compare with."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from pcenhance.codecs.tmc13 import exchange, flags, process, units
from pcenhance.codecs.tmc13.units import Kind
from pcenhance.errors import InputError, Tmc13Error
from pcenhance.grid import morton
from pcenhance.limits import MAX_POINTS

_SOLID = 2
"""Voxels for each occupied parent: a closed surface has about 4, and scattered points 1."""


@dataclass(frozen=True, eq=False)
class AnchorStream:
    data: bytes
    """The whole stream, parameter sets included."""
    points: int
    """Of the input."""
    keeps_every_point: bool
    coloured: bool
    seconds: float
    """Wall time of the process, reading and writing its files included."""
    adds_points: bool = False
    """Whether it may decode to more points than the input had, as Trisoup does."""

    def bytes_of(self, kind: Kind) -> int:
        return sum(unit.size for unit in units.split(self.data) if unit.kind == kind)


def is_sparse(voxels: np.ndarray) -> bool:
    """Whether planar mode suits a set of voxels, as the test conditions say it does sparse ones."""
    return len(voxels) < _SOLID * len(morton.run_starts(voxels >> 3))


def encode(
    program: Path, ply: Path, scale: Fraction, qp: int | None, *, planar: bool, colour: bool
) -> AnchorStream:
    """Encode `ply`, which holds integers as `float` and any colours as `uchar`.

    Scale 1 is lossless geometry, and a `qp` of `None` lossless colour.
    """
    if not 0 < scale <= 1:
        raise InputError(f"the scale must be above 0 and at most 1, not {scale}")
    count = exchange.check_input(ply, colour=colour)
    options = flags.anchor_geometry(scale, planar)
    if colour:
        options += flags.colour(qp, chroma_offset=-1 if scale == 1 else -2)
    with process.encode(program, ply, options) as run:
        return AnchorStream(run.stream(), count, scale == 1, colour, run.wait())


def encode_trisoup(
    program: Path, ply: Path, node_bits: int, qp: int | None, *, planar: bool
) -> AnchorStream:
    """As triangles in nodes 2^`node_bits` voxels wide. A `qp` of `None` leaves colour out."""
    count = exchange.check_input(ply, colour=qp is not None)
    options = flags.trisoup_geometry(node_bits, planar)
    if qp is not None:
        options += flags.colour(qp)
    with process.encode(program, ply, options) as run:
        data, seconds = run.stream(), run.wait()
    return AnchorStream(data, count, False, qp is not None, seconds, adds_points=True)


def decode(program: Path, stream: AnchorStream) -> tuple[exchange.Points, float]:
    """The points, as float64 in the input's frame and in coding order, and the process's time."""
    most = MAX_POINTS if stream.adds_points else stream.points
    with process.decode(program, stream.data, stream.points) as run:
        seconds, points = run.wait(), run.points()
    fewest = stream.points if stream.keeps_every_point else 1
    coloured = points.rgb is not None
    if not fewest <= len(points.xyz) <= most or coloured != stream.coloured:
        raise Tmc13Error("tmc3 did not decode the cloud that it had encoded")
    return points, seconds
