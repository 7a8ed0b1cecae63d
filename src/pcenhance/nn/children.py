"""A network that tells which children each node has, one place at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

import numpy as np

from pcenhance.grid.levels import WINDOW, Level
from pcenhance.intrinsics import int8
from pcenhance.jit import kernel
from pcenhance.nn.ops import ONE, Ops, Tensor, Then
from pcenhance.nn.tables import log2_fixed
from pcenhance.nn.unet import Stage, pt_block, unet

PASSES: Final = (0, 7, 3, 4, 5, 2, 6, 1)
"""The places in the order coded: opposite corners follow each other."""

_COLUMNS: Final = 32  # of each pass's beliefs: the 27 neighbours', then zeros
_LOT = 32  # rows whose neighbours' beliefs are fetched together

See = Callable[[int, slice, Tensor], None]
"""Is shown a pass's number, some rows, and their (n, 1 + summary) logits and last hidden layer."""
Decide = Callable[[int], np.ndarray]
"""Once all rows of a pass are seen, a belief in each node's child: from -ONE, certainly absent, to
ONE."""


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
    ops: Ops, shape: Shape, level: Level, hints: np.ndarray, see: See, decide: Decide
) -> tuple[Tensor, np.ndarray]:
    """The state after the eight passes, and their (N + 1, 8) beliefs. `hints` is (N, 3)."""

    def features(rows: slice) -> np.ndarray:
        found = level.window(rows, WINDOW + hints.shape[1], ONE)
        found[:, WINDOW:] = hints[rows]
        return found

    def head(number: int, rows: slice, state: Tensor) -> None:
        summary = ops.linear(f"pass{number}.summary", state, shape.summary, relu=True)
        see(number, rows, ops.concat([ops.linear(f"pass{number}.logit", summary, 1), summary]))

    beliefs = np.zeros((len(level) + 1, len(PASSES)), np.int8)  # row -1 is for absent neighbours
    state = unet(ops, "unet", shape.stages, level, [features])
    for number in range(len(PASSES)):
        state = absorb(ops, shape, level, state, beliefs, number, partial(head, number))
        beliefs[:-1, number] = decide(number)
    return state, beliefs


def absorb(
    ops: Ops,
    shape: Shape,
    level: Level,
    state: Tensor,
    beliefs: np.ndarray,
    number: int,
    then: Then | None = None,
) -> Tensor:
    """The state after seeing what the neighbours believe from the first `number` passes."""

    def update(rows: slice) -> Tensor:
        own = seen = state[rows]
        if number:
            known = np.empty((len(own), number, _COLUMNS), np.int16)
            words = np.zeros((_LOT, _COLUMNS), np.int64)
            _known(beliefs.view(np.int64).ravel(), level.neighbours[rows], words, known)
            seen = ops.concat([own, ops.input(known.reshape(len(own), -1))])
        hidden = ops.linear(f"pass{number}.hidden", seen, shape.hidden, relu=True)
        return ops.linear(f"pass{number}.state", hidden, state.shape[1], add=own)

    if number not in shape.exchanges:
        return ops.update(state, update, then)
    updated = ops.update(state, update)
    return pt_block(ops, f"exchange{number}", shape.stages[0], level, updated, number, then)


def certain(bits: np.ndarray) -> np.ndarray:
    """Booleans as beliefs."""
    return np.where(bits, np.int8(ONE), np.int8(-ONE))


@kernel
def _known(
    beliefs: np.ndarray, neighbours: np.ndarray, words: np.ndarray, known: np.ndarray
) -> None:
    """Fill in each neighbour's beliefs, by pass. A node's eight are the bytes of one integer."""
    for start in range(0, len(known), _LOT):
        count = min(_LOT, len(known) - start)
        around, own = neighbours[start:], known[start:]
        for row in range(count):
            for column in range(27):
                words[row, column] = beliefs[around[row, column]]
        for row in range(count):
            for number in range(known.shape[1]):
                for column in range(known.shape[2]):
                    own[row, number, column] = int8(words[row, column] >> 8 * number)
