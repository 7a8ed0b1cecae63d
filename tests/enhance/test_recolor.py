import numpy as np

from pcenhance.enhance.recolor import K, da_knn
from pcenhance.grid.levels import cube


def brute_force(voxels, rgb, targets):
    for target in targets:
        squares = ((voxels - target) ** 2).sum(axis=1)
        ties = np.flatnonzero(squares == squares.min())[:K]
        yield (rgb[ties].sum(axis=0) + len(ties) // 2) // len(ties)


def test_it_averages_the_nearest_voxels_that_tie():
    rng = np.random.default_rng(0)
    voxels = rng.permutation(cube(-6, 6))[:150]
    rgb, targets = rng.integers(0, 256, (150, 3), np.uint8), rng.permutation(cube(-7, 7))[:900]
    assert np.array_equal(da_knn(voxels, rgb, targets), list(brute_force(voxels, rgb, targets)))


def test_of_more_than_k_ties_the_first_rows_count():
    shell = cube(-3, 3)[(cube(-3, 3) ** 2).sum(axis=1) == 9]
    rgb = np.zeros((30, 3), np.uint8)
    rgb[:K] = 200
    assert da_knn(shell, rgb, np.zeros((1, 3), int)).tolist() == [[200] * 3]
