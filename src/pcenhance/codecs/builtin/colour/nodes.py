"""What is known of the nodes of one octree level, and the three steps that improve it.

A level's nodes are the rows of an int32 table. They start as copies of their parents, are then
interpolated, and end as a prediction plus the decoded change. `members` is (n, 8): the rows of
each block's children, and -1 for none.
"""

import math

import numpy as np

from pcenhance.codecs.builtin.colour.network import CORRECTIONS, SHIFT, UNIT
from pcenhance.codecs.builtin.colour.space import HIGH, LOW
from pcenhance.grid.levels import PLACES
from pcenhance.jit import kernel

# Columns 0 to 2 are the mean Y, U and V.
NEWS = 3  # (2,) the log size, in steps, of the decoded change to luma and to chroma
WEIGHT = 5  # voxels
ROOT = 6  # √weight, in 1 / 2^ROOT_BITS
COLUMNS = 7
ROOT_BITS = 6

# For each child, the eight parents round the corner that it touches, and their trilinear shares.
_CORNERS = ((2 * PLACES[:, None] - 1) * PLACES + 1) @ (9, 3, 1)
_TRILINEAR = 3 ** (3 - PLACES.sum(axis=1))


@kernel
def log2(value: int) -> int:
    """32 log2(value), straight between powers of two. `frexp` rounds nothing."""
    mantissa, exponent = math.frexp(np.float64(max(value, 1)))
    return 32 * exponent + int(64 * mantissa) - 64


def inherit(parents: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Nodes of these weights, `counts` of them with the colour of each parent."""
    nodes = np.repeat(parents, counts, axis=0)
    nodes[:, NEWS : NEWS + 2] = 0
    nodes[:, WEIGHT] = weights
    nodes[:, ROOT] = np.sqrt(weights << 2 * ROOT_BITS)  # exact, as in `haar.root`
    return nodes


@kernel
def interpolate(
    nodes: np.ndarray, parents: np.ndarray, members: np.ndarray, around: np.ndarray
) -> None:
    """Blend each child from the nearest parents, keeping each block's mean."""
    sums = np.empty(3, np.int64)
    excess = np.empty(3, np.int64)
    for row in range(len(members)):
        parent = around[row, 13]
        excess[:] = 0
        for place in range(8):
            child = members[row, place]
            if child < 0:
                continue
            sums[:] = 0
            total = 0
            for corner in range(8):
                other = around[row, _CORNERS[place, corner]]
                share = _TRILINEAR[corner] * parents[other, ROOT] * (other >= 0)
                total += share
                for channel in range(3):
                    sums[channel] += share * (parents[other, channel] - parents[parent, channel])
            for channel in range(3):
                change = sums[channel] // total
                nodes[child, channel] += change
                excess[channel] += change * nodes[child, WEIGHT]
        for channel in range(3):
            mean = excess[channel] // parents[parent, WEIGHT]
            for place in range(8):
                if members[row, place] >= 0:
                    nodes[members[row, place], channel] -= mean


@kernel
def predict(
    nodes: np.ndarray, members: np.ndarray, outputs: np.ndarray, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The children's (n, 8, 3) colours as the network has them, and their (n, 8) weights."""
    means = np.empty((len(members), 8, 3), np.int32)
    weights = np.empty((len(members), 8), np.int32)
    for row in range(len(members)):
        total = 0
        for place in range(8):
            weights[row, place] = nodes[members[row, place], WEIGHT] * (members[row, place] >= 0)
            total += weights[row, place]
        for channel in range(3):
            excess = 0
            for place in range(8):
                excess += outputs[row, CORRECTIONS + 3 * place + channel] * weights[row, place]
            scale = scales[row, 0, channel]
            shift = (
                outputs[row, SHIFT + channel] * scales[row, 1, channel] - excess * scale // total
            )
            for place in range(8):
                change = outputs[row, CORRECTIONS + 3 * place + channel] * scale + shift
                means[row, place, channel] = nodes[members[row, place], channel] + change // UNIT
    return means, weights


@kernel
def settle(
    nodes: np.ndarray, members: np.ndarray, means: np.ndarray, changes: np.ndarray, step: int
) -> None:
    """Store predicted `means` plus decoded `changes`."""
    for row in range(len(members)):
        for place in range(8):
            child = members[row, place]
            if child < 0:
                continue
            for channel in range(3):
                value = means[row, place, channel] + changes[row, place, channel]
                nodes[child, channel] = min(max(value, LOW[channel]), HIGH[channel])
            luma = abs(changes[row, place, 0])
            chroma = abs(changes[row, place, 1]) + abs(changes[row, place, 2])
            if luma + chroma:
                # In eighths of a step, and from 1, so that no change is 0.
                nodes[child, NEWS] = log2(8 + luma * nodes[child, ROOT] // step) - 96
                nodes[child, NEWS + 1] = log2(8 + chroma * nodes[child, ROOT] // step) - 96
