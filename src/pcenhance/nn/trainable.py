"""The operations in floating point, with gradients. A layer is created when first named."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pcenhance.nn.ops import HEAD_WIDTH, LIMIT, ONE, Then
from pcenhance.nn.weights import Layer

_TOP = LIMIT / ONE


class TrainableOps(torch.nn.Module):
    """Tensors here hold the values that activations stand for: the integers divided by ONE."""

    def __init__(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.device, self.dtype = device, dtype
        self.layers = torch.nn.ModuleDict()

    def input(self, features: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(features).to(self.device, self.dtype) * (1 / ONE)

    def each(self, start: int, stop: int, work: Callable[[slice], object]) -> None:
        work(slice(start, stop))

    def rows(self, count: int, function: Callable[[slice], torch.Tensor]) -> torch.Tensor:
        return function(slice(0, count))

    def update(
        self, x: torch.Tensor, function: Callable[[slice], torch.Tensor], then: Then | None = None
    ) -> torch.Tensor:
        updated = self.rows(len(x), function)
        if then:
            then(slice(0, len(x)), updated)
        return updated

    def linear(
        self,
        name: str,
        x: torch.Tensor,
        width: int,
        *,
        relu: bool = False,
        add: torch.Tensor | None = None,
    ) -> torch.Tensor:
        # A residual branch starts small, so that a deep network starts near the identity.
        weight, bias = self._layer(name, x.shape[1], width, 1.0 if add is None else 0.2)
        y = functional.linear(x, weight, bias)
        return _clamp(y if add is None else y.add_(add), relu)

    def conv(self, name: str, x: torch.Tensor, neighbours: np.ndarray, width: int) -> torch.Tensor:
        weight, bias = self._layer(name, 27 * x.shape[1], width, 1.5)
        return _clamp(_Conv.apply(x, self._index(neighbours), weight, bias), relu=True)

    def gather(self, x: torch.Tensor, table: np.ndarray) -> torch.Tensor:
        return _gather(x, self._index(table))

    def attend(self, qkv: torch.Tensor, patch: int) -> torch.Tensor:
        split = qkv.float().reshape(len(qkv) // patch, patch, 3, -1, HEAD_WIDTH)
        heads = functional.scaled_dot_product_attention(*split.permute(2, 0, 3, 1, 4))
        return heads.transpose(1, 2).reshape(len(qkv), -1).to(self.dtype)

    def concat(self, parts: Sequence[torch.Tensor]) -> torch.Tensor:
        return torch.cat(list(parts), dim=1)

    def export(self) -> dict[str, Layer]:
        """Every layer, rounded to integers."""
        values = {name: value.cpu().numpy() for name, value in self.layers.state_dict().items()}
        return {
            key.replace("/", "."): Layer.rounded(values[f"{key}.weight"].T, values[f"{key}.bias"])
            for key in self.layers
        }

    def _layer(
        self, name: str, fan_in: int, width: int, gain: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        key = name.replace(".", "/")  # torch keeps dots for itself
        if key not in self.layers:
            created = torch.nn.Linear(fan_in, width)
            torch.nn.init.normal_(created.weight, std=gain * fan_in**-0.5)
            torch.nn.init.zeros_(created.bias)
            self.layers[key] = created.to(self.device)
        layer: Any = self.layers[key]
        return layer.weight.to(self.dtype), layer.bias.to(self.dtype)

    def _index(self, table: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(table + 1).to(self.device)


def _clamp(y: torch.Tensor, relu: bool) -> torch.Tensor:
    return functional.hardtanh(y, 0.0 if relu else -_TOP, _TOP)


def _gather(x: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    """`index` counts from 1, and 0 names a row of zeros."""
    return functional.pad(x, (0, 0, 1, 0)).index_select(0, index.ravel()).view(len(index), -1)


class _Conv(torch.autograd.Function):
    """Neighbourhood is mutual, so the gradient is a gather too, in place of a slow scatter."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, index: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor
    ) -> torch.Tensor:
        gathered = _gather(x, index)
        ctx.save_for_backward(gathered, index, weight)
        return functional.linear(gathered, weight, bias)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        gathered, index, weight = ctx.saved_tensors
        (grad,) = grads
        count = len(index)
        spread = grad @ weight  # (N, 27 C): what each row owes each of its neighbours
        opposite = torch.arange(26, -1, -1, device=index.device, dtype=index.dtype)
        present = index > 0
        owed = ((index - 1) * 27 + opposite)[present]
        bags = functional.pad(present.sum(1).cumsum(0)[:-1], (1, 0)).to(owed.dtype)
        grad_x = functional.embedding_bag(owed, spread.view(count * 27, -1), bags, mode="sum")
        return grad_x, None, grad.T @ gathered, grad.sum(0)
