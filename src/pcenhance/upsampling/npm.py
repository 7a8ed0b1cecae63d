"""NPM, the noise perturbation module (section 3.2): copies of a feature become distinct points."""

import numpy as np
import torch
from torch import Tensor, nn

from pcenhance.upsampling.layers import HIDDEN, WIDTH, gather, head, put, unit

CODE = 5  # a place in the unit disc, then three of Gaussian noise
_SIMILAR = 4  # neighbours that Eq. 3 averages over
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def draw_codes(counts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The (M,) parent and (M, 5) code of each copy. A parent's copies spiral over the disc."""
    parents = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(parents)) - (np.cumsum(counts) - counts)[parents]
    radius = np.sqrt((rank + rng.random(len(counts))[parents]) / counts[parents])
    angle = rank * _GOLDEN_ANGLE + rng.uniform(0, 2 * np.pi, len(counts))[parents]
    codes = rng.standard_normal((len(parents), CODE), np.float32)
    codes[:, 0], codes[:, 1] = radius * np.cos(angle), radius * np.sin(angle)
    return parents, codes


class NPM(nn.Module):
    def __init__(self, perturbed: bool = True) -> None:
        super().__init__()
        self.perturbed = perturbed
        self.embed = nn.Linear(WIDTH, HIDDEN)
        self.gain = nn.Parameter(torch.full((3,), 0.1))  # θ_l of Eq. 4
        self.spread = nn.Linear(CODE, HIDDEN, bias=False)
        self.offset = nn.Sequential(
            nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), head(HIDDEN, 3)
        )
        self.area = nn.Sequential(nn.Linear(WIDTH, HIDDEN), nn.ReLU(), head(HIDDEN, 1))

    def describe(self, values: Tensor, neighbours: np.ndarray, rows: slice) -> tuple[Tensor, ...]:
        """Each point's embedding, Eq. 4's deviation, and its cell's log area in spacings²."""
        with torch.no_grad():
            others = gather(values, put(neighbours[rows, 1 : _SIMILAR + 1], self).long())
            cosines = (others @ unit(values[rows])[:, :, None])[..., 0] / others.norm(dim=-1)
            sigma = ((1 - cosines) / 2).clamp(0, 1).sqrt().mean(1)  # Eq. 3, halved to be in [0, 1]
        log_area = self.area(values[rows]).float()[:, 0].clamp(-12, 4)
        return self.embed(values[rows]), (1 - sigma).sqrt(), log_area

    def forward(self, embedded: Tensor, deviation: Tensor, codes: Tensor) -> Tensor:
        """Eq. 5: (M, 3) offsets from the parents, in their frames and spacings."""
        noise = codes[:, 2:] * self.gain * deviation[:, None]
        codes = torch.cat([codes[:, :2], noise], 1) * self.perturbed
        disc = nn.functional.pad(0.55 * codes[:, :2], (0, 1))  # of about unit area
        return disc + self.offset(embedded + self.spread(2 * codes)).float()
