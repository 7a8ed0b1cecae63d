"""The operations in exact arithmetic: the same integers on any machine, library or device.

Integers are held in float32 so that the ordinary matrix product does the work. Every partial sum
stays under 2^24 times a power of two (`weights.Layer` checks it), so no addition ever rounds.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pcenhance.errors import ModelError
from pcenhance.nn.devices import Device
from pcenhance.nn.ops import HEAD_WIDTH, LIMIT, ONE, Tensor
from pcenhance.nn.tables import SOFTMAX_BITS, SOFTMAX_STEPS
from pcenhance.nn.weights import Model

# QKᵀ is in units of 1 / ONE², and attention divides it by √HEAD_WIDTH = 4.
_SCORE_STEP = 4 * ONE * ONE // SOFTMAX_STEPS


class ExactOps:
    """A model on a device. Safe to share between threads."""

    def __init__(self, model: Model, device: Device) -> None:
        self.model, self.device = model, device
        self._softmax = device.put(model.tables["softmax"])
        self._layers = {}
        for name, layer in model.layers.items():
            # Scaling a whole channel by a power of two changes exponents only.
            scale = np.ldexp(np.float32(1), -layer.shift.astype(np.int32))
            self._layers[name] = (
                device.put(layer.weight * scale),
                device.put(layer.bias.astype(np.float32) * scale),
            )

    def input(self, features: np.ndarray) -> Tensor:
        return self.device.put(np.ascontiguousarray(features, np.float32))

    def output(self, x: Tensor) -> np.ndarray:
        """The integers of a tensor, as int16."""
        return self.device.get(x).astype(np.int16)

    def rows(self, count: int, function: Callable[[slice], Tensor]) -> Tensor:
        first: list[Tensor] = []  # it shows the width
        done = min(count, self.device.slice_rows)
        self.device.each(0, done, lambda rows: first.append(function(rows)))
        if done == count:
            return first[0]
        result = self.device.empty(count, first[0].shape[1])
        result[:done] = first[0]
        return self._fill(result, done, function)

    def update(self, x: Tensor, function: Callable[[slice], Tensor]) -> Tensor:
        return self._fill(x, 0, function)

    def _fill(self, x: Tensor, start: int, function: Callable[[slice], Tensor]) -> Tensor:
        def store(rows: slice) -> None:
            x[rows] = function(rows)

        self.device.each(start, len(x), store)
        return x

    def linear(
        self, name: str, x: Tensor, width: int, *, relu: bool = False, add: Tensor | None = None
    ) -> Tensor:
        weight, bias = self._layers.get(name, (None, None))
        if weight is None or weight.shape != (x.shape[1], width):
            raise ModelError(f"the {self.model.kind} weights do not fit the network at {name}")
        return self.device.settle(x @ weight, bias, add, 0 if relu else -LIMIT)

    def conv(self, name: str, x: Tensor, neighbours: np.ndarray, width: int) -> Tensor:
        return self.linear(name, self.gather(x, neighbours), width, relu=True)

    def gather(self, x: Tensor, table: np.ndarray) -> Tensor:
        return self.device.gather(x, table)

    def attend(self, qkv: Tensor, patch: int) -> Tensor:
        xp = self.device.xp
        split = qkv.reshape(len(qkv) // patch, patch, 3, -1, HEAD_WIDTH)
        query, key, value = (split[:, :, part].swapaxes(1, 2) for part in range(3))
        scores = xp.asarray(query @ key.swapaxes(2, 3), dtype=xp.int32)  # (patches, heads, n, n)
        below_best = (xp.amax(scores, axis=3, keepdims=True) - scores) // _SCORE_STEP
        shares = self._softmax[xp.clip(below_best, 0, len(self._softmax) - 1)]
        total = xp.sum(shares, axis=3, keepdims=True, dtype=xp.int32)
        shares = (shares << SOFTMAX_BITS) // total
        heads = xp.round(xp.asarray(shares, dtype=xp.float32) @ value * 2.0**-SOFTMAX_BITS)
        return heads.swapaxes(1, 2).reshape(len(qkv), -1)

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        return self.device.xp.concatenate(list(parts), axis=1)
