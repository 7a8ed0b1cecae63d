import numpy as np
import pytest

from pcenhance.colours import ColourRange

LEVELS = np.repeat(np.arange(256, dtype=np.uint8), 12).reshape(-1, 3)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        *[("u1", 0, 255), ("u2", 0, 255), ("u2", 0, 1023), ("u2", 0, 65535), ("i2", -512, 511)],
        *[("f4", 0, 1), ("f4", 0, 255), ("f4", -1, 1), ("f8", 0, 0.125), ("u2", 20_000, 24_000)],
    ],
)
def test_the_range_is_the_one_that_the_colours_use(dtype, low, high):
    wide = ColourRange(low, high).from_8bit(LEVELS, dtype)
    found = ColourRange.of(wide)
    assert found == ColourRange(low, high) and not found.strays(wide).any()
    assert np.array_equal(found.to_8bit(wide), LEVELS)


def test_dark_8_bit_colour_keeps_its_range():
    assert ColourRange.of(LEVELS // 3) == ColourRange(0, 255)


@pytest.mark.parametrize("stray", [1.2, 40, -3, np.nan, np.inf])
def test_a_stray_sets_no_range(stray):
    rgb = LEVELS / 255
    rgb[5, 1] = stray
    assert ColourRange.of(rgb) == ColourRange(0, 1)
    assert np.flatnonzero(ColourRange(0, 1).strays(rgb)).tolist() == [5]
