"""SSPU-FENet, the surface that it sees in a cloud, and its weights file."""

from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
from torch import Tensor, nn

from pcenhance.errors import ModelError
from pcenhance.upsampling.fem import FEM
from pcenhance.upsampling.layers import put, to_world
from pcenhance.upsampling.npm import NPM
from pcenhance.upsampling.patches import Patches
from pcenhance.upsampling.projection import Projection
from pcenhance.upsampling.slices import Over, at_once

SHIPPED = Path(__file__).parent.parent / "weights" / "upsample.safetensors"


class SSPUFENet(nn.Module):
    """The arguments are for ablations."""

    def __init__(self, *, fem: bool = True, npm: bool = True) -> None:
        super().__init__()
        self.fem = FEM(fem)
        self.npm = NPM(npm)
        self.projection = Projection()

    def to_bytes(self) -> bytes:
        tensors = {name: tensor.cpu().half() for name, tensor in self.state_dict().items()}
        return safetensors.torch.save(tensors)

    @classmethod
    def load(cls, path: Path) -> "SSPUFENet":
        network = cls()
        try:
            network.load_state_dict(safetensors.torch.load_file(path))
        except (OSError, safetensors.SafetensorError) as error:
            raise ModelError(f"cannot read the weights {path}: {error}") from error
        except RuntimeError as error:
            raise ModelError(f"{path} does not hold the weights of an upsampler") from error
        if not all(tensor.isfinite().all() for tensor in network.parameters()):
            raise ModelError(f"the weights {path} hold NaN or infinity")
        return network.requires_grad_(False)


class LearnedSurface:
    """What the network makes of one cloud. Lengths are in the units of `patches.xyz`."""

    def __init__(self, network: SSPUFENet, patches: Patches, over: Over = at_once) -> None:
        self.network, self.patches = network, patches
        features = network.fem(patches, over)

        def describe(rows: slice) -> tuple[Tensor, ...]:
            own = network.npm.describe(features.values, patches.neighbours, rows)
            return *own, network.projection.embed(features.values[rows])

        self._copied, self._deviation, self.log_areas, self._votes = over(len(patches), describe)
        self.normals: list[Tensor] = features.normals
        self._best_normals = features.normals[-1].detach().cpu().numpy()

    @property
    def areas(self) -> np.ndarray:
        """(N,) how much of the surface is nearest to each input point."""
        return np.exp(self.log_areas.detach().cpu().numpy()) * self.patches.spacing**2

    def offsets(self, parents: np.ndarray, codes: np.ndarray) -> Tensor:
        """(M, 3) from each parent to the new point that its code names, in the parent's spacing."""
        rows, npm = put(parents, self.network), self.network.npm
        local = npm(self._copied.index_select(0, rows), self._deviation[rows], put(codes, npm))
        return to_world(local, put(self.patches.frames[parents], npm))

    def project(self, xyz: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """See `Projection.forward`."""
        return self.network.projection(self.patches, self._votes, self._best_normals, xyz)
