import hashlib

import numpy as np
import pytest

from pcenhance.codecs import normals
from pcenhance.codecs.normals import neighbours
from pcenhance.errors import InputError, StreamError
from pcenhance.grid import morton


def ball(count=4000, radius=400):
    """Points in Morton order and their outward normals, by arithmetic that every machine shares."""
    cube = np.arange(1, 3 * count)[:, None] ** 2 * [37, 59, 83] % [2003, 1999, 1997] - 1000.5
    lengths = np.sqrt((cube * cube).sum(axis=1, keepdims=True))
    outward = (cube / lengths)[:count]
    xyz = np.rint(outward * radius).astype(np.int64)
    order = np.argsort(morton.to_keys(xyz + radius), kind="stable")
    return xyz[order], outward[order]


def round_trip(xyz, given, degrees):
    """Bits a normal, and each one's error in degrees."""
    data, promised = normals.encode(xyz, given, degrees)
    assert normals.decode(data, xyz, degrees).tobytes() == promised.tobytes()
    assert np.allclose(np.linalg.norm(promised, axis=1), 1)
    across = np.linalg.norm(np.cross(promised, given), axis=1)
    return 8 * len(data) / len(xyz), np.degrees(np.arctan2(across, (promised * given).sum(axis=1)))


@pytest.mark.parametrize("degrees", [0.01, 0.5, 3, 30])
def test_random_directions_keep_to_the_error_and_cost_what_they_must(degrees):
    xyz, _ = ball()
    bits, errors = round_trip(xyz, np.random.default_rng(0).normal(size=xyz.shape), degrees)
    assert 0.8 * degrees < errors.mean() <= degrees
    assert errors.max() < 2.5 * degrees
    assert bits < np.log2(4 * np.pi / np.radians(2.5 * degrees) ** 2) + 1.5


def test_the_surface_predicts_its_normals():
    xyz, outward = ball()
    bits, errors = round_trip(xyz, outward, 3)
    assert bits < 1.5 and errors.mean() <= 3


def test_unoriented_normals_keep_their_signs_for_a_bit_each():
    xyz, outward = ball()
    signs = np.random.default_rng(0).choice([-1, 1], (len(xyz), 1))
    bits, errors = round_trip(xyz, outward * signs, 3)
    assert bits < 2.6 and errors.max() < 7.5


def test_one_direction_everywhere_keeps_to_the_error():
    xyz = np.indices((30, 30, 1)).reshape(3, -1).T * 16
    for direction in np.random.default_rng(0).normal(size=(30, 3)):
        bits, errors = round_trip(xyz, np.tile(direction, (len(xyz), 1)), 3)
        assert bits < 0.5 and errors.mean() <= 3


@pytest.mark.parametrize(
    "xyz",
    [
        np.full((1, 3), -5),
        np.full((500, 3), 1 << 47),
        np.arange(500)[:, None] * [1 << 30, 0, 0],
        np.random.default_rng(0).integers(-(1 << 24), 1 << 24, (500, 3)),
    ],
    ids=["one", "duplicates", "line", "scattered"],
)
def test_any_positions_will_do(xyz):
    assert round_trip(xyz, np.random.default_rng(1).normal(size=xyz.shape), 2)[1].mean() <= 2


def test_normals_without_a_direction_come_back_as_such():
    xyz, outward = ball(200)
    given = outward * np.resize([1, 1e-320, 1e300], (200, 1))
    given[:50], given[60::7], given[99, 1], given[100, 2] = 0, np.nan, np.nan, np.inf
    data, _ = normals.encode(xyz, given, 1)
    decoded, finite = normals.decode(data, xyz, 1), np.isfinite(given).all(axis=1)
    assert not decoded[:50].any() and np.isnan(decoded[~finite]).all()
    assert np.abs(decoded - outward)[50:][finite[50:]].max() < 0.05
    assert normals.decode(normals.encode(xyz[:0], given[:0], 1)[0], xyz[:0], 1).shape == (0, 3)


def test_forged_data_is_refused_or_gives_directions():
    rng, (xyz, _) = np.random.default_rng(0), ball(300)
    refused = 0
    for size in rng.integers(0, 400, 200):
        try:
            lengths = np.linalg.norm(normals.decode(rng.bytes(4 * size), xyz, 30), axis=1)
        except StreamError:
            refused += 1
        else:
            assert (np.isclose(lengths, 1) | (lengths == 0) | np.isnan(lengths)).all()
    assert 0 < refused < 200


def test_an_impossible_error_is_refused():
    with pytest.raises(InputError, match=r"from 0\.01 to 30 degrees"):
        normals.encode(*ball(10), 0)


def test_most_neighbours_are_the_true_ones():
    xyz = np.unique(ball(1000)[0] + 400, axis=0)
    squares = ((xyz[:, None] - xyz) ** 2).sum(axis=2)
    found = np.take_along_axis(squares, neighbours.nearest(xyz)[:, :6], axis=1)
    assert (found == np.sort(squares)[:, 1:7]).mean() > 0.9


def test_the_bytes_and_directions_never_change():
    xyz, outward = ball()
    noise = np.arange(len(xyz))[:, None] ** 2 % [29, 31, 37] / 200
    given = (outward + noise * (xyz[:, :1] > 0)) * np.where(xyz[:, 1:2] % 5, 1, -1)
    given[::97] = 0
    sha = hashlib.sha256()
    for degrees in 0.05, 3:
        data, decoded = normals.encode(xyz, given, degrees)
        sha.update(data + decoded.astype("<f8").tobytes())
    assert sha.hexdigest()[:16] == "11284b95c0e612d7"
