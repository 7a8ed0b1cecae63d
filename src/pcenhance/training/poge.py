"""Training PoGE: binary cross-entropy on the voxels inside coarse cells (UGAE, eq. 1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import torch
from torch.nn import functional

from pcenhance.enhance import poge_network as network
from pcenhance.grid import morton, scaling
from pcenhance.grid.levels import Level
from pcenhance.nn.unet import Stage
from pcenhance.training.corpus import DENSE_STYLES, Corpus, Sample, reorient, side_by_side
from pcenhance.training.exact_task import ExactTask, round_count

SHAPE = network.Shape(
    stages=(Stage(64, 16, 2, 3), Stage(96, 24, 1, 1), Stage(96, 24, 1, 0, patch=64)),
    tail=Stage(128, 24, 0, 5),
)
_RATES = [Fraction(scale) for scale in ("1/8", "1/4", "1/3", "1/2", "2/3", "3/4", "7/8")]
_RATE_SHARES = [0.25, 0.25, 0.1, 0.27, 0.05, 0.04, 0.04]
_ANY_SCALE_SHARE = 0.12
_CROPS, _CELLS = 5, 1800


@dataclass(frozen=True, eq=False)
class Batch:
    scale: Fraction
    level: Level
    density: np.ndarray  # (cells,)
    occupied: np.ndarray  # (cells, slots)
    valid: np.ndarray  # (cells, slots)


class PogeTask(ExactTask):
    kind = "poge"

    def __init__(self, corpus: Corpus, device: torch.device, shape: network.Shape = SHAPE) -> None:
        super().__init__(shape, device)
        self.samples = corpus.training
        # Sparse clouds have little to give, so they are drawn less often.
        shares = np.array([1 if s.style in DENSE_STYLES else 0.5 for s in self.samples])
        self.shares = shares / shares.sum()
        held_out = [s for s in corpus.validation if s.style in DENSE_STYLES] or corpus.validation
        rng = np.random.default_rng(0)
        self.held_out = [make_batch(held_out[:24], scale, rng) for scale in _RATES]

    def loss(self, rng: np.random.Generator) -> torch.Tensor:
        if rng.random() < _ANY_SCALE_SHARE:
            scale = Fraction(min(round(64 * 8 ** -rng.random()), 63), 64)
        else:
            scale = _RATES[rng.choice(len(_RATES), p=_RATE_SHARES)]
        chosen = rng.choice(len(self.samples), _CROPS, p=self.shares)
        return self._bits(make_batch([self.samples[index] for index in chosen], scale, rng))

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        return {f"bits a voxel at {b.scale}": self._bits(b).item() for b in self.held_out}

    def _bits(self, batch: Batch) -> torch.Tensor:
        logits = network.occupancy_logits(
            self.ops, self.shape, batch.level, batch.scale, batch.density
        )
        occupied, valid = self.tensor(batch.occupied).float(), self.tensor(batch.valid).float()
        nats = functional.binary_cross_entropy_with_logits(
            logits.float(), occupied, valid, reduction="sum"
        )
        # For each voxel of a full surface, so that scales weigh alike and sparse crops no more.
        return nats * float(batch.scale**2 / len(batch.level) / np.log(2))


def make_batch(samples: Sequence[Sample], scale: Fraction, rng: np.random.Generator) -> Batch:
    crops = [_crop(sample, scale, rng) for sample in samples]
    cells, density, occupied, valid = zip(*crops, strict=True)
    keys = side_by_side(cells, scale.numerator)
    rows = round_count(len(keys))
    parts = (np.concatenate(part)[:rows] for part in (density, occupied, valid))
    return Batch(scale, Level(keys[:rows]), *parts)


def _crop(sample: Sample, scale: Fraction, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    rows = sample.near(int(_CELLS / scale**2), rng)
    xyz = reorient(morton.to_xyz(sample.voxels[rows]), rng)
    line = np.arange(xyz.max() + 1)
    cell_of = scaling.cells_of(line, scale)
    offset_of = line - scaling.first_voxels(cell_of, scale)
    keys = morton.to_keys(cell_of[xyz])
    across = network.slots_across(scale)
    offsets = offset_of[xyz]
    packed = np.sort(keys << 9 | (offsets[:, 0] * across + offsets[:, 1]) * across + offsets[:, 2])
    starts = morton.run_starts(packed >> 9)
    density = network.density_code(len(xyz), len(starts), scale) + round(rng.normal(0, 0.8))
    if len(starts) > 2 * _CELLS:  # a sparse cloud: a cell for nearly every voxel
        packed, starts = packed[: starts[_CELLS]], starts[:_CELLS]
    cells = packed[starts] >> 9
    corners = morton.to_xyz(cells)
    widths = scaling.first_voxels(corners + 1, scale) - scaling.first_voxels(corners, scale)
    columns = network.slot_table(across)[tuple(widths.T)]
    owners = np.repeat(np.arange(len(cells)), np.diff(starts, append=len(packed)))
    occupied = np.zeros((len(cells), across**3), bool)
    occupied[owners, columns[owners, packed & 511]] = True
    valid = np.zeros((len(cells), across**3 + 1), bool)
    np.put_along_axis(valid, columns, True, axis=1)
    return cells, np.full(len(cells), density), occupied, valid[:, :-1]
