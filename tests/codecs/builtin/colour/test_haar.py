import numpy as np

from pcenhance.codecs.builtin.colour import haar

LEVEL = 1 << 16


def blocks(largest_weight):
    rng = np.random.default_rng(0)
    occupied = np.arange(1, 256)[:, None] >> np.arange(8) & 1
    weights = (occupied * rng.integers(1, largest_weight + 1, occupied.shape)).astype(np.int32)
    return rng.integers(-100 * LEVEL, 100 * LEVEL, (255, 8, 3), np.int32), weights


def test_two_children():
    means, weights = np.zeros((1, 8, 3), np.int32), np.int32([[9, 0, 0, 0, 0, 0, 16, 0]])
    means[0, 6, 1] = 10 * LEVEL
    expected = np.zeros(24)
    expected[8], expected[12] = 6.4 * 5, 10 * 2.4  # mean × √25, difference × √(9 × 16 / 25)
    np.testing.assert_allclose(
        haar.forward(means, weights, LEVEL)[0] / haar.STEP, expected, atol=0.01
    )


def test_energy_is_kept():
    means, weights = blocks(50)
    energy = np.square(haar.forward(means, weights, LEVEL) / haar.STEP).sum(axis=1)
    expected = (np.square(means / LEVEL) * weights[..., None]).sum(axis=(1, 2))
    np.testing.assert_allclose(energy, expected, rtol=1e-3)


def test_inverse_gives_the_children_less_their_mean():
    for largest_weight in 1, 160_000:
        means, weights = blocks(largest_weight)
        shares = weights / weights.sum(axis=1, keepdims=True)
        expected = means - (means * shares[..., None]).sum(axis=1, keepdims=True)
        back = haar.inverse(haar.forward(means, weights, LEVEL), weights, LEVEL)
        assert np.abs(back - expected)[weights > 0].max() < LEVEL / 100


def test_masks_name_the_differences_that_exist():
    means, weights = blocks(3)
    present = (haar.forward(means, weights, LEVEL).reshape(-1, 3, 8) != 0).any(axis=1)
    np.testing.assert_array_equal(present @ (1 << np.arange(8)), haar.SLOT_MASKS[1:] | 1)
    assert all(int(haar.SLOT_MASKS[m]).bit_count() == m.bit_count() - 1 for m in range(1, 256))
