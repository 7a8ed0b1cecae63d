from fractions import Fraction

import numpy as np
import pytest

from pcenhance import PointCloud, evaluate
from pcenhance.codecs.tmc13 import anchor, exchange
from pcenhance.codecs.tmc13.units import Kind
from pcenhance.errors import InputError
from pcenhance.grid import morton

XYZ = np.indices((9, 9, 5)).reshape(3, -1).T + 4
RGB = (XYZ * [20, 10, 5]).astype(np.uint8)


@pytest.fixture
def ply(tmp_path):
    path = tmp_path / "100%done.ply"
    exchange.write_input(path, exchange.Points(XYZ, RGB))
    return path


def test_lossless(tmc3, ply):
    stream = anchor.encode(tmc3, ply, Fraction(1), None, planar=True, colour=True)
    (xyz, rgb), seconds = anchor.decode(tmc3, stream)
    order = np.lexsort(xyz.T[::-1])
    assert np.array_equal(xyz[order], XYZ)
    assert np.array_equal(rgb[order], RGB)
    payloads = stream.bytes_of(Kind.GEOMETRY) + stream.bytes_of(Kind.ATTRIBUTE)
    assert 40 < len(stream.data) - payloads < 80
    assert min(stream.seconds, seconds) > 0


def test_halved_with_and_without_colour(tmc3, ply):
    streams = [
        anchor.encode(tmc3, ply, Fraction(1, 2), 28, planar=False, colour=colour)
        for colour in (False, True)
    ]
    bare, full = (anchor.decode(tmc3, stream)[0] for stream in streams)
    assert sorted(bare.xyz.tolist()) == XYZ[(XYZ % 2 == 0).all(axis=1)].tolist()
    assert (bare.rgb, streams[0].bytes_of(Kind.ATTRIBUTE)) == (None, 0)
    assert streams[0].bytes_of(Kind.GEOMETRY) == streams[1].bytes_of(Kind.GEOMETRY)
    assert abs(full.rgb - full.xyz * [20, 10, 5]).mean() < 6


def test_sparse_sets_are_told_from_solid_ones():
    assert not anchor.is_sparse(morton.voxel_set(XYZ))
    assert anchor.is_sparse(morton.voxel_set(XYZ * 2))


def test_bad_inputs_never_reach_the_program(fake, ply):
    program = fake("exit 1")
    cases = (
        (ply, 2, "scale"),
        (ply.with_name("absent"), 1, "cannot read"),
        (program, 1, "not a PLY"),
    )
    for path, scale, message in cases:
        with pytest.raises(InputError, match=message):
            anchor.encode(program, path, Fraction(scale), 28, planar=False, colour=True)


def test_trisoup_stays_near_a_surface_and_costs_more_with_smaller_nodes(tmc3, cloud, tmp_path):
    ply, sizes = tmp_path / "in.ply", []
    exchange.write_input(ply, exchange.Points(cloud.xyz, cloud.rgb))
    for bits, qp in (3, None), (2, None), (2, 22):
        stream = anchor.encode_trisoup(tmc3, ply, bits, qp, planar=False)
        xyz, rgb = anchor.decode(tmc3, stream)[0]
        assert 0 < evaluate(cloud, PointCloud(xyz), d2=False).d1_mse < 1.5
        assert (rgb is None) == (qp is None)
        sizes.append(len(stream.data))
    assert sizes[0] < sizes[1] < sizes[2]
