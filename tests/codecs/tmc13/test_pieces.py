import numpy as np
import pytest

from pcenhance.codecs.tmc13 import pieces
from pcenhance.codecs.tmc13.codec import Tmc13Codec
from pcenhance.errors import PcenhanceError
from pcenhance.grid import morton
from pcenhance.grid.merging import merge


@pytest.fixture
def coloured(cloud, monkeypatch):
    monkeypatch.setattr(pieces, "HALVED_FROM", 1000)
    merged = merge(cloud.xyz - morton.low_corner(cloud.xyz))
    return merged.voxels, merged.mean_colours(cloud.rgb)


def test_halves_cover_the_set_and_keep_its_corner(coloured):
    voxels, _ = coloured
    halves = pieces.colour_pieces(voxels, 28)
    assert np.array_equal(np.concatenate([half.voxels[1:] for half in halves]), voxels)
    assert not any(half.origin.any() for half in halves)
    assert len(pieces.colour_pieces(voxels, 40)) == 1


@pytest.mark.parametrize("qp", [None, 22, 28.5])
def test_halves_decode_alike_on_any_threads(coloured, tmc3, qp):
    voxels, rgb = coloured
    data, decoded = Tmc13Codec(tmc3, threads=2).encode_colour(voxels, rgb, qp)
    assert np.abs(decoded.astype(int) - rgb).mean() <= (6 if qp else 0)
    assert np.array_equal(Tmc13Codec(tmc3).decode_colour(data, voxels, qp), decoded)
    with pytest.raises(PcenhanceError):
        Tmc13Codec(tmc3).decode_colour(data[:9], voxels, qp)
