"""Predicting each voxel's colour from earlier voxels, with weights that learn as they go.

The channels are G, R - G and B - G. Each starts from a distance-weighted mean of its earlier
neighbours, and normalised least mean squares (LMS) corrects that.
"""

from typing import Final

import numpy as np

from pcenhance.grid import morton
from pcenhance.grid.levels import CENTRE, Level, cube
from pcenhance.jit import kernel

_ORDER: Final = np.array([1, 0, 2])  # of R, G and B
_SURFACE: Final = 1.5  # children a parent, at the level where neighbours begin to touch
_INPUT_BITS: Final = 4
_WEIGHT_BITS: Final = 20
_WEIGHT_BOUND: Final = 4 << _WEIGHT_BITS
_SLOWNESS: Final = 8  # in each set, a voxel moves its prediction by about its error / 2^this
_GAIN_BITS: Final = 16
_LEAST_ENERGY: Final = 16 << 2 * _INPUT_BITS
_SHARE_BITS: Final = 24
_FARTHEST: Final = 4096  # a squared distance, in sixteenths of a cell's
# The weights: one for each neighbour's value, one for its error, and two for each earlier channel.
_ERRORS, _CHANNELS, _TAPS = 27, 54, 58
# Which of the six face neighbours are known picks a set of weights; set 0 is added to all.
_FACE_BITS = np.zeros(27, np.int64)
_FACE_BITS[np.abs(cube(-1, 1)).sum(axis=1) == 1] = 1 << np.arange(6)


def neighbourhood(voxels: np.ndarray) -> tuple[np.ndarray, int]:
    """(N, 27) a voxel from each cell round each voxel's own, and the cells' octree height."""
    level, height = Level(voxels), 0
    while 1 < len(level) < _SURFACE * len(level.starts):
        level, height = Level(level.above.keys), height + 1
    if not height:
        return level.neighbours, 0
    starts = morton.run_starts(voxels >> 3 * height)
    counts = np.diff(starts, append=len(voxels))
    table = np.append(starts + counts - 1, -1).astype(np.int32)[level.neighbours]
    return np.repeat(table, counts, axis=0), height


@kernel
def run(
    xyz: np.ndarray,
    table: np.ndarray,
    height: int,
    rgb: np.ndarray,
    residuals: np.ndarray,
    decoding: bool,
) -> None:
    """Fill in the (N, 3) `residuals` from `rgb`, or `rgb` from them if `decoding`."""
    values = np.empty((len(xyz), 6), np.int16)  # the three channels, then their errors
    weights = np.zeros((65, 3, _TAPS), np.int64)
    known = np.empty((27, 2), np.uint32)
    taps = np.empty(_TAPS, np.uint32)
    inputs = np.empty(_TAPS, np.int64)
    means = np.empty(3, np.int64)
    for row in range(len(xyz)):
        count = faces = 0
        for column in range(27):
            known[count, 0], known[count, 1] = column, table[row, column]
            earlier = (column != CENTRE) & (table[row, column] >= 0) & (table[row, column] < row)
            count += earlier
            faces += earlier * _FACE_BITS[column]
        if row and (height or not count):
            known[count, 0], known[count, 1] = CENTRE, row - 1
            count += 1

        means[:] = 0
        total = 0
        for at in range(count):
            other, squared = known[at, 1], 0
            for axis in range(3):
                squared += (xyz[other, axis] - xyz[row, axis]) ** 2
            share = (1 << _SHARE_BITS) // min((squared << 4 >> 2 * height) + 4, _FARTHEST) ** 2
            total += share
            for channel in range(3):
                means[channel] += share * values[other, channel]
            taps[2 * at], taps[2 * at + 1] = known[at, 0], _ERRORS + known[at, 0]

        used = 2 * count
        for channel in range(3):
            mean = (means[channel] << _INPUT_BITS) // max(total, 1)
            for at in range(count):
                inputs[2 * at] = (values[known[at, 1], channel] << _INPUT_BITS) - mean
                inputs[2 * at + 1] = values[known[at, 1], 3 + channel]
            mixed, energy = 0, _LEAST_ENERGY
            for at in range(used):
                both = weights[0, channel, taps[at]] + weights[1 + faces, channel, taps[at]]
                mixed += both * inputs[at]
                energy += inputs[at] * inputs[at]

            part, base = _ORDER[channel], values[row, 0] if channel else 0
            fine = (base << _INPUT_BITS) + mean + (mixed + (1 << _WEIGHT_BITS - 1) >> _WEIGHT_BITS)
            fine = min(max(fine, 0), 255 << _INPUT_BITS)
            guess = fine + (1 << _INPUT_BITS - 1) >> _INPUT_BITS
            side = 1 if fine >= guess << _INPUT_BITS else -1  # so that the likelier sign is +
            if decoding:
                rgb[row, part] = guess + side * residuals[row, channel] & 255
            else:
                residuals[row, channel] = (side * (rgb[row, part] - guess) + 128 & 255) - 128
            error = (np.int64(rgb[row, part]) << _INPUT_BITS) - fine
            values[row, channel], values[row, 3 + channel] = rgb[row, part] - base, error

            gain = (error << _WEIGHT_BITS + _GAIN_BITS - _SLOWNESS) // energy
            for at in range(used):
                change = gain * inputs[at] + (1 << _GAIN_BITS - 1) >> _GAIN_BITS
                for chosen in (0, 1 + faces):
                    weight = weights[chosen, channel, taps[at]] + change
                    weights[chosen, channel, taps[at]] = min(
                        max(weight, -_WEIGHT_BOUND), _WEIGHT_BOUND
                    )
            if channel < 2:
                taps[used], taps[used + 1] = _CHANNELS + 2 * channel, _CHANNELS + 2 * channel + 1
                inputs[used] = error
                inputs[used + 1] = (values[row, channel] << _INPUT_BITS) - mean
                used += 2
