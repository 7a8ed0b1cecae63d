"""Which points of neighbouring rings are one surface, in the frame of a spinning scanner.

Seen from the scanner the rings are level lines, however rough the surface that they fall on.
"""

from dataclasses import dataclass

import numpy as np

from pcenhance.upsampling.search import Tree
from pcenhance.upsampling.shapes import dots
from pcenhance.upsampling.slices import Over

_SAMPLE = 4096
_LEVEL = 0.2  # the steepest slope of a ring, as the scanner sees it
_SHORTEST, _LONGEST = 1.5, 40.0  # angles between rings, in steps along them
_HORIZON = 0.01  # radians
_ALIKE = 1024  # points of about one elevation
_MISSING = 1.5  # times the usual angle to the next ring there, which is then missing
_FACING = 0.4  # the sine of the least angle between a ray and a surface that two rings vouch for
_BEND = 0.3  # of a span's change in inverse range: how far the next span may differ from it


@dataclass(frozen=True, eq=False)
class Sweep:
    xyz: np.ndarray
    """From the scanner."""
    ranges: np.ndarray
    tree: Tree
    """Of the unit rays."""
    step: float
    """The angle between a ring's points."""

    @classmethod
    def of(cls, xyz: np.ndarray) -> "Sweep | None":
        """None unless the points are rings about the origin and the z axis."""
        ranges = np.sqrt(dots(xyz, xyz)) + 1e-30
        tree = Tree(xyz / ranges[:, None])
        squares, table = tree.nearest(tree.spread(_SAMPLE), 4)
        heights = tree.xyz[table[:, :1], 2]
        rises = np.square(tree.xyz[table[:, 1:], 2] - heights)
        flat = rises < _LEVEL * _LEVEL * squares[:, 1:] * (1 - heights * heights)
        # A camera's rows are level too, but no farther apart than its columns.
        level = flat[:, 0] & flat[:, 1] & (squares[:, 3] > 2 * squares[:, 1])
        level &= np.abs(heights[:, 0]) > _HORIZON  # a floor at z = 0 is one level line
        if 3 * np.count_nonzero(level) < len(level):
            return None
        return cls(xyz, ranges, tree, float(np.sqrt(np.median(squares[:, 1]))))

    def are_near(self, partners: np.ndarray) -> np.ndarray:
        """Whether each point's (N, 2) partners could be on the next ring."""
        apart = self.tree.xyz[partners] - self.tree.xyz[:, None]
        return np.sqrt(dots(apart, apart)) < _LONGEST * self.step

    def links(self, over: Over) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(N, 2) each point's partners on the rings below and above, or -1; (N, 2) whether surface
        seems to lie between; and (N, 3) the step along its own ring."""
        rays, count = self.tree.xyz, len(self.xyz)
        along = np.stack([-rays[:, 1], rays[:, 0], np.zeros(count)], axis=1)
        along /= np.sqrt(dots(along, along))[:, None] + 1e-30
        least, most = (np.full(count, steps * self.step) for steps in (_SHORTEST, _LONGEST))

        def look(rows: slice) -> tuple[np.ndarray]:
            return (self.tree.across(rays[rows], along[rows], least[rows], most[rows]),)

        (partners,) = over(count, look)
        upward = rays[partners[:, 0], 2] > rays[:, 2]
        partners[upward] = partners[upward, ::-1]
        angles = np.where(partners < 0, np.nan, np.abs(rays[partners, 2] - rays[:, 2:]))
        for rows in np.array_split(np.argsort(rays[:, 2], kind="stable"), count // _ALIKE + 1):
            usual = np.sort(angles[rows], axis=0)[len(rows) // 3]
            angles[rows] = np.where(angles[rows] > _MISSING * usual, np.nan, angles[rows])
        partners[~(angles > 0)] = -1
        # Over a plane, inverse range changes evenly with elevation, even where rays only graze it.
        with np.errstate(divide="ignore", invalid="ignore"):
            slopes = (1 / self.ranges[partners] - 1 / self.ranges[:, None]) / angles
        slack = _BEND * np.abs(slopes)
        straight = np.abs(slopes + slopes[:, ::-1]) < slack
        straight |= np.abs(slopes - slopes[partners, [0, 1]]) < slack
        spans = self.xyz[partners] - self.xyz[:, None]
        facing = np.square(dots(spans, rays[:, None])) < (1 - _FACING * _FACING) * dots(
            spans, spans
        )
        found = (partners >= 0) & (facing | straight)
        return partners, found, along * (self.step * self.ranges)[:, None]
