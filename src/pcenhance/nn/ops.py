"""The operations that networks are made of, and their number format.

An activation is an integer within ±LIMIT that stands for itself divided by ONE. Features go in and
results come out in those units.
"""

from collections.abc import Callable, Sequence
from typing import Any, Final, Protocol

import numpy as np

ONE_BITS: Final = 6
ONE: Final = 1 << ONE_BITS
LIMIT: Final = 1023
HEAD_WIDTH: Final = 16
"""The widest attention head whose QKᵀ stays under 2^24."""
PATCH_LIMIT = 256
"""A slice of rows starts at a multiple of this, which a patch of attention must divide."""

Tensor = Any
"""(rows, channels), of whatever type the `Ops` in use computes with."""

Then = Callable[[slice, Tensor], None]
"""Is shown some rows of a result as soon as they are ready, while they are in cache."""


class Ops(Protocol):
    def input(self, features: np.ndarray) -> Tensor:
        """A tensor of integer features within ±LIMIT."""

    def each(self, start: int, stop: int, work: Callable[[slice], object]) -> None:
        """Call `work` on slices of some rows, perhaps in parallel."""

    def rows(self, count: int, function: Callable[[slice], Tensor]) -> Tensor:
        """`function` of all `count` rows, perhaps a cache-sized slice at a time, in parallel."""

    def update(
        self, x: Tensor, function: Callable[[slice], Tensor], then: Then | None = None
    ) -> Tensor:
        """`rows`, perhaps written over `x`, of which `function` may read only its own rows."""

    def linear(
        self, name: str, x: Tensor, width: int, *, relu: bool = False, add: Tensor | None = None
    ) -> Tensor:
        """`x W + b`, rounded, plus `add`, clamped."""

    def conv(self, name: str, x: Tensor, neighbours: np.ndarray, width: int) -> Tensor:
        """A 3×3×3 sparse convolution and ReLU, at the rows that `neighbours` is sliced to."""

    def gather(self, x: Tensor, table: np.ndarray) -> Tensor:
        """The rows that each row of `table` names, side by side; zeros for -1."""

    def attend(self, qkv: Tensor, patch: int) -> Tensor:
        """Softmax attention within each run of `patch` rows: (n, 3 C) to (n, C)."""

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        """The parts side by side."""
