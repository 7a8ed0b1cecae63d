import numpy as np
import pytest

from pcenhance.grid import morton
from pcenhance.metrics.matching import PointSet, match


@pytest.mark.parametrize("corner", [0, 20, morton.EXTENT - 40])
def test_voxels_match_as_a_tree_would_match_them(corner):
    rng = np.random.default_rng(0)
    source, target = (PointSet(rng.integers(0, 40, (n, 3)) + corner) for n in (3000, 400))
    counts = target.shells(source, slice(None), 1)[0]
    assert 0 < np.count_nonzero(counts) < len(source)  # so both searches are at work
    squares = ((source.xyz[:, None] - target.xyz) ** 2).sum(axis=2)
    matches = match(source, target)
    assert np.array_equal(matches.squares, squares.min(axis=1))
    pairs = sorted(map(list, zip(matches.source, matches.target, strict=True)))
    assert pairs == np.argwhere(squares == squares.min(axis=1, keepdims=True)).tolist()


def test_whole_shells_are_taken_until_there_are_enough():
    cube = PointSet(np.indices((9, 9, 9)).reshape(3, -1).T)
    counts, squares, _ = cube.shells(cube, slice(None), 16)
    (middle,) = np.flatnonzero((cube.xyz == 4).all(axis=1))
    assert (counts[middle], squares[middle]) == (1 + 6 + 12, 2)
