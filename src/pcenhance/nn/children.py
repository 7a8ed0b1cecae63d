"""A network that tells which children each node has, one place at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pcenhance.grid.levels import Level
from pcenhance.jit import kernel
from pcenhance.nn.ops import ONE, Ops, Tensor
from pcenhance.nn.tables import log2_fixed
from pcenhance.nn.unet import Stage, pt_block, unet

PASSES = (0, 7, 3, 4, 5, 2, 6, 1)
"""The places in the order coded: opposite corners follow each other."""

Decide = Callable[[int, Tensor], np.ndarray]
"""From a pass's number, and its (N, 1 + summary) logits and last hidden layer, to a belief in each
node's child: from -ONE, certainly absent, to ONE."""


@dataclass(frozen=True)
class Shape:
    stages: tuple[Stage, ...]
    hidden: int
    summary: int
    exchanges: tuple[int, ...]
    """The passes in which nodes share what they have seen, through one more block."""

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> "Shape":
        stages = tuple(Stage(**stage) for stage in stored["stages"])
        return cls(stages, stored["hidden"], stored["summary"], tuple(stored["exchanges"]))


def growth_hint(above: int, nodes: int, leaves: int) -> np.ndarray:
    """Three features from the node counts of the last level, this one and the finished tree."""
    to_come = log2_fixed(leaves) - log2_fixed(nodes)
    so_far = log2_fixed(nodes) - log2_fixed(above)
    return np.array([so_far - ONE, min(to_come, 3 * ONE) - 2 * ONE, min(to_come, 8 * ONE) // 4])


def predict_children(
    ops: Ops, shape: Shape, level: Level, hints: np.ndarray, decide: Decide
) -> tuple[Tensor, np.ndarray]:
    """The state after the eight passes, and their (N, 8) beliefs. `hints` is (N, 3)."""

    def features(rows: slice) -> np.ndarray:
        return np.concatenate([level.window(rows) * np.int16(ONE), hints[rows]], 1, dtype=np.int16)

    def head(number: int, state: Tensor, rows: slice) -> Tensor:
        summary = ops.linear(f"pass{number}.summary", state[rows], shape.summary, relu=True)
        return ops.concat([ops.linear(f"pass{number}.logit", summary, 1), summary])

    beliefs = np.zeros((len(level), len(PASSES)), np.int8)
    state = unet(ops, "unet", shape.stages, level, [features])
    for number in range(len(PASSES)):
        state = absorb(ops, shape, level, state, beliefs, number)
        beliefs[:, number] = decide(number, ops.rows(len(level), partial(head, number, state)))
    return state, beliefs


def absorb(
    ops: Ops, shape: Shape, level: Level, state: Tensor, beliefs: np.ndarray, number: int
) -> Tensor:
    """The state after seeing what the neighbours believe from the first `number` passes."""

    def update(rows: slice) -> Tensor:
        seen = state[rows]
        if number:
            seen = ops.concat([seen, ops.input(_known(beliefs, level.neighbours[rows], number))])
        hidden = ops.linear(f"pass{number}.hidden", seen, shape.hidden, relu=True)
        return ops.linear(f"pass{number}.state", hidden, state.shape[1], add=state[rows])

    updated = ops.update(state, update)
    if number not in shape.exchanges:
        return updated
    return pt_block(ops, f"exchange{number}", shape.stages[0], level, updated, number)


def certain(bits: np.ndarray) -> np.ndarray:
    """Booleans as beliefs."""
    return np.where(bits, ONE, -ONE)


@kernel
def _known(beliefs: np.ndarray, neighbours: np.ndarray, passes: int) -> np.ndarray:
    """(n, 32 × passes): each neighbour's beliefs, and 0 without the neighbour."""
    known = np.zeros((len(neighbours), passes, 32), np.int16)
    words, packed = np.zeros(32, np.int64), beliefs.view(np.int64)
    for row in range(len(neighbours)):
        for column in range(27):
            words[column] = packed[neighbours[row, column], 0] * (neighbours[row, column] >= 0)
        for number in range(passes):
            for column in range(32):
                known[row, number, column] = np.int8(words[column] >> 8 * number)
    return known.reshape(len(neighbours), -1)
