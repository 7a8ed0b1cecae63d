"""Finding layers that do no work: those that never fire, and those that sit at the clamp."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from pcenhance.errors import ModelError
from pcenhance.nn.ops import LIMIT, ONE
from pcenhance.nn.trainable import TrainableOps

if TYPE_CHECKING:
    from pcenhance.training.loop import Task

_BATCHES = 4  # of training data, since a task's validation need not run the float network
_SATURATED = 0.9  # of a layer's values; sure logits reach the clamp too, but less often
_REVIVED = 0.1  # the size of a revived layer's outputs
_TOP = (LIMIT - 8) / ONE  # bfloat16 has no nearer value below the limit


@dataclass(frozen=True)
class Health:
    dead: tuple[str, ...]
    """The layers with a ReLU of which no channel ever fires."""
    saturated: tuple[str, ...]
    """Those that are at the clamp nearly always, where they pass no gradient."""
    idle_channels: float
    """The share of all channels that never change."""

    def require(self, excused: Collection[str] = ()) -> None:
        """Refuse a network with a dead or saturated layer."""
        for fault, names in ("dead", self.dead), ("saturated", self.saturated):
            if names := tuple(name for name in names if name not in excused):
                more = f" and {len(names) - 1} more" * (len(names) > 1)
                raise ModelError(
                    f"the trained network has a {fault} layer, {names[0]}{more}, so it is not "
                    "written: delete its checkpoint, and train with another --seed or more data"
                )


@dataclass
class _Tally:
    rectified: bool
    low: torch.Tensor
    high: torch.Tensor
    values: int = 0
    clamped: int = 0

    def add(self, y: torch.Tensor) -> None:
        self.low, self.high = self.low.minimum(y.amin(0)), self.high.maximum(y.amax(0))
        self.values += y.numel()
        self.clamped += int((y.abs() >= _TOP).sum())


@torch.no_grad()
def examine(task: "Task") -> Health | None:
    """None for a network that is not built of the exact operations."""
    if not isinstance(task.network, TrainableOps):
        return None
    with _watched(task.network) as tallies:
        task.validate()
        for batch in range(_BATCHES):
            task.loss(np.random.default_rng(batch))
    idle = {name: (tally.high - tally.low < 1 / ONE) for name, tally in tallies.items()}
    saturated = [name for name, t in tallies.items() if t.clamped > _SATURATED * t.values]
    dead = [n for n, t in tallies.items() if t.rectified and idle[n].all() and n not in saturated]
    share = torch.cat(list(idle.values())).float().mean().item()
    return Health(tuple(dead), tuple(saturated), share)


@torch.no_grad()
def revive(task: "Task", excused: Collection[str]) -> None:
    """Give each dead layer small new weights, which barely disturb the rest but pass gradients."""
    if (found := examine(task)) is None:
        return
    generator = torch.Generator().manual_seed(0)
    for name in found.dead:
        if name not in excused:
            weight, bias = task.network.get_submodule(
                f"layers.{name.replace('.', '/')}"
            ).parameters()
            fresh = torch.randn(weight.shape, generator=generator)
            weight.copy_(fresh * _REVIVED * weight.shape[1] ** -0.5)
            bias.fill_(_REVIVED)


@contextmanager
def _watched(ops: TrainableOps) -> Iterator[Mapping[str, _Tally]]:
    tallies: dict[str, _Tally] = {}

    def watch(
        layer: Callable[..., torch.Tensor], is_conv: bool, name: str, *args: Any, **options: Any
    ) -> Any:
        if len(y := layer(name, *args, **options)):
            rectified = is_conv or options.get("relu", False)
            tallies.setdefault(name, _Tally(rectified, y[0].clone(), y[0].clone())).add(y)
        return y

    vars(ops).update(linear=partial(watch, ops.linear, False), conv=partial(watch, ops.conv, True))
    try:
        yield tallies
    finally:
        del vars(ops)["linear"], vars(ops)["conv"]
