"""Any table comes back bit for bit."""

import subprocess
import sys

import numpy as np
import pytest

from pcenhance.errors import InputError

TYPES = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]
NAMES = ["red", "gps_time", "return_number", "number_of_returns", "classification", "t", "a"]


def extremes(dtype):
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.max, 0, 1, limits.max // 2 + 1], dtype)
    limits = np.finfo(dtype)
    named = [np.nan, np.inf, -np.inf, -0.0, 0.0, limits.max, limits.min, limits.smallest_subnormal]
    bits = np.array(named, dtype).view(f"u{dtype.itemsize}")
    return np.append(bits, [bits[1] + 1, bits[2] + 5]).view(dtype)  # with signalling NaNs


def random_column(rng, dtype, count):
    noise = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    walk = np.cumsum(rng.normal(size=count))
    size = 10.0 ** rng.integers(-3, 12)
    makers = [
        lambda: noise,
        lambda: noise[rng.integers(min(count, rng.choice([1, 2, 17, 40, 300])), size=count)],
        lambda: noise[np.sort(rng.integers(min(count, 30), size=count))],
        lambda: np.sort(noise),
        lambda: rng.choice(extremes(dtype), count),
        lambda: walk * size,
        lambda: np.rint(walk * 30) * rng.choice([0.001, 0.25, 1, 7, 257]) + rng.choice([0, 1e6]),
        lambda: np.cumsum(rng.integers(4, size=count)) * size + rng.integers(2, size=count),
        lambda: np.arange(count) % 37 * size,
    ]
    with np.errstate(all="ignore"):
        values = makers[rng.integers(len(makers))]().astype(dtype)
    odd = rng.random(count) < rng.choice([0, 0, 0.002, 0.3])
    values[odd] = rng.choice(extremes(dtype)[: rng.integers(1, 11)], odd.sum())
    return values


def random_table(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 2, 3, 47, 48, 49, 300, 1500, 5000]))
    names = [*"xyz"[: rng.choice([0, 2, 3, 3, 3])], *rng.permutation(NAMES)[: rng.integers(1, 6)]]
    table = {str(name): random_column(rng, np.dtype(rng.choice(TYPES)), count) for name in names}
    if "z" in table and rng.random() < 0.3:
        empty = rng.random(count) < 0.2
        for axis in "xyz":
            table[axis] = np.where(empty, np.nan, np.cumsum(rng.normal(size=count))).astype("f4")
    if rng.random() < 0.1:
        normals = rng.normal(size=(3, count))
        normals = (normals / np.linalg.norm(normals, axis=0)).astype(rng.choice(["f4", "f8"]))
        odd = rng.random(normals.shape) < 0.001
        normals[odd] = rng.choice(extremes(normals.dtype), odd.sum())
        table |= zip(("nx", "ny", "nz"), normals, strict=True)
    hints = [(0.001, 0.0), (7.0, 1e6), (1e-320, 0.0), (np.nan, 0.0), (-1.0, 0.0), (1e300, -1e308)]
    return table, {
        "given": int(rng.choice([0, 0, rng.integers(len(table))])),
        "lattices": {name: hints[rng.integers(6)] for name in table if rng.random() < 0.3},
        "width": int(rng.choice([0, 0, 1, 2, 50])),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", range(0, 400, 100))
def test_random_tables(tables, seeds):
    for seed in range(seeds, seeds + 100):
        table, options = random_table(seed)
        for name, bits in tables.bits(table, **options).items():
            assert bits < 8.5 * table[name].itemsize + 8 + 800 / len(table[name]), (seed, name)


def test_big_endian_and_strided_columns(tables):
    values = np.arange(600).astype(">i4")[::3]
    (back,) = tables.decode({"a": values}, tables.encode({"a": values}))
    assert np.array_equal(back, values)


def test_wanted_columns_skip_the_rest(tables, survey):
    payloads = tables.encode(survey)
    for name in survey:
        found = dict(zip(survey, tables.decode(survey, payloads, wanted={name}), strict=True))
        assert np.array_equal(found[name], survey[name])
        if name in ("x", "gps_time"):
            assert found["red"] is found["intensity"] is found["classification"] is None


def test_constant_columns_take_a_few_bytes(tables):
    table = {f"p{at}": np.full(5000, at % 50, "u2") for at in range(1030)}
    assert max(sorted(tables.bits(table).values())[:-1]) * 5000 <= 8 * 3


def test_a_table_needs_rows(tables):
    with pytest.raises(InputError, match="rows"):
        tables.encode({"a": np.zeros(0)})


def test_a_decoder_loads_none_of_the_encoder():
    code = (
        "import sys, pcenhance.codecs.rows; sys.exit(any('rows.encoder' in m for m in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
