"""The backbone of every sparse network here: a U-Net of Point Transformer (PT) blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pcenhance.grid.curves import CURVES, curve_order
from pcenhance.grid.levels import Level
from pcenhance.nn.ops import Ops, Tensor, Then

Features = Callable[[slice], np.ndarray]
"""Makes the input features of some rows of a level."""


@dataclass(frozen=True)
class Stage:
    """One level of the U-Net."""

    width: int
    narrow: int
    """The channels that xCPE gathers from each neighbour."""
    down: int
    """Blocks before the coarser levels."""
    up: int
    """Blocks after them."""
    patch: int = 0
    """Points that attend to each other; 0 for no attention."""


def unet(
    ops: Ops, name: str, stages: Sequence[Stage], level: Level, inputs: Sequence[Features]
) -> Tensor:
    """(N, stages[0].width) features of `level`. `inputs` feed the finest levels, one each."""
    coarser = level
    for _ in range(max(len(stages), 2)):  # a window is found through the level above
        coarser = coarser.shared(ops.each).above

    def stem(depth: int, rows: slice, add: Tensor | None = None) -> Tensor:
        if depth >= len(inputs):
            return add
        features = ops.input(inputs[depth](rows))
        return ops.linear(f"{name}.{depth}.stem", features, stages[depth].width, add=add)

    def pool(depth: int, level: Level, x: Tensor, rows: slice) -> Tensor:
        children = ops.gather(x, level.families[rows])
        pooled = ops.linear(f"{name}.{depth}.pool", children, stages[depth + 1].width)
        return stem(depth + 1, rows, pooled)

    x, skips = ops.rows(len(level), lambda rows: stem(0, rows)), []
    for depth, stage in enumerate(stages):
        for index in range(stage.down):
            x = pt_block(ops, f"{name}.{depth}.down{index}", stage, level, x, index)
        if depth + 1 < len(stages):
            skips.append((level, x))
            level, x = level.above, ops.rows(len(level.above), partial(pool, depth, level, x))
    for depth, stage in reversed(list(enumerate(stages))):
        if depth < len(skips):
            level, skip = skips.pop()
            x = _unpool(ops, f"{name}.{depth}", level, x, skip)
        for index in range(stage.up):
            x = pt_block(ops, f"{name}.{depth}.up{index}", stage, level, x, stage.down + index)
    return x


def pt_block(
    ops: Ops, name: str, stage: Stage, level: Level, x: Tensor, index: int, then: Then | None = None
) -> Tensor:
    """Three residual steps: xCPE, attention along the `index`th curve, and an MLP.

    The result may be written over `x`.
    """
    narrow = ops.rows(len(x), lambda rows: ops.linear(f"{name}.narrow", x[rows], stage.narrow))

    def xcpe(rows: slice) -> Tensor:
        mixed = ops.conv(f"{name}.conv", narrow, level.neighbours[rows], stage.width)
        return ops.linear(f"{name}.xcpe", mixed, stage.width, add=x[rows])

    def mlp(y: Tensor) -> Tensor:
        hidden = ops.linear(f"{name}.hidden", y, 2 * stage.width, relu=True)
        return ops.linear(f"{name}.mlp", hidden, stage.width, add=y)

    if not stage.patch:
        return ops.update(x, lambda rows: mlp(xcpe(rows)), then)

    placed = ops.update(x, xcpe)
    order = curve_order(level.keys, index % CURVES)
    rank = np.empty((len(x), 1), np.int32)
    rank[order, 0] = np.arange(len(x))
    patches = np.append(order, [-1] * (-len(x) % stage.patch)).astype(np.int32)[:, None]

    def attention(rows: slice) -> Tensor:
        qkv = ops.linear(f"{name}.qkv", ops.gather(placed, patches[rows]), 3 * stage.width)
        return ops.attend(qkv, stage.patch)

    attended = ops.rows(len(patches), attention)

    def finish(rows: slice) -> Tensor:
        heads = ops.gather(attended, rank[rows])
        return mlp(ops.linear(f"{name}.heads", heads, stage.width, add=placed[rows]))

    return ops.update(placed, finish, then)


def _unpool(ops: Ops, name: str, level: Level, above: Tensor, skip: Tensor) -> Tensor:
    """A transposed 2×2×2 convolution at half the width, projected and added to the skip."""
    width = skip.shape[1]

    def join(rows: slice) -> Tensor:
        # All eight places of every parent at once would take a gigabyte on a sparse tile.
        entries = level.entries[rows, None]
        first, last = int(entries[0, 0]) >> 3, int(entries[-1, 0]) >> 3
        spread = ops.linear(f"{name}.spread", above[first : last + 1], 4 * width, relu=True)
        own = ops.gather(spread.reshape(-1, width // 2), entries - 8 * first)
        return ops.linear(f"{name}.unpool", own, width, add=skip[rows])

    return ops.update(skip, join)
