import numpy as np

from pcenhance.codecs.builtin.colour import haar, network, symbols
from pcenhance.nn.entropy import Decoder, Encoder


def test_the_decoder_retraces_the_decisions_for_levels_of_every_size():
    rng = np.random.default_rng(0)
    slots = haar.SLOT_MASKS[rng.integers(256, size=500)]
    sizes = 2 ** rng.uniform(-1, 21, (500, 24)) * (rng.random((500, 24)) < rng.random((500, 1)))
    levels = sizes.astype(int) * rng.choice([-1, 1], sizes.shape)
    levels *= slots[:, None] >> np.arange(24) % 8 & 1
    made = []

    def record(rows, columns, bits):
        assert network.LOGITS <= columns.min() <= columns.max() < network.OUTPUTS
        made.append((columns, bits))
        return bits

    def replay(rows, columns, bits):
        expected, bits = made.pop(0)
        np.testing.assert_array_equal(columns, expected)
        return bits

    encoder = Encoder()
    blocks, indices, ranks = symbols.code_ranks(record, slots, levels)
    symbols.code_within_ranks(encoder, ranks, levels[blocks, indices])
    blocks, indices, ranks = symbols.code_ranks(replay, slots, None)
    decoded = np.zeros_like(levels)
    decoded[blocks, indices] = symbols.code_within_ranks(Decoder(encoder.finish()), ranks, None)
    np.testing.assert_array_equal(decoded, levels)
