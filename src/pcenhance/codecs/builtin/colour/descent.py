"""The walk from the root to the voxels that the encoder, the decoder and training share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np

from pcenhance.codecs.builtin.colour import context, haar, network, nodes, quantiser
from pcenhance.codecs.builtin.colour.symbols import nonzero_rows
from pcenhance.grid import morton
from pcenhance.grid.levels import CENTRE, Level
from pcenhance.nn.exact import ExactOps

_HEAVY_VOXELS: Final = 8
"""A level with this many voxels for each block can afford the heavy network."""
_LONELY: Final = 64
"""Where fewer than one parent in this many is a block, neighbours are not looked for."""


@dataclass(frozen=True, eq=False)
class OpenLevel:
    """One octree level on its way to being decoded. A block is a parent of several children."""

    level: Level
    height: int
    """0 for the voxels."""
    heavy: bool
    lonely: bool
    step: int
    parents: np.ndarray
    nodes: np.ndarray
    truth: np.ndarray | None
    """The nodes' real mean colours, when encoding."""

    def around(self, blocks: np.ndarray) -> np.ndarray:
        if not self.lonely:
            return self.level.above.neighbours.take(blocks, axis=0)
        table = np.full((len(blocks), 27), -1, np.int32)
        table[:, CENTRE] = blocks
        return table

    def features(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """See `context.features`."""
        level, count = self.level, len(blocks)
        # The spare row saves a copy, since a layer reads its odd number of inputs in pairs.
        features = np.empty((count + 1, context.FEATURES), np.int16)[:-1]
        found = features, np.empty((count, 2, 3), np.int64), np.empty((count, 8), np.int32)
        known, places = (
            (self.nodes, self.parents, level.starts, level.masks),
            level.above.keys[blocks] & 7,
        )
        context.features(*known, self.around(blocks), places, self.step, *found)
        return found

    def errors(self, members: np.ndarray, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The coefficients of what a prediction misses."""
        assert self.truth is not None
        return haar.forward(self.truth.take(members, axis=0) - means, weights, self.step)


@dataclass(frozen=True, eq=False)
class Pass:
    """Blocks that are predicted together, and then coded together."""

    split: OpenLevel
    blocks: np.ndarray  # (n,) rows of the parents
    members: np.ndarray  # (n, 8) rows of their children, as oriented; -1 for none
    slots: np.ndarray  # (n,) see `haar.SLOT_MASKS`
    outputs: np.ndarray  # (n, network.OUTPUTS)
    means: np.ndarray  # (n, 8, 3) predicted
    weights: np.ndarray  # (n, 8)
    levels: np.ndarray
    """(n, 24) quantised coefficients: the encoder's choice, or zeros for the decoder to fill in."""


class Descent:
    """Iterate over the passes, coding each; `colours` then starts with the voxels' Y, U and V."""

    def __init__(
        self,
        ops: ExactOps,
        voxels: np.ndarray,
        step: int,
        mean: np.ndarray,
        sums: np.ndarray | None,
    ) -> None:
        """`mean` is the cloud's decoded colour; `sums` is `space.running_yuv`, when encoding."""
        self._ops, self._voxels, self._step, self._sums = ops, voxels, step, sums
        self._shape = network.Shape(**ops.model.shape)
        self._prices = None if sums is None else quantiser.bit_prices(ops.model.tables["sigmoid"])
        self.colours = nodes.root(mean, len(voxels))

    def __iter__(self) -> Iterator[Pass]:
        level, bounds = Level(self._voxels, morton.BITS), np.arange(len(self._voxels) + 1)
        tree = []  # each level, with the first voxel of each of its nodes and the end of the last
        while len(level) > 1:
            tree.append((level, bounds))
            level, bounds = level.above, np.append(bounds[level.starts], len(self._voxels))
        while tree:
            level, bounds = tree.pop()
            if len(level) > len(level.above):
                yield from self._passes(level, len(tree), bounds)

    def _passes(self, level: Level, height: int, bounds: np.ndarray) -> Iterator[Pass]:
        starts = np.append(level.starts, len(level))
        counts = np.diff(starts)
        blocks = np.flatnonzero(counts > 1)
        truth = None
        if self._sums is not None:
            totals = np.diff(self._sums.take(bounds, axis=0), axis=0)
            truth = (totals // np.diff(bounds)[:, None] if height else totals).astype(np.int32)
        split = OpenLevel(
            level,
            height,
            heavy=len(blocks) * _HEAVY_VOXELS <= len(self._voxels),
            lonely=len(blocks) * _LONELY < len(counts),
            step=self._step,
            parents=self.colours,
            nodes=np.empty((len(level), nodes.COLUMNS), np.int32),
            truth=truth,
        )

        masks = level.masks
        if not split.lonely:
            level.above.shared(self._ops.each)

        def begin(rows: slice) -> None:
            own = starts[rows.start : rows.stop + 1]
            nodes.inherit(split.parents, rows.start, own, bounds, split.nodes)
            around = split.around(rows.start + np.flatnonzero(counts[rows] > 1))
            nodes.interpolate(split.nodes, split.parents, starts, masks, around)

        self._ops.each(0, len(counts), begin)
        turns = context.PASS_OF[level.above.keys[blocks] & 7]
        for turn in range(context.PASS_OF.max() + 1):
            if len(chosen := blocks[turns == turn]):
                batch = self._predict(split, chosen)
                yield batch
                self._reconstruct(batch)
        self.colours = split.nodes

    def _predict(self, split: OpenLevel, blocks: np.ndarray) -> Pass:
        count = len(blocks)
        batch = Pass(
            split,
            blocks,
            members=np.empty((count, 8), np.int32),
            slots=np.empty(count, np.int64),
            outputs=np.empty((count, network.OUTPUTS), np.int16),
            means=np.empty((count, 8, 3), np.int32),
            weights=np.empty((count, 8), np.int32),
            levels=np.zeros((count, 24), np.int32),
        )

        def predict(rows: slice) -> None:
            features, scales, members = split.features(blocks[rows])
            outputs = self._ops.output(
                network.outputs(self._ops, self._shape, split.heavy, features)
            )
            means, weights = nodes.predict(split.nodes, members, outputs, scales)
            slots = haar.SLOT_MASKS[np.packbits(members >= 0, bitorder="little")]
            batch.members[rows], batch.slots[rows], batch.outputs[rows] = members, slots, outputs
            batch.means[rows], batch.weights[rows] = means, weights
            if self._prices is not None:
                errors = split.errors(members, means, weights)
                batch.levels[rows] = quantiser.quantise(errors, outputs, slots, self._prices)

        self._ops.each(0, count, predict)
        return batch

    def _reconstruct(self, batch: Pass) -> None:
        def reconstruct(rows: slice) -> None:
            means, split = batch.means[rows], batch.split
            changes = np.zeros_like(means)
            if len(coded := np.flatnonzero(nonzero_rows(batch.levels[rows]))):
                at = coded + rows.start
                coefficients = quantiser.dequantise(batch.levels[at], batch.outputs[at])
                changes[coded] = haar.inverse(coefficients, batch.weights[at], split.step)
            nodes.settle(split.nodes, batch.members[rows], means, changes, split.step)

        self._ops.each(0, len(batch.blocks), reconstruct)
