"""Training operations that keep a U-Net's coarser levels alive.

Left alone, those levels grow to the clamp, and the ReLU of `spread` then shuts them out for good.
So large activations cost loss, and `spread` is lifted to where its ReLU does not bend. The lift is
folded into the exported biases, so the integer network needs to know nothing of it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pcenhance.nn.ops import ONE
from pcenhance.nn.trainable import TrainableOps
from pcenhance.nn.weights import Layer

_LIFT = 8  # the middle of a ReLU's range
_ROOM = 4  # activations up to this are free
_PENALTY = 0.01  # of each layer's mean squared excess


class GuardedOps(TrainableOps):
    penalises = True
    _excess: torch.Tensor | float = 0.0

    def linear(self, name: str, x: torch.Tensor, width: int, **options: Any) -> torch.Tensor:
        if name.endswith(".spread"):
            y = functional.hardtanh(super().linear(name, x, width), -_LIFT, _LIFT)
        else:
            y = super().linear(name, x, width, **options)
        # Every block ends in its MLP, so these few layers see all that the U-Net carries.
        if self.penalises and y.requires_grad and name.endswith((".mlp", ".pool", ".spread")):
            excess = functional.softshrink(y, _ROOM).float()
            self._excess = self._excess + excess.square().mean()
        return y

    def penalty(self) -> torch.Tensor | float:
        """What to add to the loss for the layers that have run since the last call."""
        excess, self._excess = self._excess, 0.0
        return _PENALTY * excess

    def export(self) -> dict[str, Layer]:
        return lifted(super().export(), 1)


def lifted(layers: Mapping[str, Layer], sign: int) -> dict[str, Layer]:
    """Add the lift to each `spread`, and take it out of the layer after; with -1, undo that."""
    result = dict(layers)
    for name, layer in layers.items():
        if name.endswith((".spread", ".unpool")):
            weight, bias = floats(layer)
            gain = 1 if name.endswith(".spread") else -weight.sum(axis=0)
            result[name] = Layer.rounded(weight, bias + sign * _LIFT * gain)
    return result


def floats(layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases that a layer's integers stand for."""
    scale = 0.5 ** layer.shift.astype(np.float64)
    return layer.weight * scale, layer.bias * scale / ONE
