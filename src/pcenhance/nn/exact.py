"""The operations in exact arithmetic: the same integers on any machine, library or device."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pcenhance.errors import ModelError
from pcenhance.nn.ops import HEAD_WIDTH, LIMIT, PATCH_LIMIT, Tensor, Then
from pcenhance.nn.pending import Attended, Gathered, Joined, Linear, Pending, parts_of
from pcenhance.nn.weights import Model

if TYPE_CHECKING:
    from pcenhance.nn.devices import Device


class ExactOps:
    """A model on a device. Safe to share between threads."""

    def __init__(self, model: Model, device: "Device") -> None:
        self.model, self.device = model, device

    def input(self, features: np.ndarray) -> Tensor:
        return np.ascontiguousarray(features, np.int16)

    def output(self, x: Tensor) -> np.ndarray:
        """The integers of a tensor, as int16."""
        if not isinstance(x, Pending):
            return x
        out = np.empty(x.shape, np.int16)
        self.device.store(x, out)
        return out

    def each(self, start: int, stop: int, work: Callable[[slice], object]) -> None:
        self.device.each(start, stop, work)

    def rows(self, count: int, function: Callable[[slice], Tensor]) -> Tensor:
        result: list[np.ndarray] = []
        making = threading.Lock()

        def store(rows: slice) -> None:
            x = function(rows)
            with making:  # only now is the width known
                if not result:
                    result.append(np.empty((count, x.shape[1]), np.int16))
            self.device.store(x, result[0][rows])

        self.device.each(0, count, store)
        return result[0]

    def update(
        self, x: Tensor, function: Callable[[slice], Tensor], then: Then | None = None
    ) -> Tensor:
        def store(rows: slice) -> None:
            self.device.store(function(rows), x[rows])
            if then:
                then(rows, x[rows])

        self.device.each(0, len(x), store)
        return x

    def linear(
        self, name: str, x: Tensor, width: int, *, relu: bool = False, add: Tensor | None = None
    ) -> Tensor:
        layer, shape = self.model.layers.get(name), (x.shape[0], width)
        fits = layer is not None and layer.weight.shape == (x.shape[1], width)
        if layer is None or not fits or (add is not None and add.shape != shape):
            raise ModelError(f"the {self.model.kind} weights do not fit the network at {name}")
        return Linear(shape, layer, x, add, 0 if relu else -LIMIT)

    def conv(self, name: str, x: Tensor, neighbours: np.ndarray, width: int) -> Tensor:
        return self.linear(name, self.gather(x, neighbours), width, relu=True)

    def gather(self, x: Tensor, table: np.ndarray) -> Tensor:
        return Gathered((len(table), table.shape[1] * x.shape[1]), x, table)

    def attend(self, qkv: Tensor, patch: int) -> Tensor:
        if PATCH_LIMIT % patch or len(qkv) % patch or qkv.shape[1] % (3 * HEAD_WIDTH):
            raise ModelError(f"the {self.model.kind} weights ask for attention of a wrong shape")
        return Attended((len(qkv), qkv.shape[1] // 3), qkv, patch, self.model.tables["softmax"])

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        flat = [each for part in parts for each in parts_of(part)]
        return Joined((len(flat[0]), sum(part.shape[1] for part in flat)), flat)
