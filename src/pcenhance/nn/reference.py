"""A layer in plain int64: the definition that every device is checked against."""

import numpy as np

from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import LIMIT
from pcenhance.nn.weights import Layer


def linear(layer: Layer, x: np.ndarray) -> np.ndarray:
    sums = x.astype(np.int64) @ layer.weight.astype(np.int64) + layer.bias
    return divide_to_even(sums, 1 << layer.shift.astype(np.int64)).clip(-LIMIT, LIMIT)


def divide_to_even(values: np.ndarray, divisor: np.ndarray | int) -> np.ndarray:
    quotient, remainder = np.divmod(values, divisor)
    return quotient + (2 * remainder + (quotient & 1) > divisor)


def run_layer(ops: ExactOps, name: str, x: np.ndarray) -> np.ndarray:
    """The same layer on `ops`' device."""
    width = len(ops.model.layers[name].bias)
    return ops.output(ops.rows(len(x), lambda rows: ops.linear(name, ops.input(x[rows]), width)))
