"""FEM, the feature enhancement module (section 3.1)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor, nn

from pcenhance.grid.vectors import between, dot, vector
from pcenhance.jit import kernel
from pcenhance.upsampling.layers import HIDDEN, WIDTH, gather, head, max_pool, put, to_world, unit
from pcenhance.upsampling.patches import NEIGHBOURS, Patches, in_frame
from pcenhance.upsampling.slices import Over, at_once

_ROUNDS = (NEIGHBOURS, 16, 12, 12)  # neighbours that each round reads
_CHANNELS = 20


@dataclass(frozen=True, eq=False)
class Features:
    values: Tensor
    """(N, C), the paper's X*_local."""
    normals: list[Tensor]
    """Each round's (N, 3) unit normals, of either sign."""


class FEM(nn.Module):
    """Rounds of Eq. 1 and 2. The first encodes PCA normals, and each hands better ones on."""

    def __init__(self, enhanced: bool = True) -> None:
        super().__init__()
        self.rounds = nn.ModuleList(
            _Round(count, first=index == 0, enhanced=enhanced)
            for index, count in enumerate(_ROUNDS)
        )
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, patches: Patches, over: Over = at_once) -> Features:
        guess = np.ascontiguousarray(patches.frames[:, 2])
        values = messages = None
        normals = []
        for layer in self.rounds:
            job = partial(layer, patches, guess, values, messages)
            values, messages, better = over(len(patches), job)
            normals.append(better)
            guess = better.detach().cpu().numpy()
        return Features(self.norm(values), normals)


class _Round(nn.Module):
    def __init__(self, count: int, first: bool, enhanced: bool) -> None:
        super().__init__()
        self.count = count
        self.channels = _CHANNELS if enhanced else 3  # without FEM: bare coordinates
        inner = HIDDEN // 2 if first else HIDDEN
        self.encode = nn.Linear(self.channels, inner)
        self.edge = nn.Linear(inner, HIDDEN, bias=False)
        self.lift = nn.Linear(HIDDEN, WIDTH)
        self.mix = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)
        )
        self.own = None if first else nn.Linear(WIDTH, HIDDEN, bias=False)
        self.message = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.tilt = head(WIDTH, 3)

    def forward(
        self,
        patches: Patches,
        normals: np.ndarray,
        values: Tensor,
        messages: Tensor,
        rows: slice,
    ) -> tuple[Tensor, Tensor, Tensor]:
        table = np.ascontiguousarray(patches.neighbours[rows, : self.count])
        edges = _encode(patches.xyz, patches.spacing, patches.frames, normals, table)
        hidden = self.encode(put(edges, self)[..., : self.channels].flatten(0, 1))
        if self.own is not None:
            others = gather(messages, put(table, self).long()).add_(self.own(values[rows])[:, None])
            hidden = hidden.add_(others.flatten(0, 1))
        x = self.lift(max_pool(self.edge(hidden.relu_()).unflatten(0, table.shape))).float()
        if self.own is not None:
            x = x + values[rows]
        x = x + self.mix(x)
        tilt = to_world(self.tilt(x).float(), put(patches.frames[rows], self))
        return x, self.message(x), unit(put(normals[rows], self) + tilt)


@kernel
def _encode(
    xyz: np.ndarray, spacing: np.ndarray, frames: np.ndarray, normals: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """(N, k, 20): Eq. 1 in the frame of x_i, where x_j is the edge, and the Gram features."""
    count = table.shape[1]
    result = np.empty((len(table), count, _CHANNELS), np.float32)
    for row in range(len(table)):
        i = table[row, 0]
        n_i = in_frame(frames, i, vector(normals, i))
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for rank in range(count):
            j = table[row, rank]
            x, y, z = e = in_frame(frames, i, between(xyz, i, xyz, j, spacing[i]))
            n_j = in_frame(frames, i, vector(normals, j))
            alpha = dot(n_i, n_j)
            sign = 1.0 if alpha >= 0 else -1.0
            tangent = in_frame(frames, i, vector(frames[j], 0))
            channels = (
                *(x, y, z, 2 * n_i[0], 2 * n_i[1], alpha),
                *(2 * sign * n_j[0], 2 * sign * n_j[1], sign * n_j[2]),
                *(magnify(z), magnify(dot(n_i, e)), magnify(sign * dot(n_j, e))),
                *(tangent[0], tangent[1]),
                4 * (spacing[j] - spacing[i]) / (spacing[j] + spacing[i]),
                2 / (1 + dot(e, e)),
                magnify(1 - abs(alpha)),
                np.sqrt(dot(e, e)) - 1.5,
            )
            for channel in range(len(channels)):
                result[row, rank, channel] = channels[channel]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        # The mean and the RMS of row j of the k×k Gram matrix, which ignore the points' order.
        for rank in range(count):
            x, y, z = result[row, rank, 0], result[row, rank, 1], result[row, rank, 2]
            square = (
                xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z)
            )
            result[row, rank, -2] = (sx * x + sy * y + sz * z) / count
            result[row, rank, -1] = np.sqrt(abs(square) / count) / 2 - 1
    return result


@kernel
def magnify(height: float) -> float:
    """Stretch the small heights that decide accuracy, and level off at ±2."""
    return 2 * height / (abs(height) + 0.2)
