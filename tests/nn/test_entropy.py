import numpy as np

from pcenhance.codecs.builtin.mixer import Mixer
from pcenhance.nn.entropy import Decoder, Encoder
from pcenhance.nn.tables import make_tables


def test_constrictions_bytes_are_as_recorded():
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

    def code(coder, bits):
        mixer = Mixer(make_tables()["sigmoid"], np.array([4]), features=2, rate=64)
        return mixer.code(coder, np.zeros(20000), contexts, bits, features)

    for bits in (contexts[:, 0] == 2, features[:, 1] > 0):
        encoder = Encoder()
        code(encoder, bits)
        assert 8 * len(encoder.finish()) < 0.1 * len(bits)
        assert np.array_equal(code(Decoder(encoder.finish()), None), bits)
