"""Moving any point onto the learned surface.

Each of the nearest input points says where the surface is. Their weights fall to zero before they
cease to be among the nearest, so there are no seams, and are learned, so that a point between two
surfaces can follow one of them.
"""

from dataclasses import dataclass

import numpy as np

from pcenhance.grid.vectors import between, dot, moved, scaled, vector
from pcenhance.jit import kernel
from pcenhance.nn.ops import ONE
from pcenhance.upsampling.exact import activation, exp, unsigned
from pcenhance.upsampling.fem import magnify
from pcenhance.upsampling.network import FINE
from pcenhance.upsampling.patches import Patches, axes_of, put, to_local, to_world, unit

VOTERS = 5
SHIFT = 1 / (4 * FINE)  # spacings for each unit of a vote's shift
DOUBT_LOGS = (-8, -3, 2)  # the least, that of a vote of 0, and the greatest
_CHANNELS = 12


@dataclass(frozen=True, eq=False)
class Ballot:
    """What the voters on M positions are asked."""

    voters: np.ndarray
    """(M, VOTERS)."""
    inputs: np.ndarray
    """(M × VOTERS, 12) for the network."""
    geometry: np.ndarray
    """(M × VOTERS, 7) the position and normal in the voter's axes, and its weight by distance."""

    @classmethod
    def of(
        cls, patches: Patches, normals: np.ndarray, xyz: np.ndarray, parents: np.ndarray
    ) -> "Ballot":
        """`parents` are input points near the positions, which speed the search."""
        hints = patches.neighbours.take(parents, axis=0)
        squares, table = patches.tree.nearest(xyz, VOTERS + 1, hints)
        cloud = patches.xyz, patches.spacing, patches.frames, normals
        return cls(np.ascontiguousarray(table[:, :VOTERS]), *_encode(*cloud, xyz, squares, table))

    def exposure(self, patches: Patches, xyz: np.ndarray) -> np.ndarray:
        """(M,) near 0 where the voters surround a position, and 1 where all lie one way from it."""
        return _exposure(patches.xyz, self.voters, xyz)

    def counted(self, patches: Patches, votes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The moves to the surface, its unit normals there, and the doubt: how far from the true
        surface the network expects to land, in spacings."""
        return _count(patches.spacing, patches.frames, self.voters, self.geometry, votes)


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
    inputs = np.empty((len(xyz), VOTERS * _CHANNELS), np.int16)
    geometry, values = np.empty((len(xyz) * VOTERS, 7)), np.empty(VOTERS * _CHANNELS)
    for row in range(len(xyz)):
        # A first guess for all voters to see: the mean move onto their tangent planes.
        guess, total, reach = (0.0, 0.0, 0.0), 0.0, 1 / np.float64(squares[row, VOTERS])
        for rank in range(VOTERS):
            j, near = unsigned(table[row, rank]), 1 - squares[row, rank] * reach
            weight, n = near * near + 1e-6, vector(normals, j)
            guess = moved(guess, n, -weight * dot(n, between(points, j, xyz, row, 1.0)))
            geometry[row * VOTERS + rank, 6], total = weight, total + weight
        guess = scaled(guess, 1 / total)
        for rank in range(VOTERS):
            j = unsigned(table[row, rank])
            axes = axes_of(frames, j)
            u = to_local(axes, between(points, j, xyz, row, spacing[j]))
            n = to_local(axes, vector(normals, j))
            g = to_local(axes, scaled(guess, 1 / spacing[j]))
            channels = (
                *(2 * u[0], 2 * u[1], 2 * u[2], 2 * n[0], 2 * n[1]),
                *(4 * dot(u, n), 2 * np.sqrt(dot(u, u)) - 1.5, 4 * g[0], 4 * g[1], 4 * g[2]),
                magnify(dot(u, n) + dot(g, n)),
                2 * (squares[row, rank] - squares[row, 0]) * reach - 1,
            )
            for channel in range(_CHANNELS):
                values[rank * _CHANNELS + channel] = channels[channel]
            for axis in range(3):
                geometry[row * VOTERS + rank, axis] = u[axis]
                geometry[row * VOTERS + rank, 3 + axis] = n[axis]
        for at in range(len(values)):
            inputs[row, at] = activation(values[at])
    return inputs.reshape(-1, _CHANNELS), geometry


@kernel
def _exposure(points: np.ndarray, voters: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    result = np.empty(len(xyz), np.float32)
    for row in range(len(xyz)):
        mean, square = (0.0, 0.0, 0.0), 0.0
        for rank in range(VOTERS):
            edge = between(xyz, row, points, unsigned(voters[row, rank]), 1.0)
            mean, square = moved(mean, edge, 1.0), square + dot(edge, edge)
        result[row] = dot(mean, mean) / (VOTERS * square)
    return result


@kernel
def _count(
    spacing: np.ndarray,
    frames: np.ndarray,
    voters: np.ndarray,
    geometry: np.ndarray,
    votes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    moves, normals = np.empty((len(voters), 3)), np.empty((len(voters), 3), np.float32)
    doubts, weights, own = (
        np.empty(len(voters), np.float32),
        np.empty(VOTERS),
        np.empty((VOTERS, 3)),
    )
    least, usual, most = DOUBT_LOGS
    for row in range(len(voters)):
        move, total, doubt, leader = (0.0, 0.0, 0.0), 0.0, 0.0, 0
        for rank in range(VOTERS):
            j, at = unsigned(voters[row, rank]), unsigned(row * VOTERS + rank)
            axes, root = axes_of(frames, j), exp(votes[at, 6])
            weights[rank] = weight = geometry[at, 6] * root * root
            n = geometry[at, 3], geometry[at, 4], geometry[at, 5]
            n = unit(moved(n, vector(votes, at), 1 / (FINE * ONE)))
            shift = scaled(
                (1.0 * votes[at, 3], 1.0 * votes[at, 4], 1.0 * votes[at, 5]), SHIFT / ONE
            )
            step = moved(shift, n, -dot(n, vector(geometry, at)))
            move = moved(move, to_world(axes, step), weight * spacing[j])
            put(own, rank, to_world(axes, n))
            doubt += weight * exp(min(max(2 * votes[at, 7] + usual * ONE, least * ONE), most * ONE))
            total, leader = total + weight, rank if weight > weights[leader] else leader
        normal = 0.0, 0.0, 0.0
        for rank in range(VOTERS):
            n = vector(own, rank)
            normal = moved(normal, n, np.copysign(weights[rank], dot(n, vector(own, leader))))
        put(moves, row, scaled(move, 1 / total))
        put(normals, row, unit(scaled(normal, 1 / total)))
        doubts[row] = doubt / total
    return moves, normals, doubts
