import numpy as np

from pcenhance.codecs.builtin.colour import network, quantiser, symbols
from pcenhance.codecs.builtin.colour.haar import STEP
from pcenhance.nn.ops import ONE
from pcenhance.nn.tables import make_tables

PRICES = quantiser.bit_prices(make_tables()["sigmoid"])


def quantised(yuv, outputs):
    """The levels of a block whose one slot holds `yuv` steps."""
    coefficients = np.zeros((1, 24), np.int64)
    coefficients[0, 1::8] = np.array(yuv) * STEP
    return quantiser.quantise(coefficients, outputs, np.array([2]), PRICES)


def test_a_block_is_dropped_when_its_bits_cost_more_than_its_error():
    outputs = np.zeros((1, network.OUTPUTS), np.int16)
    assert quantised([-1.1, 0.2, 0], outputs)[0, 1::8].tolist() == [-1, 0, 0]
    outputs[0, symbols.ANY] = -4 * ONE  # twelve nats
    assert not quantised([-1.1, 0.2, 0], outputs).any()
    assert quantised([-40.1, 0.2, 7], outputs)[0, 1::8].tolist() == [-40, 0, 7]


def test_chroma_follows_luma():
    outputs = np.zeros((1, network.OUTPUTS), np.int16)
    outputs[0, network.SLOPES : network.SLOPES + 2] = network.UNIT // 2, -network.UNIT // 4
    outputs[0, network.OFFSETS] = -network.UNIT // 8
    levels = quantised([8, 4, -2], outputs)
    assert levels[0, 1::8].tolist() == [8, 0, 0]
    assert (quantiser.dequantise(levels, outputs)[0, 1::8] / STEP).tolist() == [8, 4, -2]
    assert (quantiser.dequantise(levels // -8, outputs)[0, 1::8] / STEP).tolist() == [
        -0.875,
        -0.5,
        0.25,
    ]
