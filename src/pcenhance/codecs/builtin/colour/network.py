"""The network that predicts a block's children and its coefficients' probabilities."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from pcenhance.nn.ops import Ops, Tensor

UNIT: Final = 256
"""The output that stands for 1, in every column before the logits."""

# The first output column of each part.
CORRECTIONS = 0  # (8, 3) to each child's interpolated colour
SHIFT = 24  # (3,) to the parent's colour
SLOPES = 27  # (3,) U on Y, V on Y, V on U
OFFSETS = 30  # (2,) to a magnitude of 1, in luma and in chroma
LOGITS = 32  # the terms that `symbols` adds up
OUTPUTS = 160


@dataclass(frozen=True)
class Shape:
    """The widths of the hidden layers of two networks."""

    light: tuple[int, ...]
    """For levels with many blocks."""
    heavy: tuple[int, ...]
    """For the others, which take most of the bits and little of the time."""


def outputs(ops: Ops, shape: Shape, heavy: bool, features: np.ndarray) -> Tensor:
    """(n, OUTPUTS) from the rows of `context.features`."""
    name, widths = ("heavy", shape.heavy) if heavy else ("light", shape.light)
    x = ops.input(features)
    for index, width in enumerate(widths):
        x = ops.linear(f"{name}.{index}", x, width, relu=True)
    return ops.linear(f"{name}.out", x, OUTPUTS)
