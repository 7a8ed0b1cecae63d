"""Training the refinement network on its own choices of which bits to code."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from pcenhance.enhance import refinement
from pcenhance.errors import InputError
from pcenhance.nn import children
from pcenhance.nn.ops import LIMIT, ONE
from pcenhance.nn.tables import make_tables
from pcenhance.training import octree
from pcenhance.training.corpus import Corpus
from pcenhance.training.exact_task import ExactTask
from pcenhance.training.poge import Batch, make_batch

SHAPE = replace(octree.SHAPE, exchanges=(1, 2, 4, 8))
_CROPS = 4
_PASS_WEIGHT = 0.5  # of the passes' logits, beside the last ones


class RefinementTask(ExactTask):
    kind = "refinement"

    def __init__(self, corpus: Corpus, device: torch.device, shape: children.Shape = SHAPE) -> None:
        super().__init__(shape, device)
        self.samples = [s for s in corpus.training if refinement.suits(s.voxels)]
        if not self.samples:
            raise InputError(
                "refinement needs meshes, or clouds that fill their voxels, to train on"
            )
        held_out = [s for s in corpus.validation if refinement.suits(s.voxels)] or self.samples
        self.held_out = make_batch(held_out[:24], refinement.SCALE, np.random.default_rng(0))
        self.sigmoid = make_tables()["sigmoid"]

    def loss(self, rng: np.random.Generator) -> torch.Tensor:
        chosen = [self.samples[index] for index in rng.choice(len(self.samples), _CROPS)]
        batch = make_batch(chosen, refinement.SCALE, rng)
        passes, last, coded = self._logits(batch, int(2.5 * ONE * rng.random() ** 2.5))
        truth = self.tensor(batch.occupied).float()
        nats = functional.binary_cross_entropy_with_logits(passes, truth) * _PASS_WEIGHT
        return 8 * (nats + functional.binary_cross_entropy_with_logits(last, truth, 1 - coded))

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        truth, figures = self.tensor(self.held_out.occupied).float(), {}
        for doubt in (0, ONE // 2, ONE):
            passes, last, coded = self._logits(self.held_out, doubt)
            nats = functional.binary_cross_entropy_with_logits(
                passes, truth, coded, reduction="sum"
            )
            wrong = (((last > 0) != truth) * (1 - coded)).sum()
            figures[f"bits a voxel at doubt {doubt}"] = float(nats / truth.sum() / np.log(2))
            figures[f"errors a voxel at doubt {doubt}"] = (wrong / truth.sum()).item()
        return figures

    def _logits(self, batch: Batch, doubt: int) -> tuple[torch.Tensor, ...]:
        """Each (cells, 8): the passes' logits, the last ones, and 1 where a bit is coded."""
        passes, coded = {}, np.zeros_like(batch.occupied)

        def see(number: int, rows: slice, outputs: torch.Tensor) -> None:
            passes[children.PASSES[number]] = outputs[:, 0].float()

        def decide(number: int) -> np.ndarray:
            place = children.PASSES[number]
            logits = (passes[place].detach() * ONE).round().clamp(-LIMIT, LIMIT).int().cpu().numpy()
            coded[:, place] = np.abs(logits) < doubt
            told = children.certain(batch.occupied[:, place])
            return np.where(coded[:, place], told, refinement.belief(self.sigmoid, logits))

        hints = refinement.hints(batch.density, np.full_like(batch.density, doubt))
        last = refinement.occupancy_logits(self.ops, self.shape, batch.level, hints, see, decide)
        by_place = torch.stack([passes[place] for place in range(8)], dim=1)
        return by_place, last.float(), self.tensor(coded).float()
