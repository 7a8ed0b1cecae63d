"""NPM, the noise perturbation module (section 3.2): copies of a feature become distinct points."""

import numpy as np

from pcenhance.grid.vectors import moved, scaled, vector
from pcenhance.jit import kernel
from pcenhance.nn.ops import ONE
from pcenhance.upsampling.exact import activation, gaussian, uniform
from pcenhance.upsampling.network import FINE
from pcenhance.upsampling.patches import axes_of, put, to_world, unit

CODE = 6  # a place in a disc of radius 2, three of Gaussian noise, and a spare
DISC = 0.275  # spacings for each unit of that place, so that the disc has about unit area
SIMILAR = 4  # neighbours that Eq. 3 averages over
_GOLDEN_TURN = (-0.7373688780783197, 0.6754902942615238)  # the cosine and sine of 137.5°


@kernel
def deviations(values: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Eq. 4's √(1 − σ), with Eq. 3's distance between unit features halved to lie in [0, 1]."""
    result = np.empty(len(neighbours))
    for row in range(len(neighbours)):
        own, sigma = values[neighbours[row, 0]], 0.0
        for rank in range(1, SIMILAR + 1):
            other, both, first, second = values[neighbours[row, rank]], 0, 1, 1
            for channel in range(len(own)):
                both += own[channel] * other[channel]
                first += own[channel] * own[channel]
                second += other[channel] * other[channel]
            sigma += np.sqrt((1 - both / np.sqrt(first * second)) / 2)
        result[row] = np.sqrt(1 - sigma / SIMILAR)
    return result


@kernel
def draw_codes(counts: np.ndarray, deviation: np.ndarray, seed: int) -> np.ndarray:
    """The code of each of each point's copies in turn. A point's copies spiral over the disc."""
    codes, row = np.zeros((counts.sum(), CODE), np.int16), 0
    for parent in range(len(counts)):
        x, y, _ = unit((gaussian(seed, parent, 0), gaussian(seed, parent, 3), 0.0))
        for rank in range(counts[parent]):
            radius = 2 * np.sqrt((rank + uniform(seed, parent, 6)) / counts[parent])
            codes[row, 0], codes[row, 1] = activation(radius * x), activation(radius * y)
            for axis in range(3):
                noise = gaussian(seed, row, 7 + 3 * axis)
                codes[row, 2 + axis] = activation(noise * deviation[parent])
            cosine, sine = _GOLDEN_TURN
            x, y, row = cosine * x - sine * y, sine * x + cosine * y, row + 1
    return codes


@kernel
def placed(
    xyz: np.ndarray,
    spacing: np.ndarray,
    frames: np.ndarray,
    parents: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """Where copies lie, given the network's offsets for them."""
    result = np.empty((len(parents), 3))
    for row, parent in enumerate(parents):
        disc = scaled((1.0 * codes[row, 0], 1.0 * codes[row, 1], 0.0), DISC)
        step = to_world(axes_of(frames, parent), moved(disc, vector(offsets, row), 1 / FINE))
        put(result, row, moved(vector(xyz, parent), step, spacing[parent] / ONE))
    return result
