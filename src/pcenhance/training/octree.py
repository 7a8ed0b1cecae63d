"""Training the octree coder: the bits of one level's children, on crops of many kinds of cloud."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from pcenhance.grid import morton, scaling
from pcenhance.grid.levels import Level
from pcenhance.nn import children as network
from pcenhance.nn.unet import Stage
from pcenhance.training.corpus import Corpus, Sample, reorient, side_by_side
from pcenhance.training.exact_task import ExactTask, round_count

SHAPE = network.Shape(
    stages=(Stage(64, 16, 1, 1), Stage(64, 16, 1, 0), Stage(64, 16, 1, 0)),
    hidden=128,
    summary=32,
    exchanges=(1, 2, 4),
)
# How often each level is drawn, from the finest up: roughly where the bits of a stream lie.
_LEVEL_SHARES = {"lidar": [1, 2, 3, 3, 2, 1, 1], "": [7, 6, 4, 2, 1]}
_STYLE_WEIGHTS = {"lidar": 1.6, "sampled": 0.8}
_CROPS, _NODES = 4, 1100


@dataclass(frozen=True, eq=False)
class Batch:
    level: Level
    hints: np.ndarray  # (N, 3)
    children: np.ndarray  # (N, 8)


class OctreeTask(ExactTask):
    kind = "octree"

    def __init__(self, corpus: Corpus, device: torch.device, shape: network.Shape = SHAPE) -> None:
        super().__init__(shape, device)
        self.samples = corpus.training
        shares = np.array([_STYLE_WEIGHTS.get(sample.style, 1) for sample in self.samples])
        self.shares = shares / shares.sum()
        rng = np.random.default_rng(0)
        self.held_out = {
            style: make_batch([s for s in corpus.validation if s.style == style][:12] * 2, rng)
            for style in sorted({sample.style for sample in corpus.validation})
        }

    def loss(self, rng: np.random.Generator) -> torch.Tensor:
        chosen = rng.choice(len(self.samples), _CROPS, p=self.shares)
        return self._bits(make_batch([self.samples[index] for index in chosen], rng))

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        return {f"bits a node, {name}": self._bits(b).item() for name, b in self.held_out.items()}

    def _bits(self, batch: Batch) -> torch.Tensor:
        logits = []

        def see(number: int, rows: slice, outputs: torch.Tensor) -> None:
            logits.append(outputs[:, 0])

        def decide(number: int) -> np.ndarray:
            return network.certain(batch.children[:, network.PASSES[number]])

        network.predict_children(self.ops, self.shape, batch.level, batch.hints, see, decide)
        truth = self.tensor(batch.children.T[list(network.PASSES)]).float()
        nats = functional.binary_cross_entropy_with_logits(torch.stack(logits).float(), truth)
        return nats * float(8 / np.log(2))


def make_batch(samples: Sequence[Sample], rng: np.random.Generator) -> Batch:
    crops, hints = zip(*(_crop(sample, rng) for sample in samples), strict=True)
    children = Level(side_by_side(crops))
    nodes = [len(Level(crop).starts) for crop in crops]
    rows = round_count(sum(nodes))
    level = Level(children.above.keys[:rows])
    return Batch(level, np.repeat(hints, nodes, axis=0)[:rows], children.families[:rows] >= 0)


def _crop(sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The children of some nodes of a random level, and the hint that a coder would have."""
    shares = np.array(_LEVEL_SHARES.get(sample.style, _LEVEL_SHARES[""]))
    height = rng.choice(len(shares), p=shares / shares.sum())
    counts = _level_counts(sample)
    xyz = morton.to_xyz(sample.voxels[sample.near(_NODES * counts[0] // counts[height + 1], rng)])
    if height == 0 and rng.random() < 0.15:
        xyz = scaling.cells_of(xyz, Fraction(int(rng.integers(9, 16)), 16))
    # The finished tree is the cloud, or a coarser level if the cloud was scaled down.
    leaves = counts[height if rng.random() < 0.5 else rng.integers(height + 1)]
    noisy = np.array([counts[height + 2], counts[height + 1], leaves]) * rng.lognormal(0, 0.03, 3)
    hint = network.growth_hint(*(int(count) + 1 for count in noisy))
    return morton.voxel_set(reorient(xyz, rng) >> height), hint


@cache
def _level_counts(sample: Sample) -> list[int]:
    return [len(morton.run_starts(sample.voxels >> 3 * height)) for height in range(10)]
