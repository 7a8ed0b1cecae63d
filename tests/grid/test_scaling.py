from fractions import Fraction

import numpy as np
import pytest

from pcenhance.grid import scaling


def test_halves_round_up():
    assert scaling.cells_of(np.arange(6), Fraction(1, 2)).tolist() == [0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize(
    "scale", list(map(Fraction, ["1/8", "3/8", "1/2", "7/8", "341/1024", "1"]))
)
def test_cells_tile_the_line(scale):
    cells = np.arange(-300, 300)
    first = scaling.first_voxels(cells, scale)
    assert np.array_equal(scaling.cells_of(first, scale), cells)
    assert np.array_equal(scaling.cells_of(first - 1, scale), cells - 1)
    assert np.array_equal(scaling.cells_of(scaling.middle_voxels(cells, scale), scale), cells)
    assert np.diff(first).max() == scaling.widest_cell(scale)
