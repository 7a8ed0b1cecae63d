from fractions import Fraction

import numpy as np

from pcenhance.grid import scaling, tiles
from pcenhance.grid.voxelising import Grid


def test_tiles_are_small_complete_and_share_no_cell():
    xyz = np.random.default_rng(0).integers(-50, 50, (5000, 3))
    split = tiles.split(xyz, Grid(), Fraction(1, 4), 1000)
    assert sorted(np.concatenate(split.tiles)) == list(range(5000))
    assert max(map(len, split.tiles)) <= 1000
    cells = [set(map(tuple, scaling.cells_of(xyz[rows], Fraction(1, 4)))) for rows in split.tiles]
    assert sum(map(len, cells)) == len(set.union(*cells))


def test_far_points_are_strays():
    xyz = np.concatenate([np.indices((6, 6, 6)).reshape(3, -1).T, [[1e9, 0, 0], [0, -1e300, 0]]])
    split = tiles.split(xyz, Grid(), Fraction(1, 2), 1000)
    assert [len(rows) for rows in split.tiles] == [216]
    assert sorted(split.strays) == [216, 217]
