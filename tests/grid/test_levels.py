import numpy as np
import pytest

from pcenhance.grid import morton
from pcenhance.grid.levels import Level, cube


def blob(offset):
    return morton.voxel_set(np.random.default_rng(0).integers(0, 14, (700, 3)) + offset)


def look_up(keys, offsets):
    rows = {tuple(point): row for row, point in enumerate(morton.to_xyz(keys))}
    return [
        [rows.get(tuple(point + step), -1) for step in offsets] for point in morton.to_xyz(keys)
    ]


@pytest.mark.parametrize("offset", [0, 1001, morton.EXTENT - 14])
@pytest.mark.parametrize("depth", [0, 1, 4])
def test_neighbours_match_a_dictionary(offset, depth):
    keys = blob(offset)
    assert Level(keys, depth).neighbours.tolist() == look_up(keys, cube(-1, 1))


def test_the_window_is_the_five_cubed_occupancy():
    keys = blob(3)
    expected = np.array(look_up(keys, cube(-2, 2))) >= 0
    assert np.array_equal(Level(keys).window(slice(50, 200), 125, 1), expected[50:200])


def test_families_and_entries_are_inverse():
    level = Level(blob(5))
    assert np.array_equal(level.families.ravel()[level.entries], np.arange(len(level)))
    assert np.array_equal(level.above.keys[level.entries >> 3], level.keys >> 3)
