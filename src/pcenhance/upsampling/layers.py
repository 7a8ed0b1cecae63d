"""Small pieces that the network's modules share."""

import numpy as np
import torch
from torch import Tensor, nn

WIDTH = 128  # of a point's feature, the paper's C
HIDDEN = 64  # of what is computed for each edge or new point


def put(array: np.ndarray, module: nn.Module) -> Tensor:
    """`array` on the device of `module`."""
    return torch.from_numpy(array).to(next(module.parameters()).device)


def gather(values: Tensor, table: Tensor) -> Tensor:
    """(N, C) and (M, k) rows to (M, k, C)."""
    return values.index_select(0, table.flatten()).unflatten(0, table.shape)


def max_pool(edges: Tensor) -> Tensor:
    """(N, k, C) to (N, C): the symmetric function of Eq. 2."""
    if not edges.requires_grad:
        return edges.amax(1)
    # As a channels-last image, whose backward pass is several times as fast as that of `amax`.
    image = edges.view(1, *edges.shape).permute(0, 3, 1, 2)
    pooled = nn.functional.max_pool2d(image, (1, edges.shape[1]))
    return pooled.permute(0, 2, 3, 1).reshape(len(edges), -1)


def head(inputs: int, outputs: int) -> nn.Linear:
    """A last layer that starts at zero, so that training starts from the geometric guess."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def to_world(local: Tensor, frames: Tensor) -> Tensor:
    """(..., 3) in the axes of (..., 3, 3) frames. Not a matrix product, which autocast rounds."""
    return (local[..., None] * frames).sum(-2)


def unit(vectors: Tensor, axis: int = -1) -> Tensor:
    return vectors * (vectors.square().sum(axis, keepdim=True) + 1e-12).rsqrt()
