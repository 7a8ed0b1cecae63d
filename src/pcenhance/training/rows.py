"""Training the row coder's networks on measured clouds."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from pcenhance.codecs.rows.measures import MEASURE_NETWORK
from pcenhance.codecs.rows.mixture import COMPONENTS
from pcenhance.codecs.rows.network import FEATURES, HIDDEN, OUTPUTS, SUMMARY
from pcenhance.codecs.rows.numbers import (
    LEAST_LOG_WIDTH,
    MOVE_REACH,
)
from pcenhance.codecs.rows.surveys import SURVEY_NETWORKS
from pcenhance.codecs.rows.sweeps import SWEEP_NETWORKS
from pcenhance.errors import InputError
from pcenhance.nn.trainable import TrainableOps
from pcenhance.nn.weights import Model
from pcenhance.training.rows_data import blobs, split_files, variants

NETWORKS = (*SURVEY_NETWORKS, *SWEEP_NETWORKS, MEASURE_NETWORK)
_BATCH = 2048
_MOST_HELD_OUT = 100_000
_MOST_OF_A_TABLE = 24_000
"""Examples for one network, so that a table with many columns does not crowd out the others."""
_LN2 = float(np.log(2))

Examples = tuple[np.ndarray, np.ndarray]
"""(n, FEATURES) int16, and (n, 16) float32: each guess's miss, then the log2 of its usual width."""


class RowsTask:
    kind = "rows"

    def __init__(self, data: Path, device: torch.device, seed: int = 0) -> None:
        self.network = self.ops = TrainableOps(device)
        torch.manual_seed(seed)
        for name in NETWORKS:
            self._outputs(name, np.zeros((1, FEATURES), np.int16))
        rng = np.random.default_rng(seed)
        self.training, self.held_out = (self._examples(part, rng) for part in split_files(data))
        if not self.training:
            raise InputError(f"the clouds in {data} are too small to learn from")

    def loss(self, rng: np.random.Generator) -> torch.Tensor:
        losses = []
        for name, (features, guesses) in self.training.items():
            size = _BATCH // 4 if name in SWEEP_NETWORKS else _BATCH
            start = rng.integers(max(len(features) - size, 0) + 1)
            batch = slice(start, start + size)
            losses.append(self._bits(name, features[batch], guesses[batch]))
        return torch.stack(losses).sum()

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        return {
            f"bits a value, {name}": self._bits(name, *(a[:_MOST_HELD_OUT] for a in held)).item()
            for name, held in self.held_out.items()
        }

    def export(self) -> bytes:
        return self._model().to_bytes()

    def _model(self) -> Model:
        return Model(self.kind, {}, self.ops.export(), {})

    def _examples(self, paths: Sequence[Path], rng: np.random.Generator) -> dict[str, Examples]:
        """Shuffled, so that a batch is a slice."""
        model, parts = self._model(), defaultdict(list)
        measured = (table for path in paths for table in variants(path, rng))
        for table in chain(measured, (blobs(rng) for _ in range(len(paths) // 2))):
            found = defaultdict(list)
            for name, examples in table.examples(model):
                found[name].append(examples)
            for name, each in found.items():
                examples = np.concatenate(each)
                examples = examples[rng.permutation(len(examples))[:_MOST_OF_A_TABLE]]
                parts[name].append(
                    (examples[:, :FEATURES].astype(np.int16), examples[:, FEATURES:].copy())
                )
        joined = {}
        for name in list(parts):
            features, guesses = map(np.concatenate, zip(*parts.pop(name), strict=True))
            order = rng.permutation(len(features))
            joined[name] = features[order], guesses[order]
        return joined

    def _outputs(self, name: str, features: np.ndarray) -> torch.Tensor:
        x = self.ops.linear(f"{name}.first", self.ops.input(features), HIDDEN, relu=True)
        x = self.ops.linear(f"{name}.second", x, SUMMARY, relu=True)
        return self.ops.linear(f"{name}.head", x, OUTPUTS, add=x.new_zeros(()))

    def _bits(self, name: str, features: np.ndarray, guesses: np.ndarray) -> torch.Tensor:
        # Components come first, since torch is slow along a short last axis.
        logits, widths, moves = self._outputs(name, features).T.contiguous().split(COMPONENTS)
        misses, usual = torch.from_numpy(guesses.T.copy()).to(logits.device).split(COMPONENTS)
        slopes = torch.exp((usual + widths).clamp(min=LEAST_LOG_WIDTH) * -_LN2) * _LN2
        far = (misses * slopes - moves.clamp(-MOVE_REACH, MOVE_REACH) * _LN2).abs()
        half = slopes / 2
        # The limits keep subnormal numbers, which are slow, out of the sums and their gradients.
        mass = -functional.softplus((far - half).clamp(min=-20)) - functional.softplus(
            (-far - half).clamp(min=-20)
        )
        mass = mass + torch.log(-torch.expm1(-slopes.clamp(max=20)))
        each = (logits * _LN2).log_softmax(0) + mass
        best = each.detach().amax(0)
        nats = -best - (each - best).clamp(min=-20).exp().sum(0).log()
        # The coder's floor on probabilities limits what a wild value costs.
        excess = nats - 14 - _LN2 * usual[0].clamp(min=0)
        return (nats - excess.relu() + torch.log1p(excess.relu())).mean() / _LN2
