import numpy as np

from pcenhance.codecs.rows import network
from pcenhance.codecs.rows.lanes import WIDTH, store
from pcenhance.jit import kernel
from pcenhance.nn.ops import LIMIT, ONE
from pcenhance.nn.weights import Layer, Model


@kernel
def summarise(trunks, which, out):
    early, late = network.summarise(trunks, which)
    store(out, 0, early)
    store(out, WIDTH, late)


def test_a_trunk_gives_what_its_layers_define():
    rng = np.random.default_rng(0)
    shapes = {
        "first": (network.FEATURES, network.HIDDEN),
        "second": (network.HIDDEN, network.SUMMARY),
    }
    layers = {
        f"{name}.{part}": Layer(
            rng.integers(-127, 128, shape).astype(np.int8),
            rng.integers(-9999, 9999, shape[1]).astype(np.int32),
            rng.integers(0, 12, shape[1]).astype(np.uint8),
        )
        for name in "ab"
        for part, shape in shapes.items()
    }
    trunks, out = network.pack(Model("rows", {}, layers, {}), "ab"), np.zeros(2 * WIDTH, "f4")
    for reach in [1, 30, LIMIT] * 100:
        x = rng.integers(-reach, reach + 1, network.FEATURES)
        trunks.view(np.int16)[: len(x)] = x
        summarise(trunks, 1, out)
        for layer in layers["b.first"], layers["b.second"]:
            x = np.rint((x @ layer.weight + layer.bias) / 2.0**layer.shift).clip(0, LIMIT)
        assert np.array_equal(out * ONE, x)
