import numpy as np
import pytest

from pcenhance.codecs.builtin.colour import space


def test_colours_survive_the_round_trip_and_stay_in_bounds():
    rgb = (np.indices((52,) * 3).reshape(3, -1).T * 5).astype(np.uint8, order="C")
    yuv = np.diff(space.running_yuv(rgb), axis=0).astype(np.int32)
    assert ((yuv >= space.LOW) & (yuv <= space.HIGH)).all()
    np.testing.assert_array_equal(space.to_rgb(yuv), rgb)


def test_red_is_bt709_with_stretched_chroma():
    yuv = space.running_yuv(np.uint8([[255, 0, 0]]))[1] / (255 << space.FRACTION)
    np.testing.assert_allclose(yuv, [0.2126, -0.1146 * 2 ** (1 / 3), 0.5 * 2 ** (1 / 3)], atol=1e-4)


def test_the_step_doubles_every_six_qps():
    for qp in range(4, 52):
        assert space.step_of(qp) / 2**space.FRACTION == pytest.approx(2 ** ((qp - 4) / 6), 1e-5)
