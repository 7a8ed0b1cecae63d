"""The training loop that every model shares: seeded, resumable, and on any device."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from pcenhance.errors import InputError
from pcenhance.io.output import atomic_output

_CHECKPOINT_SECONDS = 60
_WARM_UP_STEPS = 40


class Task(Protocol):
    """What to learn."""

    network: torch.nn.Module

    def loss(self, rng: np.random.Generator) -> torch.Tensor:
        """The loss on a training batch that `rng` picks."""

    def validate(self) -> Mapping[str, float]:
        """Figures on the validation data. It must run every layer, which creates them."""

    def export(self) -> bytes:
        """The weights file."""


@dataclass(frozen=True)
class Schedule:
    minutes: float
    """The whole run's length, counting the time before a resume."""
    steps: int | None = None
    """If given, the run's length in place of `minutes`, which makes it repeatable."""
    seed: int = 0
    rate: float = 4e-3


@dataclass(frozen=True)
class Outcome:
    steps: int
    minutes: float
    validation: Mapping[str, float]


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it, which trains several times as fast."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def fit(
    task: Task,
    schedule: Schedule,
    checkpoint: Path,
    report: Callable[[float, float], None] = lambda done, loss: None,
) -> Outcome:
    """Train, carrying on from `checkpoint` if it exists. `report` gets the share done and loss."""
    torch.manual_seed(schedule.seed)
    task.validate()
    optimisers = _optimisers(task.network)
    step, seconds = _resume(checkpoint, task.network, optimisers) if checkpoint.exists() else (0, 0)
    began, saved = time.monotonic() - seconds, seconds
    while (
        done := step / schedule.steps if schedule.steps else seconds / 60 / schedule.minutes
    ) < 1:
        # Warm up, hold, then fall in a straight line over the last 70%.
        rate = schedule.rate * min((step + 1) / _WARM_UP_STEPS, 1, (1.005 - done) / 0.7)
        loss = task.loss(np.random.default_rng([schedule.seed, step]))
        task.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(task.network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        step, seconds = step + 1, time.monotonic() - began
        report(done, loss.item())
        if seconds - saved > _CHECKPOINT_SECONDS:
            _save(checkpoint, task.network, optimisers, step, saved := seconds)
    _save(checkpoint, task.network, optimisers, step, seconds)
    return Outcome(step, seconds / 60, task.validate())


def _optimisers(network: torch.nn.Module) -> list[torch.optim.Optimizer]:
    """Muon, which suits short runs, for matrices; Adam for the rest."""
    matrices = [p for p in network.parameters() if p.ndim == 2 and min(p.shape) >= 8]
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    return [
        torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]


def _save(
    path: Path,
    network: torch.nn.Module,
    optimisers: list[torch.optim.Optimizer],
    step: int,
    seconds: float,
) -> None:
    states = [network.state_dict(), *(optimiser.state_dict() for optimiser in optimisers)]
    with atomic_output(path, force=True) as file:
        torch.save({"states": states, "step": step, "seconds": seconds}, file)


def _resume(
    path: Path, network: torch.nn.Module, optimisers: list[torch.optim.Optimizer]
) -> tuple[int, float]:
    parts: list[Any] = [network, *optimisers]
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        for part, state in zip(parts, stored["states"], strict=True):
            part.load_state_dict(state)
    except Exception as error:  # torch raises half a dozen kinds
        raise InputError(f"{path} is not a checkpoint of this model: delete it") from error
    return stored["step"], stored["seconds"]
