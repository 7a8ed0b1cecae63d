import pytest

from pcenhance.codecs.tmc13 import units
from pcenhance.errors import Tmc13Error

STREAM = b"\0\0\0\0\2ab" + b"\1\0\0\0\0" + b"\2\0\0\0\1c"


def test_split_and_join():
    parts = units.split(STREAM)
    assert parts == [(0, b"ab"), (1, b""), (2, b"c")]
    assert [part.size for part in parts] == [7, 5, 6]
    assert units.join(parts) == STREAM
    assert units.one_slice(STREAM, units.GEOMETRY_ONLY) == dict(parts)


@pytest.mark.parametrize("stream", [*(STREAM[:end] for end in range(len(STREAM))), STREAM * 2])
def test_cut_or_extra_units_are_refused(stream):
    with pytest.raises(Tmc13Error):
        units.one_slice(stream, units.GEOMETRY_ONLY)
