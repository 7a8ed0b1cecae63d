from fractions import Fraction

import numpy as np
import pytest

from pcenhance.enhance import covering, poge, poge_network
from pcenhance.errors import StreamError
from pcenhance.grid import morton, scaling


def candidates_of(cloud, toolkit, scale, top=10**6):
    keys = morton.voxel_set(scaling.cells_of(cloud.xyz.astype(np.int64) + 8, scale))
    cells = poge.Cells(keys, np.arange(len(keys)), scale, np.array([[0] * 3, [top] * 3]))
    return keys, poge.predict(toolkit.network("poge"), cells, 8, 2)


@pytest.mark.parametrize("across", [2, 4, 8])
def test_each_voxel_of_a_cell_has_its_own_slot(across):
    table = poge_network.slot_table(across)
    for widths in np.ndindex(table.shape[:3]):
        used = table[widths][table[widths] >= 0]
        assert len(set(used)) == len(used) == np.prod(widths)


@pytest.mark.parametrize("scale", list(map(Fraction, ["1/8", "1/5", "3/8", "1/2", "7/8"])))
@pytest.mark.parametrize(("evenness", "block"), [(0, 0), (1, 0), (7, 0), (0, 1), (4, 1)])
def test_top_k_gives_k_distinct_voxels_that_fill_exactly_the_cells(
    cloud, toolkit, scale, evenness, block
):
    keys, candidates = candidates_of(cloud, toolkit, scale)
    ranking = candidates.ranked(evenness, block)
    for count in (len(keys), ranking.feasible(len(cloud))):
        voxels = poge.nearest_voxels(ranking.top(count))
        assert len(morton.voxel_set(voxels)) == len(voxels) == count
        assert np.array_equal(morton.voxel_set(scaling.cells_of(voxels, scale)), keys)


def test_ties_go_to_the_earlier_candidate():
    corners, logits = np.array([[0, 0, 0], [2, 0, 0]]), np.zeros((2, 2, 2, 2), np.int16)
    flat = poge.Candidates(corners, logits, np.zeros(1, np.int32))
    voxels = poge.nearest_voxels(flat.ranked(0, 0).top(4))
    assert voxels.tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 0], [2, 0, 0]]


def test_an_even_ranking_spreads_points_over_a_doubtful_sheet(toolkit):
    corners = np.indices((2, 2, 1)).reshape(3, -1).T * 8
    logits = np.full((4, 8, 8, 8), -600, np.int16)
    logits[..., 3], logits[0, :, :, 3:5] = -30, -20
    doubtful = poge.Candidates(corners, logits, toolkit.network("poge").model.tables["sigmoid"])
    sheet = np.indices((16, 16)).reshape(2, -1).T

    def widest_hole(evenness):
        points = poge.nearest_voxels(doubtful.ranked(evenness, 0).top(100))[:, :2]
        return np.abs(sheet[:, None] - points).max(axis=2).min(axis=1).max()

    assert widest_hole(1) == 1 < widest_hole(0)


def test_no_voxel_leaves_the_bounds(cloud, toolkit):
    top = int(cloud.xyz.max()) + 8
    ranking = candidates_of(cloud, toolkit, Fraction(1, 8), top)[1].ranked(0, 0)
    assert poge.nearest_voxels(ranking.top(ranking.feasible(10**9))).max() == top


@pytest.mark.parametrize("count", [1, 10**7])
def test_an_impossible_k_is_refused(cloud, toolkit, count):
    with pytest.raises(StreamError, match="impossible"):
        candidates_of(cloud, toolkit, Fraction(1, 2))[1].ranked(0, 0).top(count)


def test_covering_orders_the_first_voxels_alike_however_many_are_wanted():
    rng = np.random.default_rng(0)
    voxels = morton.voxel_set(rng.integers(0, 40, (50_000, 3)))
    inputs = voxels, rng.integers(1, 1 << 20, len(voxels)), rng.random(len(voxels)) < 0.02, 2
    whole, part = covering.scores(*inputs, len(voxels), 1), covering.scores(*inputs, 9000, 2)
    assert not np.array_equal(whole, part)
    first, same = (np.argsort(-ranks, kind="stable")[:9000] for ranks in (whole, part))
    assert np.array_equal(first, same)
