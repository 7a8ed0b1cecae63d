"""Moving any point onto the learned surface.

Each of the nearest input points says where the surface is. Their weights fall to zero before they
cease to be among the nearest, so there are no seams, and are learned, so that a point between two
surfaces can follow one of them.
"""

import numpy as np
import torch
from torch import Tensor, nn

from pcenhance.grid.vectors import between, dot, vector
from pcenhance.jit import kernel
from pcenhance.upsampling.fem import magnify
from pcenhance.upsampling.layers import HIDDEN, WIDTH, gather, head, put, unit
from pcenhance.upsampling.patches import Patches, in_frame

_VOTERS = 5
_CHANNELS = 12


class Projection(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(WIDTH, HIDDEN)
        self.encode = nn.Linear(_CHANNELS, HIDDEN, bias=False)
        self.first = nn.Linear(HIDDEN, HIDDEN)
        self.second = nn.Linear(HIDDEN, HIDDEN)
        self.vote = head(HIDDEN, 8)

    def forward(
        self, patches: Patches, embedded: Tensor, normals: np.ndarray, xyz: np.ndarray
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For (M, 3) positions: the moves to the surface, its unit normals there, and the doubt.

        The (M,) doubt is how far from the true surface the network expects to land, in spacings.
        """
        squares, table = patches.tree.query(xyz, k=_VOTERS + 1, sqr_dists=True)
        inputs, geometry = _encode(
            patches.xyz, patches.spacing, patches.frames, normals, xyz, squares, table
        )
        voters = put(table[:, :_VOTERS].astype(np.int64), self)
        hidden = self.encode(put(inputs, self)).add_(gather(embedded, voters).flatten(0, 1)).relu_()
        hidden = self.second(self.first(hidden).relu_()).relu_()
        # Channels first from here on, (channels, voters, M): short last axes are slow.
        votes = self.vote(hidden).float().view(len(xyz), _VOTERS, -1).permute(2, 1, 0).contiguous()
        tilt, shift, logit, doubt = votes.split([3, 3, 1, 1])
        offset, normal, frames, spacing, prior = put(geometry, self).split([3, 3, 9, 1, 1])
        normal = unit(normal + tilt, 0)
        move = (shift / 4 - normal * (normal * offset).sum(0)) * spacing
        weights = torch.softmax(2 * logit + prior, 1)
        axes = frames.unflatten(0, (3, 3))
        move, normal = (move[:, None] * axes).sum(0), (normal[:, None] * axes).sum(0)
        with torch.no_grad():
            leader = (normal * (weights == weights.amax(1, keepdim=True))).sum(1, keepdim=True)
            signs = (normal * leader).sum(0).sign()
        normal = unit((normal * (weights * signs)).sum(1), 0)
        doubt = ((2 * doubt - 3).clamp(-8, 2).exp() * weights.detach()).sum(1)
        return (move * weights).sum(1).T, normal.T, doubt[0]


@kernel
def _encode(
    points: np.ndarray,
    spacing: np.ndarray,
    frames: np.ndarray,
    normals: np.ndarray,
    xyz: np.ndarray,
    squares: np.ndarray,
    table: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The layers' (M × voters, 12) input, and the (17, voters, M) geometry that votes refer to."""
    inputs = np.empty((len(xyz) * _VOTERS, _CHANNELS), np.float32)
    geometry = np.empty((17, _VOTERS, len(xyz)), np.float32)
    for row in range(len(xyz)):
        # A first guess for all voters to see: the mean move onto their tangent planes.
        gx = gy = gz = total = 0.0
        for rank in range(_VOTERS):
            j = table[row, rank]
            weight = (1 - squares[row, rank] / squares[row, _VOTERS]) ** 2 + 1e-6
            n = vector(normals, j)
            height = weight * dot(n, between(points, j, xyz, row, 1.0))
            gx, gy, gz = gx - height * n[0], gy - height * n[1], gz - height * n[2]
            total += weight
            geometry[16, rank, row] = np.log(weight)
        for rank in range(_VOTERS):
            j = table[row, rank]
            u = in_frame(frames, j, between(points, j, xyz, row, spacing[j]))
            n = in_frame(frames, j, vector(normals, j))
            guess, divisor = in_frame(frames, j, (gx, gy, gz)), total * spacing[j]
            channels = (
                *(2 * u[0], 2 * u[1], 2 * u[2], 2.0 * n[0], 2.0 * n[1]),
                *(4 * dot(u, n), 2 * np.sqrt(dot(u, u)) - 1.5),
                *(4 * guess[0] / divisor, 4 * guess[1] / divisor, 4 * guess[2] / divisor),
                magnify(dot(u, n) + dot(guess, n) / divisor),
                2 * (squares[row, rank] - squares[row, 0]) / squares[row, _VOTERS] - 1,
            )
            for channel in range(_CHANNELS):
                inputs[row * _VOTERS + rank, channel] = channels[channel]
            for a in range(3):
                geometry[a, rank, row], geometry[3 + a, rank, row] = u[a], n[a]
                for b in range(3):
                    geometry[6 + 3 * a + b, rank, row] = frames[j, a, b]
            geometry[15, rank, row] = spacing[j]
    return inputs, geometry
