"""The gaps between scan lines that lie on one surface.

A span joins a point to the nearest point of the next line. Beams at even angles meet a plane in
collinear points, any four of which have a cross-ratio of 4/3, wherever the scanner stands. A span
that is one of three such in a row is therefore surface. One across a depth edge is out of line with
the others, and one across an opening is too long for them. In a scanner's own frame,
`sweeps` finds more.
"""

from dataclasses import dataclass

import numpy as np

from pcenhance.grid.vectors import Vector, between, dot, moved, scaled, vector
from pcenhance.jit import helper, kernel
from pcenhance.upsampling.exact import signed, uniform
from pcenhance.upsampling.patches import Patches, put, unit
from pcenhance.upsampling.shapes import dots, shapes_of
from pcenhance.upsampling.slices import Over
from pcenhance.upsampling.sweeps import Sweep

_FEW = 7  # the points that show a line where lines are close; otherwise a whole patch does
_LINEAR = 0.12  # the variance across a line, as a share of that along it
_LEAST_SHARE = 0.25  # of points on lines; with fewer, those are rails or wires and no scan lines
_PARALLEL = 0.85  # a cosine
_PEERS, _QUORUM = 12, 4  # of so many points along a line, so many must have found a like span
_ALIKE = 0.3  # of its length
_SAMPLE = 4096
_SHORTEST, _LONGEST = 2.0, 800.0  # spans, in steps along the line
_BEND = 0.15  # the tangent of the angle between spans in a row
_LEAST_CROSS_RATIO, _MOST_CROSS_RATIO = 1.17, 1.45  # one missing line makes it 1.125 or 1.5
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True, eq=False)
class Spans:
    starts: np.ndarray
    """(S,) ascending rows of the cloud."""
    crossings: np.ndarray
    """(S, 3) from the start to the next line."""
    steps: np.ndarray
    """(S, 3) from one point to the next along the start's line."""

    @classmethod
    def of(cls, patches: Patches, scanner: np.ndarray | None, over: Over) -> "Spans":
        """`scanner` is where one would be, if the cloud were in its frame."""
        xyz, table = patches.xyz, patches.neighbours
        sweep = None if scanner is None else Sweep.of(xyz - scanner)
        sampled = _lines(xyz, table[:: len(xyz) // _SAMPLE + 1])[1]
        if sweep is None and np.count_nonzero(sampled) < _LEAST_SHARE * len(sampled):
            return cls(np.empty(0, np.int64), np.empty((0, 3)), np.empty((0, 3)))
        tangents, steps, widths = over(len(xyz), lambda rows: _lines(xyz, table[rows]))

        def look(rows: slice) -> tuple[np.ndarray, ...]:
            least = np.maximum(_SHORTEST * steps[rows], 4 * widths[rows])
            return (patches.tree.across(xyz[rows], tangents[rows], least, _LONGEST * steps[rows]),)

        (partners,) = over(len(xyz), look)
        # Lines that are one surface run side by side.
        partners[np.abs(dots(tangents[partners], tangents[:, None])) < _PARALLEL] = -1
        found = _seconded(xyz, table, partners, _on_surface(xyz, tangents, widths, partners))
        # Many points share the nearest bump of a noisy line, and their spans would bunch there.
        crossings, along = xyz[partners] - xyz[:, None], tangents[:, None]
        crossings -= along * dots(crossings, along)[..., None]
        strides = np.repeat(along * steps[:, None, None], 2, axis=1)
        if sweep is not None:
            found &= sweep.are_near(partners)
            partners, seen, stride = sweep.links(over)
            seen, more = _seconded(xyz, table, partners, seen), xyz[partners] - xyz[:, None]
            for side in range(2):  # one that is already there is not added again
                seen &= ~(found[:, side, None] & (dots(more, crossings[:, side, None]) > 0))
            found, crossings = np.hstack([found, seen]), np.hstack([crossings, more])
            strides = np.hstack([strides, np.repeat(stride[:, None], 2, axis=1)])
        return cls(np.nonzero(found)[0].copy(), crossings[found], strides[found])

    @property
    def areas(self) -> np.ndarray:
        """(S,) half of each one's strip, since the far line spans it too."""
        return np.sqrt(dots(self.crossings, self.crossings) * dots(self.steps, self.steps)) / 2

    def filled(self, xyz: np.ndarray, counts: np.ndarray, seed: int) -> np.ndarray:
        """So many points on each span in turn."""
        if not counts.any():
            return np.empty((0, 3))
        return _fill(xyz, self.starts, self.crossings, self.steps, counts, seed)


def _lines(xyz: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    """The tangent of each point's line, the step along it (0 if there is none), and its width."""
    (few, few_axes), (many, many_axes) = shapes_of(xyz, table[:, :_FEW]), shapes_of(xyz, table)
    wide = many[:, 1] < _LINEAR * many[:, 0]
    variances = np.where(wide[:, None], many, few)
    steps = np.sqrt(12 * variances[:, 0]) / np.where(wide, table.shape[1], _FEW)
    steps *= variances[:, 1] < _LINEAR * variances[:, 0]
    tangents = np.where(wide[:, None], many_axes[:, 0], few_axes[:, 0])
    return tangents, steps, np.sqrt(variances[:, 1])


@kernel
def _on_surface(
    xyz: np.ndarray, tangents: np.ndarray, widths: np.ndarray, partners: np.ndarray
) -> np.ndarray:
    """(N, 2) whether the span to each partner is the first, middle or last of three in a row."""
    found = np.zeros(partners.shape, np.bool_)
    for start in range(len(xyz)):
        for side in range(2):
            end = signed(partners[start, side])
            if end < 0:
                continue
            tangent = vector(tangents, start)
            span = _across(between(xyz, start, xyz, end, 1.0), tangent)
            own = np.sqrt(dot(span, span))
            back = scaled(span, -1.0)
            before, first = _onward(xyz, widths, partners, start, back, tangent)
            after, second = _onward(xyz, widths, partners, end, span, tangent)
            earlier = _onward(xyz, widths, partners, first, back, tangent)[0]
            later = _onward(xyz, widths, partners, second, span, tangent)[0]
            found[start, side] = (
                _cross_ratio(before, own, after) > _LEAST_CROSS_RATIO
                or _cross_ratio(earlier, before, own) < _MOST_CROSS_RATIO
                or _cross_ratio(later, after, own) < _MOST_CROSS_RATIO
            )
    return found


@kernel
def _seconded(
    xyz: np.ndarray, table: np.ndarray, partners: np.ndarray, found: np.ndarray
) -> np.ndarray:
    """A vote along each line, which drops the spans found by chance and mends those lost to it."""
    result = np.zeros_like(found)
    for start in range(len(xyz)):
        for side in range(2):
            if partners[start, side] < 0:
                continue
            span, votes = between(xyz, start, xyz, partners[start, side], 1.0), 0
            for peer in table[start, :_PEERS]:
                for each in range(2):
                    if found[peer, each]:
                        off = moved(between(xyz, peer, xyz, partners[peer, each], 1.0), span, -1.0)
                        votes += dot(off, off) < _ALIKE * _ALIKE * dot(span, span)
            result[start, side] = votes >= _QUORUM
    return result


@helper
def _onward(
    xyz: np.ndarray,
    widths: np.ndarray,
    partners: np.ndarray,
    start: int,
    heading: Vector,
    tangent: Vector,
) -> tuple[float, int]:
    """The length and the end of a point's span that carries straight on, or NaN and -1."""
    for side in range(2 if start >= 0 else 0):
        end = signed(partners[start, side])
        if end >= 0:
            span = _across(between(xyz, start, xyz, end, 1.0), tangent)
            length, aside = dot(span, unit(heading)), _across(span, unit(heading))
            shorter = min(length, np.sqrt(dot(heading, heading)))
            slack = _BEND + min(2 * widths[start] / shorter, _BEND)
            if length > 0 and np.sqrt(dot(aside, aside)) < slack * length:
                return length, end
    return np.nan, -1


@helper
def _across(v: Vector, axis: Vector) -> Vector:
    return moved(v, axis, -dot(v, axis))


@helper
def _cross_ratio(a: float, b: float, c: float) -> float:
    """Of four points on a line, from the three gaps between them."""
    return (a + b) * (b + c) / (b * (a + b + c))


@kernel
def _fill(
    xyz: np.ndarray,
    starts: np.ndarray,
    crossings: np.ndarray,
    steps: np.ndarray,
    counts: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Spans follow a curve, so a phase that turns by the golden ratio staggers neighbours."""
    result, row, phase = np.empty((counts.sum(), 3)), 0, uniform(seed, 0, 20)
    for span in range(len(counts)):
        whole = vector(crossings, span)
        phase = (phase + _GOLDEN * (counts[span] > 0)) % 1
        for rank in range(counts[span]):
            place = moved(vector(xyz, starts[span]), whole, (rank + phase) / counts[span])
            put(result, row, moved(place, vector(steps, span), uniform(seed, row, 21) - 0.5))
            row += 1
    return result
