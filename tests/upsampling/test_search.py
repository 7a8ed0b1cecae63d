import numpy as np
import pytest

from pcenhance.upsampling.search import Tree

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "xyz",
    [
        RNG.normal(size=(700, 3)) ** 5,
        RNG.integers(0, 6, (700, 3)).astype(float),  # ties and duplicates
        np.vstack([np.zeros((300, 3)), 0.5 ** np.arange(400)[:, None] * [1, 1, 1]]),
    ],
)
@pytest.mark.parametrize("count", [1, 6, 16])
def test_neighbours_are_ranked_by_distance_and_then_row(xyz, count):
    tree, queries = Tree(xyz), xyz[::3] + 0.25
    x, y, z = np.square(queries[:, None] - xyz).transpose(2, 0, 1)
    expected = np.argsort((x + y + z).astype(np.float32), kind="stable")[:, :count]
    assert np.array_equal(tree.nearest(queries, count)[1], expected)
    hints = tree.nearest(xyz[::3], 32)[1]
    for each in hints, hints[::-1].copy():
        assert np.array_equal(tree.nearest(queries, count, each)[1], expected)
