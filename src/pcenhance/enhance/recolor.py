"""PAE: colouring enhanced geometry from the original cloud with DA-KNN (UGAE, eq. 2)."""

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.grid import morton
from pcenhance.jit import kernel

K = 8
_CHUNK = 1 << 16


def da_knn(voxels: np.ndarray, rgb: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each target, the mean colour of its nearest voxels: all that tie, up to K.

    Both are (n, 3) distinct integers. Where more than K tie, the first rows count, so the result
    does not depend on how the tree was built.
    """
    corner = np.minimum(morton.low_corner(voxels), morton.low_corner(targets))
    voxels, targets = voxels - corner, targets - corner
    twins = _twins(morton.to_keys(voxels), morton.to_keys(targets))
    result = rgb.take(twins, axis=0)  # a target that is a voxel has no other neighbour so near
    pending = np.flatnonzero(twins < 0)
    if not len(pending):
        return result
    tree = KDTree(voxels.astype(np.float64))
    for start in range(0, len(pending), _CHUNK):
        rows, width = pending[start : start + _CHUNK], K // 2
        while len(rows):
            width = min(width, len(voxels))
            xyz = targets[rows].astype(np.float64)
            squares, found = (
                part.reshape(len(rows), width) for part in tree.query(xyz, width, sqr_dists=True)
            )
            result[rows] = _mean_of_ties(squares, found, rgb)
            # If even the last one ties, more may.
            rows = rows[(squares[:, -1] == squares[:, 0]) & (width < len(voxels))]
            width *= 3
    return result


def _twins(keys: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The row of each target among `keys`, or -1."""
    by_key, by_target = np.argsort(keys), np.argsort(targets)
    twins = np.empty(len(targets), np.int64)
    twins[by_target] = np.append(by_key, -1)[morton.find(keys[by_key], targets[by_target])]
    return twins


@kernel
def _mean_of_ties(squares: np.ndarray, found: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    result = np.empty((len(found), 3), np.uint8)
    for row in range(len(found)):
        ties = 1
        while ties < found.shape[1] and squares[row, ties] == squares[row, 0]:
            ties += 1
        while ties > K:  # drop the last row
            found[row, found[row, :ties].argmax()] = found[row, ties - 1]
            ties -= 1
        for channel in range(3):
            total = ties // 2
            for rank in range(ties):
                total += rgb[found[row, rank], channel]
            result[row, channel] = total // ties
    return result
