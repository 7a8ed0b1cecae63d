"""The operations in plain int64: the definition that every device is checked against."""

import numpy as np

from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import HEAD_WIDTH, LIMIT, Tensor
from pcenhance.nn.pending import Attended, Gathered, Joined, Linear, Reshaped
from pcenhance.nn.tables import SCORE_BITS, SOFTMAX_BITS, make_tables
from pcenhance.nn.weights import Layer


def value(x: Tensor) -> np.ndarray:
    match x:
        case Linear():
            return linear(x.layer, value(x.x), 0 if x.add is None else value(x.add), x.low)
        case Gathered():
            return (value(x.x)[x.table] * (x.table >= 0)[..., None]).reshape(x.shape)
        case Attended():
            return _attend(value(x.qkv), x.patch, x.softmax.astype(np.int64))
        case Joined():
            return np.concatenate([value(part) for part in x.parts], axis=1)
        case Reshaped():
            return value(x.x).reshape(x.shape)
    return x.astype(np.int64)


def linear(layer: Layer, x: np.ndarray, add: np.ndarray | int = 0, low: int = -LIMIT) -> np.ndarray:
    sums = x.astype(np.int64) @ layer.weight.astype(np.int64) + layer.bias
    return (divide_to_even(sums, 1 << layer.shift.astype(np.int64)) + add).clip(low, LIMIT)


def _attend(qkv: np.ndarray, patch: int, softmax: np.ndarray) -> np.ndarray:
    split = qkv.reshape(len(qkv) // patch, patch, 3, -1, HEAD_WIDTH)
    queries, keys, values = split.transpose(2, 0, 3, 1, 4)
    scores = queries @ keys.swapaxes(2, 3)
    shares = softmax.take(scores.max(3, keepdims=True) - scores >> SCORE_BITS, mode="clip")
    shares = (shares << SOFTMAX_BITS) // shares.sum(3, keepdims=True)
    return divide_to_even(shares @ values, 1 << SOFTMAX_BITS).swapaxes(1, 2).reshape(len(qkv), -1)


def divide_to_even(values: np.ndarray, divisor: np.ndarray | int) -> np.ndarray:
    quotient, remainder = np.divmod(values, divisor)
    return quotient + (2 * remainder + (quotient & 1) > divisor)


def specimen(rows: int, attention: bool = True) -> Tensor:
    """A block like those of the networks, for testing a device. `rows` is a multiple of 64."""
    rng = np.random.default_rng(0)

    def layer(x: Tensor, width: int, add: Tensor | None = None, gain: float = 1) -> Linear:
        weight = rng.normal(0, gain * x.shape[1] ** -0.5, (x.shape[1], width))
        return Linear((rows, width), Layer.rounded(weight, rng.normal(size=width)), x, add, -LIMIT)

    x = rng.integers(-LIMIT, LIMIT + 1, (rows, 64), np.int16)
    table = (np.arange(rows)[:, None] + rng.integers(-99, 99, (rows, 27))) % rows
    table = np.where(rng.random(table.shape) < 0.4, table, -1).astype(np.int32)
    y: Tensor = layer(layer(Gathered((rows, 27 * 16), x[:, :16].copy(), table), 64), 64, x)
    if attention:  # with small scores, so that shares have all their bits
        qkv = Joined((rows, 3 * 64), [layer(y, 2 * 64, gain=0.1), y])
        y = Attended(y.shape, qkv, 64, make_tables()["softmax"])
    return layer(layer(y, 128), 64, y)


def run_layer(ops: ExactOps, name: str, x: np.ndarray) -> np.ndarray:
    """The same as `linear`, on `ops`' device."""
    return ops.output(ops.linear(name, ops.input(x), len(ops.model.layers[name].bias)))
