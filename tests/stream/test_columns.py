import numpy as np
import pytest

from pcenhance.errors import StreamError
from pcenhance.stream import columns


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f2", "f4", "f8"])
def test_any_bit_pattern_round_trips_against_any_prediction(dtype):
    values, predicted = np.frombuffer(np.random.default_rng(0).bytes(1600), dtype).reshape(2, -1)
    assert columns.unpack(columns.pack(values, predicted), predicted).tobytes() == values.tobytes()


def test_a_right_prediction_is_free_and_a_ramp_is_cheap():
    ramp = np.arange(10000) * 37
    assert columns.pack(ramp, ramp) == b""
    assert len(columns.pack(ramp)) < 200
    assert np.array_equal(columns.unpack(columns.pack(ramp), 0 * ramp), ramp)


@pytest.mark.parametrize("count", [99, 101])
def test_the_wrong_length_is_refused(count):
    with pytest.raises(StreamError, match="length"):
        columns.unpack(columns.pack(np.arange(100)), np.zeros(count, np.int64))
