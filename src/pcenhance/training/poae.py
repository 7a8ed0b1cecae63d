"""Training PoAE on what the codecs really return, with W-MSE (UGAE, eq. 3 and 4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from pcenhance.codecs.base import Codec
from pcenhance.enhance import poae_network as network
from pcenhance.errors import InputError
from pcenhance.grid import morton
from pcenhance.grid.levels import Level
from pcenhance.grid.merging import merge
from pcenhance.nn.ops import ONE
from pcenhance.nn.unet import Stage
from pcenhance.training.corpus import DENSE_STYLES, Corpus, Sample, reorient, side_by_side
from pcenhance.training.exact_task import ExactTask, round_count

SHAPE = network.Shape(
    (
        Stage(48, 16, 1, 2),
        Stage(64, 16, 1, 2),
        Stage(96, 24, 1, 2),
        Stage(96, 24, 1, 1),
        Stage(96, 24, 1, 0, patch=64),
    )
)
W_HIGH, W_LOW, QUANTILE = 2.0, 0.5, 0.4
_CHANNEL_WEIGHTS = (0.75, 0.125, 0.125)
_CODED_VOXELS, _CROP_VOXELS, _CROPS = 120_000, 8_000, 4
_POOL_START, _POOL_SIZE, _REFRESH_SHARE = 24, 400, 0.16


@dataclass(frozen=True, eq=False)
class Coded:
    """Part of a cloud after a codec. `decoded.rgb` is what came back for `truth`."""

    decoded: Sample
    truth: np.ndarray
    hint: np.ndarray


class PoaeTask(ExactTask):
    kind = "poae"

    def __init__(
        self,
        corpus: Corpus,
        device: torch.device,
        codecs: Sequence[Codec],
        shape: network.Shape = SHAPE,
    ) -> None:
        super().__init__(shape, device)
        self.codecs = codecs
        self.samples = [s for s in corpus.training if s.rgb is not None]
        if not self.samples:
            raise InputError("PoAE needs coloured clouds or textured meshes to train on")
        self.pool: list[Coded] = []
        coloured = [s for s in corpus.validation if s.rgb is not None] or self.samples
        dense = [s for s in coloured if s.style in DENSE_STYLES] or coloured
        rng = np.random.default_rng(0)
        self.held_out = {
            f"Y gain in dB, {codec.name} at QP {qp}": [
                _code(sample, codec, qp, rng) for sample in dense[:: len(dense) // 8 + 1]
            ]
            for codec in dict.fromkeys(codecs)
            for qp in (28, 40, 51)
        }

    def loss(self, rng: np.random.Generator) -> torch.Tensor:
        # Coding a cloud takes as long as a step, so each one stays in a pool for many steps.
        while len(self.pool) < _POOL_START or rng.random() < _REFRESH_SHARE:
            sample = self.samples[rng.integers(len(self.samples))]
            codec = self.codecs[int(rng.integers(len(self.codecs)))]
            qp = rng.integers(10, 22) if rng.random() < 0.06 else rng.integers(22, 55)
            self.pool = [*self.pool[1 - _POOL_SIZE :], _code(sample, codec, min(int(qp), 51), rng)]
        crops = [_crop(self.pool[index], rng) for index in rng.choice(len(self.pool), _CROPS)]
        weights, losses = torch.tensor(_CHANNEL_WEIGHTS, device=self.device), []
        for before, after in self._errors(crops):
            # Relative to the codec's own error, so that every decibel counts alike.
            baseline = w_mse(before.square() @ weights) + network.UNITS**2
            losses.append(w_mse(after.square() @ weights) / baseline)
        return torch.stack(losses).mean()

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        def gain(coded: Coded) -> float:
            before, after = (part[:, 0].square().mean() + 1 for part in self._errors([coded])[0])
            return 10 * torch.log10(before / after).item()

        return {
            name: float(np.mean([gain(c) for c in parts])) for name, parts in self.held_out.items()
        }

    def _errors(self, parts: Sequence[Coded]) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """For each part, its (n, 3) errors before and after the network, in YUV units."""
        sizes = [len(part.truth) for part in parts]
        keys = side_by_side([part.decoded.voxels for part in parts])
        starts = np.append(Level(keys).starts, len(keys))
        rows = int(starts[round_count(len(starts) - 1)])
        yuv = network.to_yuv(np.concatenate([part.decoded.rgb for part in parts])[:rows])
        truth = network.to_yuv(np.concatenate([part.truth for part in parts])[:rows])
        hints = np.repeat([part.hint for part in parts], sizes, axis=0)
        level = Level(keys[:rows], depth=len(self.shape.stages) + 1)
        before = self.tensor(truth - yuv).float()
        after = before - network.residuals(self.ops, self.shape, level, yuv, hints).float() * ONE
        cuts = [cut for cut in np.cumsum(sizes).tolist() if cut < rows]
        return list(zip(before.tensor_split(cuts), after.tensor_split(cuts), strict=True))


def w_mse(squares: torch.Tensor) -> torch.Tensor:
    """The mean of squared errors, those above the QUANTILE weighing more."""
    threshold = squares.detach().kthvalue(int(QUANTILE * len(squares)) + 1).values
    return (torch.where(squares > threshold, W_HIGH, W_LOW) * squares).mean()


def _code(sample: Sample, codec: Codec, qp: int, rng: np.random.Generator) -> Coded:
    assert sample.rgb is not None
    halved = int(rng.random() < 0.25)  # for finer texture
    rows = sample.near(_CODED_VOXELS << 2 * halved, rng)
    xyz = reorient(morton.to_xyz(sample.voxels[rows]), rng) >> halved
    rgb = sample.rgb[rows]
    if rng.random() < 0.3:
        rgb = rgb[:, rng.permutation(3)] ^ np.uint8(rng.choice([0, 255]))
    merged = merge(xyz - morton.low_corner(xyz))
    truth = merged.mean_colours(rgb)
    _, decoded = codec.encode_colour(merged.voxels, truth, qp)
    coded = Sample(sample.style, merged.voxels, decoded)
    return Coded(coded, truth, network.coding_hint(qp, codec.name))


def _crop(coded: Coded, rng: np.random.Generator) -> Coded:
    """Part of it, with axes swapped and flipped in ways that keep RAHT's blocks whole."""
    assert coded.decoded.rgb is not None
    rows = coded.decoded.near(_CROP_VOXELS, rng)
    xyz = morton.to_xyz(coded.decoded.voxels[rows])[:, rng.permutation(3)]
    keys = morton.to_keys(xyz ^ rng.integers(2, size=3) * ((1 << int(xyz.max()).bit_length()) - 1))
    order = np.argsort(keys)
    decoded = Sample(coded.decoded.style, keys[order], coded.decoded.rgb[rows[order]])
    return Coded(decoded, coded.truth[rows[order]], coded.hint)
