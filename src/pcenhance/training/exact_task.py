"""What the tasks of all exact networks share."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from pcenhance.nn.tables import make_tables
from pcenhance.nn.weights import Model
from pcenhance.training.guarded import GuardedOps
from pcenhance.training.loop import fast_dtype


def round_count(rows: int) -> int:
    """A batch size just under `rows`. torch compiles matrix products anew for each new size."""
    return rows - rows % 512 if rows > 512 else rows


class ExactTask:
    kind: str

    def __init__(self, shape: Any, device: torch.device) -> None:
        """`shape` is the dataclass that the network is built from."""
        self.shape, self.device = shape, device
        self.ops = GuardedOps(device, fast_dtype(device))
        self.network: torch.nn.Module = self.ops

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def model(self) -> Model:
        return Model(self.kind, asdict(self.shape), self.ops.export(), make_tables())

    def export(self) -> bytes:
        return self.model().to_bytes()
