"""Tensors that are still to be worked out.

`ExactOps` only notes what each operation is to do, so that a device sees a whole chain of layers at
once. Any other tensor is an int16 array in the host's memory.
"""

from dataclasses import dataclass

import numpy as np

from pcenhance.nn.ops import Tensor
from pcenhance.nn.weights import Layer


@dataclass(slots=True, eq=False)
class Pending:
    shape: tuple[int, int]

    def __len__(self) -> int:
        return self.shape[0]

    def reshape(self, rows: int, width: int) -> "Reshaped":
        return Reshaped((self.shape[0] * self.shape[1] // width, width), self)


@dataclass(slots=True, eq=False)
class Linear(Pending):
    layer: Layer
    x: Tensor
    add: Tensor | None
    low: int
    """The least result: 0 for a ReLU."""


@dataclass(slots=True, eq=False)
class Gathered(Pending):
    x: Tensor
    table: np.ndarray


@dataclass(slots=True, eq=False)
class Attended(Pending):
    qkv: Tensor
    patch: int
    softmax: np.ndarray


@dataclass(slots=True, eq=False)
class Joined(Pending):
    parts: list[Tensor]
    """None of them is itself joined."""


@dataclass(slots=True, eq=False)
class Reshaped(Pending):
    x: Tensor


def parts_of(x: Tensor) -> list[Tensor]:
    return x.parts if isinstance(x, Joined) else [x]
