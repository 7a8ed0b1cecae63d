import shlex
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pcenhance.codecs.tmc13 import flags, process, units
from pcenhance.codecs.tmc13.bits import Bits
from pcenhance.codecs.tmc13.codec import Tmc13Codec
from pcenhance.codecs.tmc13.exchange import Points
from pcenhance.errors import InputError, StreamError, Tmc13Error
from pcenhance.grid import morton

TOP = morton.EXTENT - 1
SHAPES = {
    "point": np.array([[TOP, 6, 7]]),
    "corners": np.array([[0, 0, 0], [TOP, TOP, TOP]]),
    "line": np.arange(1000)[:, None] * [0, 2099, 0],
    "sheet": np.indices((90, 1, 90)).reshape(3, -1).T + 37,
    "cube": np.indices((12, 12, 12)).reshape(3, -1).T,
    "scattered": np.random.default_rng(0).integers(0, TOP, (6000, 3)),
}


def coloured(shape):
    voxels = morton.voxel_set(SHAPES[shape])
    return voxels, np.random.default_rng(1).integers(0, 256, (len(voxels), 3), np.uint8)


@pytest.fixture(scope="module")
def codec(tmc3):
    return Tmc13Codec(tmc3)


@pytest.mark.parametrize("shape", SHAPES)
def test_geometry_round_trip(tmc3, codec, shape):
    voxels, _ = coloured(shape)
    data = Tmc13Codec(tmc3, threads=2).encode_geometry(voxels)
    assert data == codec.encode_geometry(voxels)
    assert np.array_equal(codec.decode_geometry(data, len(voxels)), voxels)


@pytest.mark.parametrize(("qp", "most_error"), [(None, 0), (4, 5), (40, 255)])
@pytest.mark.parametrize("shape", SHAPES)
def test_colour_round_trip(tmc3, codec, shape, qp, most_error):
    voxels, rgb = coloured(shape)
    data, promised = codec.encode_colour(voxels, rgb, qp)
    assert np.array_equal(Tmc13Codec(tmc3).decode_colour(data, voxels, qp), promised)
    assert abs(promised.astype(int) - rgb).max() <= most_error


def test_planar_mode_follows_density(codec):
    assert codec.encode_geometry(coloured("scattered")[0])[0] & 1 == 1
    assert codec.encode_geometry(coloured("sheet")[0])[0] & 1 == 0


def test_no_parameter_set_is_stored(codec):
    voxels = np.zeros(1, np.int64)
    assert len(codec.encode_geometry(voxels)) <= 6
    assert len(codec.encode_colour(voxels, np.full((1, 3), 99, np.uint8), 51)[0]) <= 4


def test_threads_share_a_codec(tmc3, codec):
    shared = Tmc13Codec(tmc3)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda shape: shared.encode_colour(*coloured(shape), 28)[0], SHAPES)
    assert list(results) == [codec.encode_colour(*coloured(shape), 28)[0] for shape in SHAPES]


def test_identity_follows_behaviour_not_the_file(tmc3, codec, fake):
    real = shlex.quote(str(tmc3))
    assert len(codec.identity) == 2
    assert Tmc13Codec(fake(f'exec {real} "$@"')).identity == codec.identity
    other = fake(f'exec {real} --rahtPredictionEnabled=0 "$@"')
    assert Tmc13Codec(other).identity != codec.identity


def test_the_box_that_assertions_need_is_not_in_the_stream(tmc3):
    """Or the identity of released streams would change."""
    with process.encode(tmc3, Points(SHAPES["cube"]), flags.stored_geometry(False)) as run:
        bits = Bits(units.split(run.stream())[0].payload)
    bits.fixed(46)
    bits.fixed(3 * (bits.number() + 1) + 1)  # the box's origin
    assert bits.number() == 0  # the bits of its size


def test_inexact_lossless_colour_is_caught(tmc3, fake):
    swap = "$(echo \"$@\" | sed 's/colourMatrix=8/colourMatrix=1/')"
    codec = Tmc13Codec(fake(f"exec {shlex.quote(str(tmc3))} {swap}"))
    with pytest.raises(Tmc13Error, match="changed colours"):
        codec.encode_colour(*coloured("cube"), None)


def test_other_voxels_are_caught(tmc3, fake):
    codec = Tmc13Codec(fake(f'exec {shlex.quote(str(tmc3))} --inputScale=2 "$@"'))
    with pytest.raises(Tmc13Error, match="a colour for each voxel"):
        codec.encode_colour(*coloured("cube"), 28)


def test_a_wrong_count_is_caught(codec):
    voxels, _ = coloured("cube")
    with pytest.raises(StreamError, match="does not hold"):
        codec.decode_geometry(codec.encode_geometry(voxels), len(voxels) + 1)


def test_a_program_that_does_nothing_has_no_identity(fake):
    with pytest.raises(Tmc13Error, match="wrote no output"):
        _ = Tmc13Codec(fake("true")).identity


def test_bad_arguments_never_reach_the_program(fake):
    codec = Tmc13Codec(fake("exit 1"))
    voxels, rgb = coloured("point")
    with pytest.raises(InputError, match="from 4 to 51"):
        codec.encode_colour(voxels, rgb, 52)
    with pytest.raises(StreamError):
        codec.decode_colour(b"", voxels, 28)
    with pytest.raises(StreamError):
        codec.decode_geometry(b"", 1)
