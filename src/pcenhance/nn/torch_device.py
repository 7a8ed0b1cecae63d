"""Exact networks on a torch device, in practice a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pcenhance.errors import ModelError
from pcenhance.nn.ops import LIMIT
from pcenhance.parallel import each_slice


class TorchDevice:
    xp: Any = torch
    slice_rows = 1 << 16

    def __init__(self, name: str) -> None:
        self.name = name

    def put(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self.name)

    def get(self, x: torch.Tensor) -> np.ndarray:
        return x.cpu().numpy()

    def empty(self, rows: int, width: int) -> torch.Tensor:
        return torch.empty((rows, width), dtype=torch.float32, device=self.name)

    def each(self, start: int, stop: int, work: Callable[[slice], object]) -> None:
        with torch.no_grad(), torch.autocast(self.name, enabled=False):
            self._require_exact_products()
            each_slice(range(start, stop, self.slice_rows), 1, work)

    def gather(self, x: torch.Tensor, table: np.ndarray) -> torch.Tensor:
        index = self.put(table)
        return (x[index] * (index >= 0)[..., None]).reshape(len(table), -1)

    def settle(
        self, y: torch.Tensor, bias: torch.Tensor, add: torch.Tensor | None, low: int
    ) -> torch.Tensor:
        y.add_(bias).round_()
        return (y if add is None else y.add_(add)).clamp_(low, LIMIT)

    def _require_exact_products(self) -> None:
        """A host program can make torch multiply in bfloat16, which cannot hold ±LIMIT."""
        x = torch.full((64, 64), float(LIMIT), device=self.name, dtype=torch.float32)
        if not bool((x @ torch.full_like(x, 127) == 64 * 127 * LIMIT).all()):
            raise ModelError(
                "torch is set to multiply matrices in bfloat16, which is not exact: call "
                "torch.set_float32_matmul_precision('high') or use the CPU device"
            )
