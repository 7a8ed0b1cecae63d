"""`upsampling.surface` with gradients: the same layers and inputs, read in floating point."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pcenhance.nn.ops import ONE
from pcenhance.nn.trainable import TrainableOps
from pcenhance.upsampling import fem, network, npm
from pcenhance.upsampling.network import FINE
from pcenhance.upsampling.patches import Patches
from pcenhance.upsampling.projection import DOUBT_LOGS, SHIFT, VOTERS, Ballot

_HEAD_GAIN = 0.02  # so that training starts from the geometric guess


class TrainablePointOps(TrainableOps):
    def pool(self, x: Tensor, count: int) -> Tensor:
        # As a channels-last image, whose backward pass is several times as fast as that of `amax`.
        image = x.view(1, -1, count, x.shape[1]).permute(0, 3, 1, 2)
        return functional.max_pool2d(image, (1, count)).permute(0, 2, 3, 1).reshape(-1, x.shape[1])

    def pick(self, x: Tensor, table: np.ndarray, own: Tensor | None = None) -> Tensor:
        picked = gather(x, torch.from_numpy(table).to(self.device, torch.int64))
        return (picked if own is None else picked.add_(own[:, None])).flatten(0, 1)

    def put(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self.device)

    def _layer(self, name: str, fan_in: int, width: int, gain: float) -> tuple[Tensor, Tensor]:
        gain = _HEAD_GAIN if name.endswith("head") else gain if name.endswith("mixed") else 1
        return super()._layer(name, fan_in, width, gain)


class TrainableSurface:
    """`edge_channels` is for an ablation, which hides the rest from FEM."""

    def __init__(
        self, ops: TrainablePointOps, patches: Patches, edge_channels: int | None = None
    ) -> None:
        self._ops, self._patches = ops, patches
        self._frames = ops.put(patches.frames)
        self.normals: list[Tensor] = []
        """Each round's."""
        guess = np.ascontiguousarray(patches.frames[:, 2])
        values = sent = torch.empty(0)
        for index, count in enumerate(fem.ROUNDS):
            table = np.ascontiguousarray(patches.neighbours[:, :count])
            edges = fem.edges(patches, guess, table)
            if edge_channels is not None:
                edges[:, edge_channels:] = 0
            values = network.fem_round(ops, index, edges, table, values, sent)
            if index < len(fem.ROUNDS) - 1:
                sent = network.message(ops, index, values)
            tilt = _to_world(network.tilt(ops, index, values).float(), self._frames)
            self.normals.append(_unit(ops.put(guess) + tilt))
            guess = self.normals[-1].detach().cpu().numpy()
        self._best_normals = guess
        self._copied, self._voting, logs = network.describe(ops, values)
        self.log_areas = logs[:, 0].float() / FINE
        """In spacings²."""
        whole = (values.detach().float() * ONE).round().to(torch.int16).cpu().numpy()
        self.deviations = npm.deviations(whole, patches.neighbours)

    def offsets(self, parents: np.ndarray, codes: np.ndarray) -> Tensor:
        """(M, 3) from each parent to the new point that its code names, in the parent's spacing."""
        local = network.perturb(self._ops, self._copied, parents, codes).float() / FINE
        disc = functional.pad(self._ops.put(codes[:, :2]) * (npm.DISC / ONE), (0, 1))
        return _to_world(disc + local, self._frames[parents])

    def project(self, xyz: np.ndarray, parents: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """See `Ballot.counted`."""
        ops, patches = self._ops, self._patches
        ballot = Ballot.of(patches, self._best_normals, xyz, parents)
        votes = network.vote(ops, self._voting, ballot.voters, ballot.inputs).float()

        def channels_first(x: Tensor) -> Tensor:
            """To (channels, voters, M): short last axes are slow."""
            return x.reshape(len(xyz), VOTERS, -1).permute(2, 1, 0).contiguous()

        tilt, shift, logit, doubt = channels_first(votes).split([3, 3, 1, 1])
        offset, normal, prior = channels_first(ops.put(ballot.geometry)).split([3, 3, 1])
        axes = channels_first(ops.put(patches.frames[ballot.voters])).unflatten(0, (3, 3))
        spacing = channels_first(ops.put(patches.spacing[ballot.voters]))
        normal = _unit(normal + tilt / FINE, 0)
        move = (shift * SHIFT - normal * (normal * offset).sum(0)) * spacing
        weights = torch.softmax(2 * logit + prior.log(), 1)
        move, normal = (move[:, None] * axes).sum(0), (normal[:, None] * axes).sum(0)
        with torch.no_grad():
            leader = (normal * (weights == weights.amax(1, keepdim=True))).sum(1, keepdim=True)
            signs = (normal * leader).sum(0).sign()
        normal = _unit((normal * (weights * signs)).sum(1), 0)
        least, usual, most = DOUBT_LOGS
        doubt = ((2 * doubt + usual).clamp(least, most).exp() * weights.detach()).sum(1)
        return (move * weights).sum(1).T, normal.T, doubt[0]


def gather(values: Tensor, table: Tensor) -> Tensor:
    """(N, C) and (M, k) rows to (M, k, C)."""
    return values.index_select(0, table.flatten()).unflatten(0, table.shape)


def _to_world(local: Tensor, frames: Tensor) -> Tensor:
    return (local[..., None] * frames).sum(-2)


def _unit(vectors: Tensor, axis: int = -1) -> Tensor:
    return vectors * (vectors.square().sum(axis, keepdim=True) + 1e-12).rsqrt()
