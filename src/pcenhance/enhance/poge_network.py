"""PoGE's network: from coarse cells to an occupancy logit for each voxel inside them."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, Final

import numpy as np

from pcenhance.grid import morton, scaling
from pcenhance.grid.levels import Level
from pcenhance.nn.ops import ONE, Ops, Tensor
from pcenhance.nn.tables import log2_fixed
from pcenhance.nn.unet import Stage, pt_block, unet

MIN_SCALE: Final = Fraction(1, 8)
DENSITY_STEPS: Final = 8
"""Steps of the signalled density for each doubling."""
MAX_DENSITY: Final = 63


@dataclass(frozen=True)
class Shape:
    stages: tuple[Stage, ...]
    tail: Stage
    """More and wider blocks for scales under 1/2, where cells are few and hold much."""

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> "Shape":
        return cls(tuple(Stage(**stage) for stage in stored["stages"]), Stage(**stored["tail"]))


def slots_across(scale: Fraction) -> int:
    """The logits along each axis of a cell: 2, 4 or 8."""
    return max(2, 1 << (scaling.widest_cell(scale) - 1).bit_length())


@cache
def slot_table(across: int) -> np.ndarray:
    """(across + 1,) × 3 by cell widths, then (across³,) by voxel: its logit's column, or -1.

    Voxel (x, y, z) of a cell is number `(x × across + y) × across + z`. A cell narrower than
    `across` spreads its voxels over the slots, so that a slot means one place at every scale.
    Columns run through the cell's octants, and through the slots of each.
    """
    width, offset = np.ogrid[: across + 1, :across]
    octant, slot = np.divmod((2 * offset + 1) * across // np.maximum(2 * width, 1), across // 2)
    half, outside = across // 2, -(across**3)
    x, y, z = (
        np.where(offset < width, octant * half**3 * 2**power + slot * half**power, outside)
        for power in (2, 1, 0)
    )
    columns = (
        x[:, None, None, :, None, None] + y[None, :, None, None, :, None] + z[:, None, None, :]
    )
    return np.maximum(columns, -1).reshape(*(across + 1,) * 3, -1).astype(np.int16)


def density_code(voxels: int, cells: int, scale: Fraction) -> int:
    """How far the voxels fall short of filling a surface through the cells; 8 is a full one."""
    present = log2_fixed(voxels * scale.numerator**2, DENSITY_STEPS)
    full = log2_fixed(cells * scale.denominator**2, DENSITY_STEPS)
    return min(max(full - present + DENSITY_STEPS, 0), MAX_DENSITY)


def cell_features(
    level: Level, rows: slice, scale: Fraction, density: int | np.ndarray
) -> np.ndarray:
    """(n, 144): the 5³ occupancy, the widths of nearby cells on each axis, scale and density."""
    features = level.window(rows, 144, ONE)
    features[:, 125:140] = 0
    if scale.numerator > 1:  # otherwise all cells are equally wide
        edges = morton.to_xyz(level.keys[rows])[:, :, None] + np.arange(-2, 4)
        widths = np.diff(scaling.first_voxels(edges, scale)).reshape(-1, 15)
        features[:, 125:140] = widths * 2 * ONE * scale.numerator // scale.denominator - 2 * ONE
    features[:, 140] = log2_fixed(scale.denominator) - log2_fixed(scale.numerator) - ONE
    features[:, 141] = ONE * (scale.numerator > 1)
    features[:, 142] = np.minimum(density - DENSITY_STEPS, DENSITY_STEPS) * (ONE // 4)
    features[:, 143] = np.maximum(density - 2 * DENSITY_STEPS, 0) * (ONE // 8)
    return features


def occupancy_logits(
    ops: Ops, shape: Shape, level: Level, scale: Fraction, density: np.ndarray
) -> Tensor:
    """(cells, across³) logits, in the columns of `slot_table`. `density` is (cells,)."""
    across = slots_across(scale)
    inputs = [lambda rows: cell_features(level, rows, scale, density[rows])]
    x = unet(ops, "unet", shape.stages, level, inputs)
    if across > 2:
        narrow = x
        x = ops.rows(len(x), lambda rows: ops.linear("widen", narrow[rows], shape.tail.width))
        for index in range(shape.tail.up):
            x = pt_block(ops, f"tail{index}", shape.tail, level, x, index)

    def head(rows: slice) -> Tensor:
        """A generative transposed convolution to the octants, then densely connected layers."""
        name, width = f"head{across}", 8 * across
        y = ops.linear(f"{name}.generate", x[rows], 8 * width, relu=True).reshape(-1, width)
        for index in range(2):
            y = ops.concat([y, ops.linear(f"{name}.dense{index}", y, width // 2, relu=True)])
        return ops.linear(f"{name}.out", y, (across // 2) ** 3).reshape(-1, across**3)

    return ops.rows(len(x), head)
