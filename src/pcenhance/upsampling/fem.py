"""FEM, the feature enhancement module (section 3.1): rounds of Eq. 1 and 2.

The first round encodes PCA normals, and each hands better ones on.
"""

from functools import partial

import numpy as np

from pcenhance.grid.vectors import between, dot, moved, vector
from pcenhance.jit import helper, kernel
from pcenhance.nn.ops import ONE
from pcenhance.upsampling import network
from pcenhance.upsampling.exact import activation, unsigned
from pcenhance.upsampling.network import ExactPointOps
from pcenhance.upsampling.patches import NEIGHBOURS, Patches, axes_of, put, to_local, to_world, unit
from pcenhance.upsampling.slices import Over

ROUNDS = (NEIGHBOURS, 16, 12, 12)  # neighbours that each round reads
_CHANNELS = 20


def features(ops: ExactPointOps, patches: Patches, over: Over) -> tuple[np.ndarray, np.ndarray]:
    """(N, C), the paper's X*_local, and (N, 3) unit normals of either sign."""
    normals = np.ascontiguousarray(patches.frames[:, 2])
    values, sent = np.empty((len(patches), network.WIDTH), np.int16), np.empty(0)

    def improve(index: int, rows: slice) -> tuple[np.ndarray, ...]:
        table = np.ascontiguousarray(patches.neighbours[rows, : ROUNDS[index]])
        inputs = edges(patches, normals, table)
        values[rows] = ops.output(network.fem_round(ops, index, inputs, table, values[rows], sent))
        tilts = ops.output(network.tilt(ops, index, values[rows]))
        better = _tilted(normals[rows], patches.frames[rows], tilts)
        if index == len(ROUNDS) - 1:
            return better, better[:, :0]
        return better, ops.output(network.message(ops, index, values[rows]))

    for index in range(len(ROUNDS)):
        normals, sent = over(len(patches), partial(improve, index))
    return values, normals


def edges(patches: Patches, normals: np.ndarray, table: np.ndarray) -> np.ndarray:
    """A row for each entry of the table: Eq. 1 in the axes of x_i, then the Gram features.

    The first three channels are the bare edge.
    """
    return _encode(patches.xyz, patches.spacing, patches.frames, normals, table)


@kernel
def _encode(
    xyz: np.ndarray, spacing: np.ndarray, frames: np.ndarray, normals: np.ndarray, table: np.ndarray
) -> np.ndarray:
    count = table.shape[1]
    result = np.empty((len(table), count * _CHANNELS), np.int16)
    values = np.empty((count, _CHANNELS))
    flat = values.reshape(-1)
    for row in range(len(table)):
        i = unsigned(table[row, 0])
        axes = axes_of(frames, i)
        n_i = to_local(axes, vector(normals, i))
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for rank in range(count):
            j = unsigned(table[row, rank])
            x, y, z = e = to_local(axes, between(xyz, i, xyz, j, spacing[i]))
            n_j = to_local(axes, vector(normals, j))
            alpha = dot(n_i, n_j)
            sign = np.copysign(1.0, alpha)
            tangent = to_local(axes, axes_of(frames, j)[0])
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
                values[rank, channel] = channels[channel]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        # The mean and the RMS of row j of the k×k Gram matrix, which ignore the points' order.
        for rank in range(count):
            x, y, z = values[rank, 0], values[rank, 1], values[rank, 2]
            square = (
                xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z)
            )
            values[rank, _CHANNELS - 2] = (sx * x + sy * y + sz * z) * (1 / count)
            values[rank, _CHANNELS - 1] = np.sqrt(abs(square) * (1 / count)) / 2 - 1
        for at in range(len(flat)):
            result[row, at] = activation(flat[at])
    return result.reshape(-1, _CHANNELS)


@kernel
def _tilted(normals: np.ndarray, frames: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    result = np.empty_like(normals)
    for row in range(len(normals)):
        tilt = to_world(axes_of(frames, row), vector(tilts, row))
        put(result, row, unit(moved(vector(normals, row), tilt, 1 / ONE)))
    return result


@helper
def magnify(height: float) -> float:
    """Stretch the small heights that decide accuracy, and level off at ±2."""
    return 2 * height / (abs(height) + 0.2)
