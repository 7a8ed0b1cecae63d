from fractions import Fraction

import numpy as np
import pytest

from pcenhance.codecs.tmc13 import exchange
from pcenhance.codecs.tmc13.anchor import run_anchor
from pcenhance.errors import InputError

XYZ = np.indices((9, 9, 5)).reshape(3, -1).T + 4
RGB = (XYZ * [20, 10, 5]).astype(np.uint8)


@pytest.fixture
def ply(tmp_path):
    path = tmp_path / "100%done.ply"
    exchange.write_input(path, exchange.Points(XYZ, RGB))
    return path


def test_lossless(tmc3, ply):
    result = run_anchor(tmc3, ply, Fraction(1), None, planar=True, colour=True)
    order = np.lexsort(result.xyz.T[::-1])
    assert np.array_equal(result.xyz[order], XYZ)
    assert np.array_equal(result.rgb[order], RGB)
    assert 40 < result.total_bytes - result.geometry_bytes - result.colour_bytes < 80
    assert min(result.encode_seconds, result.decode_seconds) > 0


def test_halved_with_and_without_colour(tmc3, ply):
    bare, full = (
        run_anchor(tmc3, ply, Fraction(1, 2), 28, planar=False, colour=colour)
        for colour in (False, True)
    )
    assert sorted(bare.xyz.tolist()) == XYZ[(XYZ % 2 == 0).all(axis=1)].tolist()
    assert (bare.rgb, bare.colour_bytes, bare.geometry_bytes) == (None, 0, full.geometry_bytes)
    assert abs(full.rgb - full.xyz * [20, 10, 5]).mean() < 6


def test_bad_inputs_never_reach_the_program(fake, ply):
    program = fake("exit 1")
    cases = (
        (ply, 2, "scale"),
        (ply.with_name("absent"), 1, "cannot read"),
        (program, 1, "not a PLY"),
    )
    for path, scale, message in cases:
        with pytest.raises(InputError, match=message):
            run_anchor(program, path, Fraction(scale), 28, planar=False, colour=True)
