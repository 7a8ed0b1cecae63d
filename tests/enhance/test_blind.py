from fractions import Fraction

import numpy as np
import pytest

from pcenhance.enhance import blind, poge, spreading
from pcenhance.grid import morton, scaling

HALF = Fraction(1, 2)


def cells_of(xyz, scale=HALF):
    keys = morton.voxel_set(scaling.cells_of(xyz, scale))
    return poge.Cells(keys, np.arange(len(keys)), scale, np.array([[0] * 3, [1 << 20] * 3]))


@pytest.fixture
def solid(cloud):
    return cloud.xyz.astype(np.int64) + 8


def test_only_a_closed_skin_is_a_surface(solid):
    rng = np.random.default_rng(0)
    assert blind.is_surface(cells_of(solid))
    assert not blind.is_surface(cells_of(solid[rng.random(len(solid)) < 0.1]))
    assert not blind.is_surface(cells_of(rng.integers(32, size=(4096, 3))))
    assert not blind.is_surface(cells_of(np.arange(2000)[:, None] * [1, 1, 0]))


@pytest.mark.parametrize("scale", [HALF, Fraction(3, 4)])
def test_the_count_is_near_the_true_one_and_every_cell_is_kept(toolkit, solid, scale):
    cells = cells_of(solid, scale)
    voxels = blind.voxels(toolkit.network("poge"), cells)
    assert len(voxels) == pytest.approx(len(solid), rel=0.25)
    assert np.array_equal(cells_of(voxels, scale).keys, cells.keys)


def test_expectation_ignores_voxels_outside_a_cell(toolkit):
    logits = np.array([0] * 6 + [-(1 << 15)] * 2, np.int16).reshape(1, 2, 2, 2)
    sigmoid = toolkit.network("poge").model.tables["sigmoid"]
    assert blind.expectation(poge.Candidates(np.zeros((1, 3)), logits, sigmoid)) == (3, HALF)


def test_spreading_keeps_a_flat_colour_and_beats_copying_on_a_smooth_one(solid):
    cells = cells_of(solid)
    parents = spreading.parents_of(cells, solid)
    truth = 128 + 100 * np.sin(solid / 3)
    sums = np.stack([np.bincount(parents, column) for column in truth.T], axis=1)
    means = np.rint(sums / np.bincount(parents)[:, None]).astype(np.uint8)
    spread = spreading.spread(cells, means, solid, parents)
    assert np.square(spread - truth).mean() < np.square(means[parents] - truth).mean() / 2
    assert (spreading.spread(cells, np.full_like(means, 255), solid, parents) == 255).all()
