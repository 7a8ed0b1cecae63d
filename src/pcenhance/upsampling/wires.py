"""Keeping wires, rails and lone scan lines thin. New points repel each other into a ribbon."""

import numpy as np

from pcenhance.upsampling.patches import Patches
from pcenhance.upsampling.shapes import dots, shapes_of
from pcenhance.upsampling.slices import Over

_POINTS = 7
_THIN = 0.02  # the variance across a wire, as a share of that along it
_WIDTHS = 2.0  # standard deviations across it, within which new points must lie


def narrow(xyz: np.ndarray, parents: np.ndarray, patches: Patches, over: Over) -> None:
    """Pull in the new points whose parents lie on wires."""
    points, table = patches.xyz, patches.neighbours

    def look(rows: slice) -> tuple[np.ndarray]:
        variances = shapes_of(points, table[rows, :_POINTS])[0]
        return (variances[:, 1] < _THIN * variances[:, 0],)

    def pull(rows: slice) -> tuple[np.ndarray]:
        own = xyz[wide[rows]]
        nearest = patches.tree.nearest(own, 1)[1][:, 0]
        variances, frames = shapes_of(points, table[nearest, :_POINTS])
        aside, tangents = own - points[nearest], frames[:, 0]
        aside -= tangents * dots(aside, tangents)[:, None]
        length = np.sqrt(dots(aside, aside))
        excess = np.maximum(length - _WIDTHS * np.sqrt(variances[:, 1]), 0) * on_wire[nearest]
        return (own - aside * (excess / (length + 1e-30))[:, None],)

    (on_wire,) = over(len(points), look)
    if len(wide := np.flatnonzero(on_wire[parents])):
        (xyz[wide],) = over(len(wide), pull)
