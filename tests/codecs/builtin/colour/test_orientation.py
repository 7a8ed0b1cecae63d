import numpy as np
import pytest

from pcenhance.codecs.builtin.colour.orientation import orientation, turned
from pcenhance.grid.levels import PLACES, cube


@pytest.mark.parametrize("width", [2, 3, 4])
def test_there_are_48_permutations(width):
    table = turned(width)
    assert len(np.unique(table, axis=0)) == 48
    assert (np.sort(table, axis=1) == np.arange(width**3)).all()


def test_a_surface_looks_the_same_however_it_was_turned():
    normal = np.array([5, 3, 1])
    around, members = np.abs(cube(-1, 1) @ normal + 1) <= 4, PLACES @ normal <= 4
    seen = set()
    for columns, places in zip(turned(3), turned(2), strict=True):
        tables = around[columns], members[places]
        view = orientation.py_func(*(table @ 2 ** np.arange(len(table)) for table in tables[::-1]))
        seen.add((frozenset(turned(3)[view, tables[0]]), frozenset(turned(2)[view, tables[1]])))
    assert len(seen) == 1
