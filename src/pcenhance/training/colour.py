"""Training the built-in codec's colour networks in a closed loop.

The codec runs with the current weights on random crops, and the networks learn from a pool of the
blocks that it met. Every loss is a squared error in quantiser steps, with bits at their price.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from pcenhance.codecs.builtin import colour
from pcenhance.codecs.builtin.colour import context, haar, lossy, network, nodes, symbols
from pcenhance.codecs.builtin.colour.descent import Pass
from pcenhance.codecs.builtin.colour.quantiser import PRICE
from pcenhance.errors import InputError
from pcenhance.grid import morton
from pcenhance.grid.levels import Level
from pcenhance.limits import MAX_QP, MIN_QP
from pcenhance.nn.devices import open_device
from pcenhance.nn.entropy import Encoder
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import ONE
from pcenhance.training.corpus import Corpus, Sample, reorient
from pcenhance.training.exact_task import ExactTask

SHAPE = network.Shape(light=(128, 96), heavy=(256, 192, 192))
_VALIDATION_QPS = (22, 34, 46)
_CROP, _WIDE_CROP = 70_000, 300_000  # voxels
_BATCH = {False: 1536, True: 2560}  # blocks a step, for the light and the heavy network
_POOL = 200  # batches
_STEPS_A_CROP = 7
_KEPT = 800  # blocks of a pass
_KNEE = 0.35  # the mean squared error above which a block costs bits and no more error
_FACES = [4, 10, 12, 14, 16, 22]

Rows = dict[str, np.ndarray]
"""What the loss needs of some blocks; see `_rows`."""


@dataclass(frozen=True, eq=False)
class Crop:
    voxels: np.ndarray
    rgb: np.ndarray


class Pool:
    """The latest blocks of one network."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self.added = capacity, 0
        self._rows: Rows = {}

    def add(self, rows: Rows) -> None:
        at = (self.added + np.arange(len(rows["slots"]))) % self._capacity
        for name, values in rows.items():
            if name not in self._rows:
                self._rows[name] = np.empty((self._capacity, *values.shape[1:]), values.dtype)
            self._rows[name][at] = values
        self.added += len(at)

    def draw(self, count: int, rng: np.random.Generator) -> Rows:
        # The newest are drawn most, since the weights that made the others have moved on.
        ages = (min(self.added, self._capacity) * rng.random(count) ** 1.5).astype(int)
        at = (self.added - 1 - ages) % self._capacity
        return {name: values.take(at, axis=0) for name, values in self._rows.items()}


class ColourTask(ExactTask):
    kind = "colour"

    def __init__(self, corpus: Corpus, device: torch.device, shape: network.Shape = SHAPE) -> None:
        super().__init__(shape, device)
        self.samples = _coloured(corpus.training)
        if not self.samples:
            raise InputError("the training data have no colours: add textured meshes or clouds")
        rng = np.random.default_rng(0)
        held_out = _coloured(corpus.validation) or self.samples
        self.held_out = [_crop(s, _CROP, rng) for s in held_out[:: -(-len(held_out) // 8)]]
        self.pools = {heavy: Pool(_POOL * count) for heavy, count in _BATCH.items()}
        self._steps = 0

    def loss(self, rng: np.random.Generator) -> torch.Tensor:
        if self._steps % (4 * _STEPS_A_CROP) == 0:
            exact = self._exact()
            for _ in range(4):
                self._gather(exact, rng)
        self._steps += 1
        losses = [
            self._cost(heavy, pool.draw(_BATCH[heavy], rng))
            for heavy, pool in self.pools.items()
            if pool.added
        ]
        return torch.stack(losses).sum()

    def validate(self) -> dict[str, float]:
        exact, figures = self._exact(), {}
        for qp in _VALIDATION_QPS:
            rates, errors = [], []
            for crop in self.held_out:
                data, decoded = colour.encode(exact, crop.voxels, crop.rgb, qp)
                rates.append(8 * len(data) / len(crop.voxels))
                errors.append(np.mean((decoded - crop.rgb.astype(float)) ** 2) + 1e-3)
            figures[f"bits a voxel at QP {qp}"] = float(np.exp(np.log(rates).mean()))
            figures[f"RGB PSNR at QP {qp}"] = float(10 * np.log10(255**2 / np.array(errors)).mean())
        return figures

    @torch.no_grad()
    def _exact(self) -> ExactOps:
        for heavy in self.pools:
            if not any(name.startswith("heavy" if heavy else "light") for name in self.ops.layers):
                # With a last layer of zeros, an untrained network leaves the interpolation alone.
                network.outputs(self.ops, self.shape, heavy, np.zeros((1, context.FEATURES)))
                *_, weight, _ = self.ops.parameters()
                weight.zero_()
        return ExactOps(self.model(), open_device("cpu", 1))

    def _gather(self, exact: ExactOps, rng: np.random.Generator) -> None:
        """Code one crop, and pool its blocks with chances that grow with their errors."""
        # Coarse levels have few blocks and many bits: a wide crop, left early, gives more of them.
        wide = rng.random() < 0.5
        sample = self.samples[rng.integers(len(self.samples))]
        crop = _augmented(_crop(sample, _WIDE_CROP if wide else _CROP, rng), not wide, rng)
        low, high = (MIN_QP, MAX_QP) if rng.random() < 0.2 else (28, MAX_QP) if wide else (19, 43)
        qp = int(rng.integers(low, high + 1))
        found, nonzero = [], 0
        for batch in lossy.begin(exact, Encoder(), crop.voxels, crop.rgb, qp):
            split = batch.split
            errors = split.errors(batch.members, batch.means, batch.weights)
            chances = 0.02 + np.log1p(np.square(errors / haar.STEP).sum(axis=1))
            chances = np.minimum(chances * (_KEPT / chances.sum()), 1)
            if len(kept := np.flatnonzero(rng.random(len(chances)) < chances)):
                found.append((split.heavy, _rows(batch, kept, errors[kept]), chances[kept]))
            nonzero += int(np.count_nonzero(batch.levels))
            if wide and len(batch.blocks) > 2 * _KEPT:
                break
        for heavy, rows, chances in found:
            # A BD-rate counts shares, so a cheap crop matters as much as a dear one.
            worth = 1000 / (nonzero + 300) / chances
            self.pools[heavy].add(rows | {"worth": worth.astype(np.float32)})

    def _cost(self, heavy: bool, rows: Rows) -> torch.Tensor:
        outputs = network.outputs(self.ops, self.shape, heavy, rows["features"]).float()
        values = outputs[:, : network.LOGITS] * (ONE / network.UNIT)
        errors = self._error(values, {name: self.tensor(array) for name, array in rows.items()})

        blocks, columns, bits = _decisions(rows["slots"], rows["levels"])
        places = self.tensor(columns + network.OUTPUTS * blocks[:, None])
        logits = outputs.ravel().index_select(0, places.ravel()).view(-1, 3).sum(dim=1)
        nats = functional.binary_cross_entropy_with_logits(
            logits, self.tensor(bits).float(), self.tensor(rows["worth"][blocks]), reduction="sum"
        )
        return (errors @ self.tensor(rows["worth"]) + nats * (PRICE / np.log(2))) / len(outputs)

    @staticmethod
    def _error(values: torch.Tensor, rows: dict[str, torch.Tensor]) -> torch.Tensor:
        """(n,) what each block's prediction and reconstruction points cost."""
        corrections, shift, slopes, offsets = values.tensor_split(
            [network.SHIFT, network.SLOPES, network.OFFSETS], dim=1
        )
        levels = rows["levels"].float().view(-1, 3, 8)
        corrections = corrections.view(-1, 8, 3).transpose(1, 2) * rows["scales"]
        left = rows["errors"] - corrections @ rows["basis"]
        drift = left[:, :, 0] - shift * rows["shift"]
        y, u = levels[:, 0], levels[:, 1]
        guess = torch.stack([0 * y, slopes[:, :1] * y, slopes[:, 1:2] * y + slopes[:, 2:] * u], 1)
        energy = (left - guess)[:, :, 1:].square().sum(dim=2)
        knee = _KNEE * rows["count"]
        missed = rows["missed"] - guess.detach() - levels
        missed = (missed * levels - offsets[:, [0, 1, 1], None]) * (levels.abs() == 1)
        return (knee * torch.log1p(energy / knee) + drift**2 + missed.square().sum(2)).sum(dim=1)


def _rows(batch: Pass, kept: np.ndarray, missed: np.ndarray) -> Rows:
    """Coefficients are (n, 3, 8), in steps."""
    split, weights = batch.split, batch.weights[kept]
    features, scales, members = split.features(batch.blocks[kept])
    plain, _ = nodes.predict(split.nodes, members, np.zeros_like(batch.outputs[kept]), scales)
    # The transform of each child alone, three at a time, large enough to lose nothing to rounding.
    large = 1 << 12
    singles = np.eye(8, 9, dtype=np.int32).reshape(8, 3, 3).swapaxes(0, 1) * (large << 12)
    basis = haar.forward(
        np.tile(singles, (len(kept), 1, 1)), np.repeat(weights, 3, axis=0), 1 << 12
    )
    basis = basis.reshape(-1, 9, 8)[:, :8] / (large * haar.STEP * split.step)
    shift = basis[:, :, 0].sum(axis=1, keepdims=True) * scales[:, 1]
    basis[:, :, 0] = 0
    floats = {
        "errors": split.errors(members, plain, weights).reshape(-1, 3, 8) / haar.STEP,
        "missed": missed.reshape(-1, 3, 8) / haar.STEP,  # by the weights that chose the levels
        "basis": basis,  # (n, children, slots)
        "scales": scales[:, 0, :, None],
        "shift": shift,  # slot 0 of a unit shift
        "count": (weights > 0).sum(axis=1, keepdims=True) - 1,
    }
    return {name: array.astype(np.float32) for name, array in floats.items()} | {
        "features": features.astype(np.int16),
        "slots": batch.slots[kept],
        "levels": batch.levels[kept],
    }


def _decisions(slots: np.ndarray, levels: np.ndarray) -> list[np.ndarray]:
    """The block, the three columns and the bit of every decision that codes `levels`."""
    made = []

    def record(rows: np.ndarray, columns: np.ndarray, bits: np.ndarray | None) -> np.ndarray:
        assert bits is not None
        made.append((rows, columns, bits))
        return bits

    symbols.code_ranks(record, slots, levels)
    return [np.concatenate(part) for part in zip(*made, strict=True)]


def _coloured(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.rgb is not None and len(sample.voxels) > 1]


def _crop(sample: Sample, count: int, rng: np.random.Generator) -> Crop:
    assert sample.rgb is not None
    rows = sample.near(count, rng)
    keys = morton.to_keys(reorient(morton.to_xyz(sample.voxels[rows]), rng))
    order = np.argsort(keys)
    return Crop(keys[order], sample.rgb.take(rows[order], axis=0))


def _augmented(crop: Crop, may_soften: bool, rng: np.random.Generator) -> Crop:
    """Other hues, saturations and contrasts; at times scattered, or soft as if recoloured."""
    if rng.random() < 0.1:
        kept = rng.random(len(crop.voxels)) < 200 ** -rng.random()
        kept[[0, -1]] = True  # so that there is a block
        crop = Crop(crop.voxels[kept], crop.rgb[kept])
    rgb = crop.rgb.astype(np.float32)
    if may_soften and rng.random() < 0.4:
        faces = Level(crop.voxels).neighbours[:, _FACES]
        own = np.arange(len(rgb))
        blurred = sum(rgb.take(np.where(face < 0, own, face), axis=0) for face in faces.T) / 6
        rgb += rng.uniform(0.5, 1) * (blurred - rgb)
    saturation = rng.uniform(0.4, 1.2)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    if rng.random() < 0.3:
        mix = mix[rng.permutation(3)]
    rgb = rgb @ (mix * rng.uniform(0.6, 1.2)).astype(np.float32)
    return Crop(crop.voxels, np.clip(np.rint(rgb), 0, 255).astype(np.uint8))
