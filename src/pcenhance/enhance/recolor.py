"""PAE: colouring enhanced geometry from the original cloud with DA-KNN (UGAE, eq. 2)."""

import numpy as np

from pcenhance.grid.nearest import Nearest
from pcenhance.intrinsics import uint32
from pcenhance.jit import kernel

K = 8


def da_knn(
    voxels: np.ndarray, rgb: np.ndarray, targets: np.ndarray, threads: int = 1
) -> np.ndarray:
    """For each target, the mean colour of its nearest voxels: all that tie, up to K.

    Both are (n, 3) distinct integers. Where more than K tie, the first rows count.
    """
    result = np.empty((len(targets), 3), np.uint8)
    _mean_of_ties(Nearest(voxels).ties(targets, K, threads), np.ascontiguousarray(rgb), result)
    return result


@kernel
def _mean_of_ties(ties: np.ndarray, rgb: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(ties)):
        count = red = green = blue = 0
        while count < K and ties[row, count] >= 0:
            other = ties[row, count]
            red, green, blue = red + rgb[other, 0], green + rgb[other, 1], blue + rgb[other, 2]
            count += 1
        for channel, total in enumerate((red, green, blue)):
            result[row, channel] = uint32(total + (count >> 1)) // uint32(count)
