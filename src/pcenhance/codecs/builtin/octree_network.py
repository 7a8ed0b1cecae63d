"""The octree coder's network: which children each node has, one place at a time."""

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

Decide = Callable[[int, Tensor, np.ndarray], np.ndarray]
"""From a pass's number, its (N, 1 + summary) logits and last hidden layer, and the (N,) bits of the
passes so far (bit k for pass k), to whether each node has that child."""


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
) -> np.ndarray:
    """Run the eight passes, and return each node's bits. `hints` is (N, 3)."""

    def features(rows: slice) -> np.ndarray:
        return np.concatenate([level.window(rows) * np.int16(ONE), hints[rows]], 1, dtype=np.int16)

    def update(number: int, state: Tensor, rows: slice) -> Tensor:
        seen = state[rows]
        if number:
            seen = ops.concat([seen, ops.input(_known(coded, level.neighbours[rows], number))])
        hidden = ops.linear(f"pass{number}.hidden", seen, shape.hidden, relu=True)
        return ops.linear(f"pass{number}.state", hidden, state.shape[1], add=state[rows])

    def head(number: int, state: Tensor, rows: slice) -> Tensor:
        summary = ops.linear(f"pass{number}.summary", state[rows], shape.summary, relu=True)
        return ops.concat([ops.linear(f"pass{number}.logit", summary, 1), summary])

    coded = np.zeros(len(level), np.uint8)
    state = unet(ops, "unet", shape.stages, level, [features])
    for number in range(len(PASSES)):
        state = ops.update(state, partial(update, number, state))
        if number in shape.exchanges:
            state = pt_block(ops, f"exchange{number}", shape.stages[0], level, state, number)
        outputs = ops.rows(len(level), partial(head, number, state))
        coded |= decide(number, outputs, coded).astype(np.uint8) << number
    return coded


@kernel
def _known(coded: np.ndarray, neighbours: np.ndarray, passes: int) -> np.ndarray:
    """(n, 32 × passes): ±ONE for each neighbour's coded children, 0 without the neighbour."""
    known = np.zeros((len(neighbours), passes, 32), np.float32)
    bits, present = np.zeros(32, np.int32), np.zeros(32, np.int32)
    for row in range(len(neighbours)):
        for column in range(27):
            present[column] = ONE * (neighbours[row, column] >= 0)
            bits[column] = coded[neighbours[row, column]]
        for number in range(passes):
            for column in range(32):
                known[row, number, column] = ((bits[column] >> number & 1) * 2 - 1) * present[
                    column
                ]
    return known.reshape(len(neighbours), -1)
