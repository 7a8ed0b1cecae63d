"""One walk over the points, which encodes or decodes each one's direction.

A direction is two whole numbers of steps on Lambert's equal-area map of the hemisphere round its
prediction, and a bit that says which hemisphere. The map needs square roots and nothing else.
"""

import math

import numpy as np

from pcenhance.codecs.normals import neighbours, prediction, symbols
from pcenhance.codecs.normals.prediction import KNOWN, MISS, NEAR_PLANE, WIDE_PLANE, ZERO, unit
from pcenhance.codecs.normals.symbols import integer
from pcenhance.errors import InputError
from pcenhance.grid import morton
from pcenhance.grid.vectors import Vector, cross, dot, moved, scaled, vector
from pcenhance.jit import helper, kernel
from pcenhance.nn.entropy import Coder, Decoder, Encoder
from pcenhance.nn.range_coder import has_failed

MIN_DEGREES, MAX_DEGREES = 0.01, 30.0
_RADIAN = 57.29577951308232
_STEP = 2.55  # for a mean error of 1: rounding to a square lattice leaves 0.383 of a step
_SHRINKINGS = 16
"""The encoder may take up to this many thirty-seconds off the step, to keep to the error."""
_DIRECTION, _NONE, _NOT_A_NUMBER = range(3)
_MOST_SYMBOLS = 48  # of one point
_GRADES = 16
# The first context of each kind.
_KIND, _SIDE, _ALONG, _ACROSS = 0, 8, 32, 32 + 2 * _GRADES**2
_CONTEXTS = _ACROSS + 2 * _GRADES**2


def encode(xyz: np.ndarray, normals: np.ndarray, degrees: float) -> tuple[bytes, np.ndarray]:
    """The bytes, and the (N, 3) unit vectors that `decode` makes of them.

    `xyz` is (N, 3) int64, best in Morton order. The mean error is at most `degrees`. A normal of
    zero stays zero, and one with NaN or infinity becomes all NaN.
    """
    surface = _Surface(xyz, degrees)
    kinds, directions = _classified(np.ascontiguousarray(normals, np.float64))
    # A chord is shorter than its arc by a 24th of its cube; no error is 2.4 times the mean.
    angle = degrees / _RADIAN
    allowed = angle * (1 - angle * angle / 4) * np.count_nonzero(kinds == _DIRECTION)
    shrinking = 0
    while True:
        coder = Encoder()
        coder.uniform(np.array([_SHRINKINGS + 1, 2]), np.array([shrinking, kinds.any()]))
        decoded, chords = surface.walk(coder, shrinking, bool(kinds.any()), kinds, directions)
        if chords <= allowed or shrinking == _SHRINKINGS:
            return coder.finish(), decoded
        shrinking = min(shrinking + 1 + int((32 - shrinking) * (1 - allowed / chords)), _SHRINKINGS)


def decode(data: bytes, xyz: np.ndarray, degrees: float) -> np.ndarray:
    surface, coder = _Surface(xyz, degrees), Decoder(data)
    shrinking, mixed = coder.uniform(np.array([_SHRINKINGS + 1, 2])).tolist()
    unknown = np.zeros(len(xyz), np.int64), np.zeros((len(xyz), 3))
    return surface.walk(coder, shrinking, bool(mixed), *unknown)[0]


class _Surface:
    def __init__(self, xyz: np.ndarray, degrees: float) -> None:
        if not MIN_DEGREES <= degrees <= MAX_DEGREES:
            raise InputError(
                f"normals take an error from {MIN_DEGREES} to {MAX_DEGREES:g} degrees, "
                f"not {degrees:g}"
            )
        self._step = degrees / _RADIAN * _STEP
        self._table = np.empty((0, neighbours.COUNT), np.int32)
        if len(xyz):
            xyz = xyz - morton.low_corner(xyz)
            self._table = neighbours.nearest(xyz)
        self._xyz = np.ascontiguousarray(xyz, np.float64)

    def walk(
        self, coder: Coder, shrinking: int, mixed: bool, kinds: np.ndarray, directions: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The decoded normals, and the sum of their chords to `directions`."""
        step, counts = self._step * (1 - shrinking / 32), symbols.new_counts(_CONTEXTS)
        kept = np.zeros((len(kinds), prediction.COLUMNS))
        with coder.lend(_MOST_SYMBOLS * len(kinds)) as state:
            known = self._xyz, self._table, step, mixed
            chords = _walk(state, counts, *known, kinds, directions, kept)
        return kept[:, :3].copy(), chords


def _classified(normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each normal's kind, and the unit vectors of those that have a direction."""
    largest = np.abs(normals).max(axis=1)
    kinds = np.select([largest == 0, ~np.isfinite(largest)], [_NONE, _NOT_A_NUMBER], _DIRECTION)
    with np.errstate(invalid="ignore"):
        x, y, z = (normals / largest[:, None]).T
        return kinds, np.stack([x, y, z], axis=1) / np.sqrt(x * x + y * y + z * z)[:, None]


@kernel
def _walk(
    coder: np.ndarray,
    counts: np.ndarray,
    xyz: np.ndarray,
    table: np.ndarray,
    step: float,
    mixed: bool,
    kinds: np.ndarray,
    directions: np.ndarray,
    kept: np.ndarray,
) -> float:
    coded, hints = np.zeros((neighbours.COUNT, 5)), np.zeros((prediction.HINTS, 3))
    fit = np.zeros((prediction.HINTS, prediction.HINTS + 2))
    last, kind, flipped, chords, area = integer(-1), 0, 0, 0.0, step * step
    for row in range(len(xyz)):
        if has_failed(coder):
            break
        if mixed:
            kind = symbols.code_number(coder, counts, _KIND + kind, _KIND + kind, kinds[row])
            kind = min(abs(kind), _NOT_A_NUMBER)
            if kind != _DIRECTION:
                kept[row, :3] = 0.0 if kind == _NONE else np.nan
                continue
        mean, spread, miss, opposed = prediction.survey(xyz, table, row, last, kept, coded, hints)
        guess, truth = prediction.predict(mean, hints, fit), vector(directions, row)
        wide, missed = _grade(spread / area), _grade(miss / area)
        turn = moved(guess, mean, -1.0)
        turned = _grade(dot(turn, turn) / area)

        sides = _SIDE + 2 * min(opposed, 3) + flipped, _SIDE + 8 + missed
        flipped = symbols.code_number(coder, counts, *sides, integer(dot(truth, guess) < 0)) & 1
        side = 1.0 - 2 * flipped
        along, across = _frame(guess, vector(hints, 0))
        reach = side * math.sqrt(2 / (1 + abs(dot(truth, guess)))) / step
        first, second = _ALONG + wide * _GRADES + missed, _ALONG + (_GRADES + turned) * _GRADES
        u = integer(np.rint(dot(truth, along) * reach))
        u = symbols.code_number(coder, counts, first, second + (wide + missed) // 2, u)
        first, second = _ACROSS + wide * _GRADES + missed, _ACROSS + _GRADES**2
        second += _grade(np.float64(u * u)) * _GRADES + (wide + missed) // 2
        v = integer(np.rint(dot(truth, across) * reach))
        v = symbols.code_number(coder, counts, first, second, v)

        square = min((u * u + v * v) * area, 4.0)
        sideways = moved(scaled(along, u * step), across, v * step)
        normal = moved(scaled(guess, 1 - square / 2), sideways, math.sqrt(1 - square / 4))
        normal = unit(normal, guess)
        prediction.learn(hints, fit, normal, 1 / (area + spread + miss + square))
        prediction.store(kept, row, 0, scaled(normal, side))
        for column in range(NEAR_PLANE, WIDE_PLANE + 3):
            kept[row, column] *= side
        kept[row, MISS], kept[row, KNOWN], last = square, 1.0, row
        error = moved(truth, normal, -side)
        chords += math.sqrt(dot(error, error))
    return chords


@helper
def _grade(square: float) -> int:
    """A squared number of steps, on a scale that starts at 1/32 and doubles, then quadruples."""
    grade, bound = 0, 1 / 32
    while grade < _GRADES - 1 and square >= bound:
        grade += 1
        bound *= 2 if grade < 10 else 4
    return grade


@helper
def _frame(pole: Vector, towards: Vector) -> tuple[Vector, Vector]:
    """Two axes across `pole`. The first points to `towards`, where a miss is likeliest."""
    across = cross(pole, towards)
    if dot(across, across) < 1e-12:
        across = cross(pole, (1.0, 0.0, 0.0) if abs(pole[0]) < 0.5 else (0.0, 1.0, 0.0))
    across = unit(across, ZERO)
    return cross(across, pole), across
