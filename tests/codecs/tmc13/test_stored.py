import pytest

from pcenhance.codecs.tmc13.stored import Geometry, pack_geometry, unpack_geometry
from pcenhance.errors import StreamError, Tmc13Error

PAYLOAD = b"\x01body\x00\x01\x00"  # of 257 points


@pytest.mark.parametrize(
    ("planar", "origin", "data"),
    [(False, 0, b"\x00body"), (True, 0, b"\x01body"), (True, 0x0102, b"\x05\x01\x02body")],
)
def test_layout(planar, origin, data):
    assert pack_geometry(Geometry(planar, origin, PAYLOAD), 257) == data
    assert unpack_geometry(data, 257) == Geometry(planar, origin, PAYLOAD)


def test_a_unit_with_another_count_is_not_stored():
    with pytest.raises(Tmc13Error, match="does not match"):
        pack_geometry(Geometry(False, 0, PAYLOAD), 256)


@pytest.mark.parametrize(
    ("data", "count"),
    [
        (b"", 1),
        (b"\x00", 1),
        (b"\x04ab", 1),
        (b"\x12" + bytes(20), 1),
        (b"\x10" + b"\xff" * 20, 1),
        (b"\x00body", 0),
        (b"\x00body", 2**24 + 1),
    ],
)
def test_malformed_data_are_refused(data, count):
    with pytest.raises(StreamError):
        unpack_geometry(data, count)
