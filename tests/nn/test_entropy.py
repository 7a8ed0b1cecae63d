import numba
import numpy as np
import pytest

from pcenhance.codecs.builtin.mixer import Mixer
from pcenhance.errors import StreamError
from pcenhance.nn import range_coder
from pcenhance.nn.entropy import Decoder, Encoder
from pcenhance.nn.tables import make_tables


def test_the_bytes_are_those_of_format_1():
    ones, bits = np.arange(1, 41) ** 3 * 16, np.arange(40) % 3 == 0
    encoder = Encoder()
    encoder.bits(ones, bits)
    encoder.uniform(np.array([22, 1 << 21]), np.array([10, 123456]))
    assert encoder.finish().hex() == "ffffffdc7f1baf9d0e7c5f007d7efa10"
    decoder = Decoder(encoder.finish())
    assert np.array_equal(decoder.bits(ones), bits)
    assert decoder.uniform(np.array([22, 1 << 21])).tolist() == [10, 123456]


def test_the_mixer_learns_contexts_and_features_that_the_network_missed():
    rng = np.random.default_rng(0)
    contexts, features = rng.integers(0, 4, (20000, 1)), rng.choice([-64, 64], (20000, 2))

    inputs = np.insert(features, 0, 0, axis=1).astype(np.int16)

    def code(coder, bits):
        mixer = Mixer(make_tables()["sigmoid"], [4], run=256, table_bits=2, features=2, rate=60)
        bits = np.zeros(20000, bool) if bits is None else bits
        mixer.code_rows(coder, np.arange(20000), inputs, contexts.astype(np.uint32), bits)
        return bits

    for bits in (contexts[:, 0] == 2, features[:, 1] > 0):
        encoder = Encoder()
        code(encoder, bits)
        assert 8 * len(encoder.finish()) < 0.1 * len(bits)
        assert np.array_equal(code(Decoder(encoder.finish()), None), bits)


def test_short_messages_of_every_ending_come_back():
    rng = np.random.default_rng(1)
    for _ in range(3000):
        ones = rng.integers(1, 1 << 20, rng.integers(0, 30))
        bits, encoder = rng.random(len(ones)) < 1.3 * rng.random(), Encoder()
        encoder.bits(ones, bits)
        assert np.array_equal(Decoder(encoder.finish()).bits(ones), bits)


def test_a_carry_runs_back_through_many_words():
    """The first symbol ends at the half-way point, and those that follow keep it inside."""
    half, sizes = bytes([128]) + bytes(63), np.full(200, 3)
    values, encoder = Decoder(half).uniform(sizes), Encoder()
    encoder.uniform(sizes, values)
    assert encoder.finish()[:32] in (half[:32], bytes([127]) + bytes([255]) * 31)
    encoder.uniform(sizes, np.full(200, 2))
    assert encoder.finish()[:32] == half[:32]
    assert np.array_equal(Decoder(encoder.finish()).uniform(sizes), values)


@pytest.mark.parametrize("data", [b"", bytes(40), bytes([255]) * 40])
def test_a_decoder_refuses_to_run_past_its_data(data):
    with pytest.raises(StreamError, match="does not decode"):
        Decoder(data).bits(np.full(8 * len(data) + 40, 1 << 19))


def test_a_compiled_loop_codes_symbols_from_cumulative_frequencies():
    @numba.njit
    def walk(coder, cumulative, symbols):
        for at in range(len(symbols)):
            symbols[at] = range_coder.code_symbol(coder, cumulative, symbols[at])

    cumulative = np.array([0, 1, 1 << 23, 3 << 22, range_coder.TOTAL])
    symbols, found = np.array([1, 2, 1, 3] * 500 + [0]), np.zeros(2001, np.int64)
    encoder = Encoder()
    with encoder.lend(len(symbols)) as coder:
        walk(coder, cumulative, symbols)
    assert len(encoder.finish()) <= (500 * 6 + 24) // 8 + 8
    with Decoder(encoder.finish()).lend(len(symbols)) as coder:
        walk(coder, cumulative, found)
    assert np.array_equal(found, symbols)
