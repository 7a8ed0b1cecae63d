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
from pcenhance.training.guarded import GuardedOps
from pcenhance.training.health import Health

_CHECKPOINT_SECONDS = 60
_WARM_UP_STEPS = 40
_TENDING_STEPS, _LAST_TENDING = 500, 0.9  # a later change would have no time to settle


class Task(Protocol):
    """What to learn."""

    @property
    def network(self) -> torch.nn.Module: ...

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
    start: str = ""
    """What names the weights that the run began with, if any. Only a like run is resumed."""


@dataclass(frozen=True)
class Outcome:
    steps: int
    minutes: float
    validation: Mapping[str, float]
    start: Mapping[str, float] | None = None
    """The same figures for the weights that the run began with, if any."""
    health: Health | None = None

    @property
    def change(self) -> float | None:
        """The share by which rate and error have risen from the start: above 0 is worse.

        It is the mean ratio of the plain figures, times that of the errors behind those in dB.
        """
        if self.start is None:
            return None
        ratios, decibels = [], []
        for name, before in self.start.items():
            after = self.validation[name]
            if "dB" in name or "PSNR" in name:
                decibels.append(before - after)
            elif before or after:
                ratios.append(np.log((after + 1e-9) / (before + 1e-9)))
        return float(np.exp(np.mean(ratios or [0])) * 10 ** (np.mean(decibels or [0]) / 10) - 1)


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
    tend: Callable[[], None] = lambda: None,
) -> Outcome:
    """Train, carrying on from `checkpoint` if it exists. `report` gets the share done and loss.

    `tend` is called every so many steps.
    """
    torch.manual_seed(schedule.seed)
    task.validate()
    optimisers = _optimisers(task.network)
    parts, step, seconds = [task.network, *optimisers], 0, 0.0
    if checkpoint.exists():
        step, seconds = _resume(checkpoint, parts, schedule.start)
    began, saved = time.monotonic() - seconds, seconds
    while (
        done := step / schedule.steps if schedule.steps else seconds / 60 / schedule.minutes
    ) < 1:
        # Warm up, hold, then fall in a straight line over the last 70%.
        rate = schedule.rate * min((step + 1) / _WARM_UP_STEPS, 1, (1.005 - done) / 0.7)
        loss = task.loss(np.random.default_rng([schedule.seed, step]))
        if isinstance(task.network, GuardedOps):
            loss = loss + task.network.penalty()
        task.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(task.network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        step, seconds = step + 1, time.monotonic() - began
        if step % _TENDING_STEPS == 0 and done < _LAST_TENDING:
            tend()
        report(done, loss.item())
        if seconds - saved > _CHECKPOINT_SECONDS:
            _save(checkpoint, parts, schedule.start, step, saved := seconds)
    _save(checkpoint, parts, schedule.start, step, seconds)
    return Outcome(step, seconds / 60, task.validate())


def _optimisers(network: torch.nn.Module) -> list[torch.optim.Optimizer]:
    """Muon, which suits short runs, for matrices; Adam for the rest."""
    matrices = [p for p in network.parameters() if p.ndim == 2 and min(p.shape) >= 8]
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    return [
        torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]


def _save(path: Path, parts: list[Any], start: str, step: int, seconds: float) -> None:
    states = [part.state_dict() for part in parts]
    with atomic_output(path, force=True) as file:
        torch.save({"states": states, "start": start, "step": step, "seconds": seconds}, file)


def _resume(path: Path, parts: list[Any], start: str) -> tuple[int, float]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        for part, state in zip(parts, stored["states"], strict=True):
            part.load_state_dict(state)
    except Exception as error:  # torch raises half a dozen kinds
        raise InputError(f"{path} is not a checkpoint of this model: delete it") from error
    if stored.get("start", "") != start:
        raise InputError(f"{path} is of a run with other --weights: give the same, or delete it")
    return stored["step"], stored["seconds"]
