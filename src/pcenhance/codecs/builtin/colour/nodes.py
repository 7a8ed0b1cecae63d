"""What is known of the nodes of one octree level, and the three steps that improve it.

A level's nodes are the rows of an int32 table. They start as copies of their parents, are then
interpolated, and end as a prediction plus the decoded change. `members` is (n, 8): the rows of
each block's children, and -1 for none.
"""

from math import isqrt
from typing import Final

import numpy as np

from pcenhance.codecs.builtin.colour import haar
from pcenhance.codecs.builtin.colour.network import CORRECTIONS, SHIFT, UNIT
from pcenhance.codecs.builtin.colour.space import HIGH, LOW
from pcenhance.grid.levels import CENTRE, PLACES
from pcenhance.grid.morton import highest_bit
from pcenhance.intrinsics import int64, prefetch, trailing_zeros, uint8, uint32
from pcenhance.jit import helper, inlined, kernel

# Columns 0 to 2 are the mean Y, U and V.
CHANGE = 3  # (2,) the log size, in steps, of the decoded change to luma and to chroma
WEIGHT = 5  # voxels
ROOT = 6  # √weight, in 1 / 2^ROOT_BITS
COLUMNS = 7
ROOT_BITS: Final = 6

# For each child, the eight parents round the corner that it touches, and their trilinear shares.
_CORNERS = (((2 * PLACES[:, None] - 1) * PLACES + 1) @ (9, 3, 1)).astype(np.uint8)
_TRILINEAR: Final = 3 ** (3 - PLACES.sum(axis=1))
_AHEAD = 8  # blocks, whose children are sent for


@helper
def log2(value: int) -> int:
    """32 log2(value), straight between powers of two; 0 for a value under 1."""
    bit = highest_bit(max(value, 1))
    return 32 * bit + (max(value, 1) << 5 >> bit) - 32


def root(mean: np.ndarray, voxels: int) -> np.ndarray:
    """The table of the one node that holds all the voxels."""
    top = np.zeros((1, COLUMNS), np.int32)
    top[0, :3], top[0, WEIGHT], top[0, ROOT] = mean, voxels, isqrt(voxels << 2 * ROOT_BITS)
    return top


@kernel
def inherit(
    parents: np.ndarray, first: int, starts: np.ndarray, bounds: np.ndarray, nodes: np.ndarray
) -> None:
    """Give each child its weight, and the colour of its parent, from the parent `first` on.

    `starts` has those parents' first children and then the end of the last's, and `bounds` has
    the same for every child's voxels.
    """
    for at in range(len(starts) - 1):
        parent = parents[uint32(first + at)]
        for child in range(uint32(starts[at]), uint32(starts[at + 1])):
            node, weight = nodes[child], bounds[child + 1] - bounds[child]
            node[0], node[1], node[2], node[WEIGHT] = parent[0], parent[1], parent[2], weight
            node[CHANGE] = node[CHANGE + 1] = 0
            node[ROOT] = haar.root(weight << 2 * ROOT_BITS) if weight > 1 else 1 << ROOT_BITS


@kernel
def interpolate(
    nodes: np.ndarray,
    parents: np.ndarray,
    starts: np.ndarray,
    masks: np.ndarray,
    around: np.ndarray,
) -> None:
    """Blend each child of some blocks from the nearest parents, keeping each block's mean."""
    weighted = np.empty((27, 4), np.int64)  # each neighbour's differences × its root, and that
    for row in range(len(around)):
        block = uint32(around[row, CENTRE])
        own = parents[block]
        for column in range(27):
            name = around[row, column]
            other = parents[uint32(name if name >= 0 else block)]
            weighted[column, 3] = size = other[ROOT] * (name >= 0)
            for channel in range(3):
                weighted[column, channel] = size * (other[channel] - own[channel])
        first = child = uint32(starts[block])
        mask, excess_y, excess_u, excess_v = int64(masks[block + 1]), 0, 0, 0
        while mask:
            place, mask = uint8(trailing_zeros(mask)), mask & mask - 1
            y = u = v = total = 0
            for corner in range(8):
                part, share = weighted[_CORNERS[place, corner]], _TRILINEAR[corner]
                y, u, v = y + share * part[0], u + share * part[1], v + share * part[2]
                total += share * part[3]
            y, u, v, node = _floor(y, total), _floor(u, total), _floor(v, total), nodes[child]
            node[0], node[1], node[2] = node[0] + y, node[1] + u, node[2] + v
            excess_y, excess_u = excess_y + y * node[WEIGHT], excess_u + u * node[WEIGHT]
            excess_v, child = excess_v + v * node[WEIGHT], uint32(child + 1)
        y, u, v = (
            _floor(excess_y, own[WEIGHT]),
            _floor(excess_u, own[WEIGHT]),
            _floor(excess_v, own[WEIGHT]),
        )
        for each in range(first, child):
            node = nodes[each]
            node[0], node[1], node[2] = node[0] - y, node[1] - u, node[2] - v


@helper
def _floor(value: int, divisor: int) -> int:
    """`value // divisor` for a value under 2^53, without a branch on its sign."""
    return int64(np.floor(value / divisor))


@inlined
def _send_for(nodes: np.ndarray, members: np.ndarray, row: int) -> None:
    for place in range(8 * (row < len(members))):
        prefetch(int64(nodes.ctypes.data) + max(members[row, place], 0) * nodes.strides[0])


@kernel
def predict(
    nodes: np.ndarray, members: np.ndarray, outputs: np.ndarray, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The children's (n, 8, 3) colours as the network has them, and their (n, 8) weights."""
    means = np.empty((len(members), 8, 3), np.int32)
    weights = np.empty((len(members), 8), np.int32)
    for row in range(len(members)):
        _send_for(nodes, members, row + _AHEAD)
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
        _send_for(nodes, members, row + _AHEAD)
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
                nodes[child, CHANGE] = log2(8 + luma * nodes[child, ROOT] // step) - log2(8)
                nodes[child, CHANGE + 1] = log2(8 + chroma * nodes[child, ROOT] // step) - log2(8)
