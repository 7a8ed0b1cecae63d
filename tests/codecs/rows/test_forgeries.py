"""A payload that no encoder wrote gives a StreamError or some table, and nothing worse."""

from contextlib import suppress

import numpy as np
import pytest

from pcenhance.codecs import rows
from pcenhance.errors import ModelError, StreamError
from pcenhance.nn.weights import Model


def samples(survey):
    rng = np.random.default_rng(0)
    short = {name: values[1000:1400] for name, values in survey.items()}
    yield short, {}
    order = rng.permutation(400)
    yield {name: values[order] for name, values in short.items()}, {}
    yield short, {"given": 3}
    v, u = np.divmod(np.arange(400, dtype="f4"), 20)
    z = np.where(rng.random(400) < 0.2, np.nan, rng.integers(900, 999, 400) / 1000).astype("f4")
    others = {"wide": rng.integers(1 << 63, size=400), "real": rng.normal(size=400)}
    yield {"x": (u - 9.5) * z / 50, "y": (v - 9.5) * z / 50, "z": z, **others}, {"width": 20}
    turn = np.arange(400) / 300
    ranges = 9 + rng.random(400)
    normal = {"nx": np.cos(ranges) * 0.6, "ny": np.sin(turn) * 0.6}
    normal["nz"] = np.sqrt(1 - normal["nx"] ** 2 - normal["ny"] ** 2)
    yield {"x": ranges * np.cos(turn), "y": ranges * np.sin(turn), "z": ranges * -0.2, **normal}, {}


def forged(payloads, rng):
    at = rng.integers(len(payloads))
    data, kind = bytearray(payloads[at]), rng.random()
    if kind < 0.6:  # the fields
        data[rng.integers(min(data[0] + 1, len(data)))] = rng.integers(rng.choice([8, 256]))
    elif kind < 0.8:
        data[rng.integers(len(data))] ^= 1 << rng.integers(8)
    elif kind < 0.9:
        data[data[0] + 1 :] = bytes([rng.choice([0, 254, 255])]) * 4000
    else:
        data = payloads[rng.integers(len(payloads))]
    return [*payloads[:at], bytes(data), *payloads[at + 1 :]]


@pytest.mark.filterwarnings("error")
def test_forged_payloads(tables, survey):
    rng = np.random.default_rng(1)
    for table, options in samples(survey):
        payloads, refused = tables.encode(table, **options), 600
        for _ in range(600):
            with suppress(StreamError):
                found = tables.decode(table, forged(payloads, rng))
                expected = list(table.values())[-len(payloads) :]
                assert [(a.shape, a.dtype) for a in found] == [(a.shape, a.dtype) for a in expected]
                refused -= 1
        assert refused > 150


@pytest.mark.parametrize("name", ["x", "z", "red", "gps_time", "classification"])
def test_a_payload_cut_short_is_refused(tables, survey, name):
    payloads = dict(zip(survey, tables.encode(survey), strict=True))
    payloads[name] = payloads[name][:-12]
    with pytest.raises(StreamError):
        tables.decode(survey, list(payloads.values()))


@pytest.mark.parametrize("count", [0, 1_000_000, 1 << 40])
def test_a_false_count_is_refused(tables, survey, count):
    with pytest.raises(StreamError):
        rows.decode(tables.model, tables.columns(survey), tables.encode(survey), count)


def test_other_weights_are_refused(tables, survey):
    with pytest.raises(ModelError, match="row coder"):
        rows.encode(Model("rows", {}, {}, {}), tables.columns(survey), list(survey.values()))
