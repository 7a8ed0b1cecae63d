import pytest

from pcenhance.codecs.tmc13.bits import Bits
from pcenhance.errors import StreamError


def test_fields_cross_bytes():
    bits = Bits(bytes([0b101_1_010_0, 0b0111_0000, 0xAB]))
    assert (bits.fixed(0), bits.fixed(3)) == (0, 5)
    assert [bits.number() for _ in range(3)] == [0, 1, 6]
    bits.align()
    assert bits.fixed(8) == 0xAB


@pytest.mark.parametrize(("payload", "cause"), [(b"\1", "ends early"), (bytes(9), "too large")])
def test_a_bad_number_is_refused(payload, cause):
    with pytest.raises(StreamError, match=cause):
        Bits(payload).number()
