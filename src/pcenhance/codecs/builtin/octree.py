"""Lossless geometry: an octree, coded from the root down with a network's probabilities.

One walk serves both directions. The encoder passes the voxels, and the decoder `None`.
"""

from bisect import bisect_left
from typing import Final

import numpy as np

from pcenhance.codecs.builtin.mixer import Mixer, slot_of
from pcenhance.errors import StreamError
from pcenhance.grid import morton
from pcenhance.grid.levels import PLACES, Level, cube, locate
from pcenhance.jit import kernel
from pcenhance.nn import children as network
from pcenhance.nn.entropy import Coder, Decoder, Encoder
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import Tensor
from pcenhance.parallel import InOrder

_LONELY_LEVELS: Final = 3
"""A node with no neighbours for this many levels may give its one voxel's position outright."""
_PRIORS: Final = (60, 60, 60, 60, 60, 12, 12, 12)
_RATE: Final = 36
_TABLE_BITS: Final = 20
_FLAG_PRIORS: Final = (1,)
_FLAG_RUN: Final = 32
_FLAG_TABLE_BITS: Final = 8
_LANES: Final = 128
_LANE_LENGTH: Final = 48
_CONFIDENCE_BITS: Final = 5  # dropped from a logit to make a context of it
_REGION_BITS: Final = 4  # of the side of a square of nodes, within which a plane is "nearby"
_HEIGHTS: Final = 32  # more than there are, since every context ends with its level's height

_PASS_OF_PLACE = np.argsort(network.PASSES)


def _patterns() -> tuple[np.ndarray, np.ndarray]:
    """For each pass, the 8 neighbours that hold the 27 voxels round its child; and for each of
    those and each byte of its coded children, their bits in the pattern of those voxels."""
    touching = locate(PLACES[list(network.PASSES), None] + cube(-1, 1))  # (8, 27)
    holders = np.array([np.unique(each >> 3) for each in touching])
    weights = (touching[:, None] >> 3 == holders[..., None]) << np.arange(26, -1, -1)
    present = np.arange(256) >> _PASS_OF_PLACE[touching & 7][..., None] & 1
    return holders.astype(np.uint32), (weights @ present).astype(np.int32)


_HOLDERS, _PATTERNS = _patterns()
_BY_PLACE = np.packbits(np.arange(256)[:, None] >> _PASS_OF_PLACE & 1, bitorder="little")


def encode(ops: ExactOps, voxels: np.ndarray) -> bytes:
    coder = Encoder()
    _Walk(ops, coder, len(voxels), voxels).run()
    return coder.finish()


def decode(ops: ExactOps, data: bytes, count: int, coarser: int = 0) -> np.ndarray:
    return _Walk(ops, Decoder(data), count, None).run(coarser)


class _Walk:
    def __init__(self, ops: ExactOps, coder: Coder, count: int, voxels: np.ndarray | None) -> None:
        self.ops, self.coder, self.count, self.voxels = ops, coder, count, voxels
        self.shape = network.Shape.parse(ops.model.shape)
        sigmoid = ops.model.tables["sigmoid"]
        features = self.shape.summary
        self.children = Mixer(
            sigmoid,
            _PRIORS,
            run=_LANES,
            table_bits=_TABLE_BITS,
            sets=8,
            features=features,
            rate=_RATE,
        )
        self.singles = Mixer(sigmoid, _FLAG_PRIORS, run=_FLAG_RUN, table_bits=_FLAG_TABLE_BITS)

    def run(self, coarser: int = 0) -> np.ndarray:
        """The nodes that many levels above the voxels."""
        depth = None
        if self.voxels is not None:
            depth = np.array([-(-int(self.voxels[-1]).bit_length() // 3)])
        (height,) = self.coder.uniform(np.array([morton.BITS + 1]), depth)
        nodes, lonely = np.zeros(1, np.int64), np.zeros(1, np.int8)
        finished, left, above = [], self.count, 1
        for below in range(int(height), coarser, -1):
            level = Level(nodes).shared(self.ops.each)
            lonely = (lonely + 1) * level.is_alone()
            single, voxels = self._direct(nodes, lonely >= _LONELY_LEVELS, below)
            if len(voxels):
                finished.append(voxels >> 3 * coarser)
                level, lonely, left = Level(nodes[~single]), lonely[~single], left - len(voxels)
            nodes = level.keys
            if not 0 < len(level) <= left:
                break
            masks = self._children(level, below, network.growth_hint(above, len(level), left))
            slots = np.flatnonzero(np.unpackbits(masks, bitorder="little").view(bool))
            nodes, lonely, above = (
                nodes[slots >> 3] << 3 | slots & 7,
                lonely[slots >> 3],
                len(level),
            )
            if len(nodes) > left:
                break
        if not len(nodes) <= left <= len(nodes) << 3 * coarser:
            raise StreamError("the stream is damaged: its geometry has the wrong number of points")
        return np.sort(np.concatenate([nodes, *finished])) if finished else nodes

    def _direct(
        self, nodes: np.ndarray, eligible: np.ndarray, below: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which nodes are lonely and hold a single voxel, and those voxels."""
        corners = nodes[eligible] << 3 * below
        flags = offsets = None
        if self.voxels is not None:
            first = np.searchsorted(self.voxels, corners)
            last = np.searchsorted(self.voxels, corners | (1 << 3 * below) - 1, "right")
            flags = last - first == 1
            offsets = morton.to_xyz(self.voxels[first[flags]] - corners[flags]).ravel()
        contexts = np.full((len(corners), 1), below)
        flags = self.singles.code(self.coder, np.zeros(len(corners)), contexts, flags)
        offsets = self.coder.uniform(np.full(3 * flags.sum(), 1 << below), offsets)
        single = eligible.copy()
        single[eligible] = flags
        return single, corners[flags] | morton.to_keys(offsets.reshape(-1, 3))

    def _children(self, level: Level, below: int, hint: np.ndarray) -> np.ndarray:
        """Each node's children, as a bit for each place."""
        truth = None
        if self.voxels is not None:
            truth = morton.child_masks(level.keys, self.voxels, 3 * (below - 1))
        passes = _Passes(self, level, below, truth)
        hints = np.broadcast_to(hint, (len(level), len(hint)))
        network.predict_children(self.ops, self.shape, level, hints, passes.see, passes.decide)
        return _BY_PLACE[passes.coded[:-1]]


class _Passes:
    """Codes one level's bits. The mixer follows the network through the rows of each pass."""

    def __init__(self, walk: _Walk, level: Level, below: int, truth: np.ndarray | None) -> None:
        self._walk, self._level, self._below, self._truth = walk, level, below, truth
        self._inputs = np.empty((len(level), 1 + walk.shape.summary), np.int16)
        self._slots = np.empty((len(level), len(_PRIORS)), np.uint32)
        self._order, self._group = _in_lanes(len(level))
        self.coded = np.zeros(len(level) + 1, np.uint8)
        """Bit k for the child of pass k. Row -1 is for absent neighbours."""
        self._begin(0)

    def see(self, number: int, rows: slice, outputs: Tensor) -> None:
        level, inputs = self._level, self._inputs[rows]
        self._walk.ops.device.store(outputs, inputs)
        near = (
            level.keys[rows],
            level.neighbours[rows],
            self.coded,
            _HOLDERS[number],
            _PATTERNS[number],
        )
        slot_count = self._walk.children.slot_count
        _contexts(inputs, *near, network.PASSES[number], self._below, slot_count, self._slots[rows])
        self._in_order.finished(rows)

    def decide(self, number: int) -> np.ndarray:
        bits = self._bits
        del self._in_order  # it refers to this object, which would keep the level's tables alive
        self.coded[:-1] |= bits.view(np.uint8) << number
        if number + 1 < len(network.PASSES):
            self._begin(number + 1)
        return network.certain(bits)

    def _begin(self, number: int) -> None:
        walk, order, done = self._walk, self._order, 0
        if self._truth is None:
            self._bits = np.ones(len(order), bool)
        else:
            self._bits = (self._truth >> network.PASSES[number] & 1).view(bool)
        # A node has a child, so the last one is certain if there was none before.
        unsure = order[self.coded[order] > 0] if number == 7 else order

        def code(ready: int) -> None:
            nonlocal done
            stop = len(unsure)
            if ready < len(order):  # only whole groups are ready, and only whole runs may go
                stop = bisect_left(unsure, ready - ready % self._group) // _LANES * _LANES
            rows, done = unsure[done:stop], stop
            walk.children.code_rows(walk.coder, rows, self._inputs, self._slots, self._bits, number)

        self._in_order = InOrder(code)


def _in_lanes(count: int) -> tuple[np.ndarray, int]:
    """An order of rows in which each run of _LANES lies far apart, and the next run beside it.
    It shuffles rows only within groups, whose size is returned too.

    The mixer learns only between runs, and a node's nearest neighbours have the most to teach.
    """
    length = min(_LANE_LENGTH, -(-count // _LANES))
    group = length * _LANES
    order = np.arange(count + -count % group).reshape(-1, _LANES, length).swapaxes(1, 2).ravel()
    return order[order < count], group


@kernel
def _contexts(
    inputs: np.ndarray,
    keys: np.ndarray,
    neighbours: np.ndarray,
    coded: np.ndarray,
    holders: np.ndarray,
    patterns: np.ndarray,
    place: int,
    below: int,
    slot_count: int,
    slots: np.ndarray,
) -> None:
    """What the mixer keeps biases for: the network's confidence, the pattern of coded voxels that
    touch the child, and the child's plane on each axis, throughout the cloud and nearby."""

    def slot(context: int, column: int) -> int:
        return slot_of(context * _HEIGHTS + below, column, slot_count)

    for row in range(len(keys)):
        pattern = place << 27
        for holder in range(8):
            pattern |= patterns[holder, coded[neighbours[row, holders[holder]]]]
        slots[row, 0] = slot((inputs[row, 0] >> _CONFIDENCE_BITS) * 8 + place, 0)
        slots[row, 1] = slot(pattern, 1)
        xyz = (
            morton.squeeze(keys[row] >> 2),
            morton.squeeze(keys[row] >> 1),
            morton.squeeze(keys[row]),
        )
        for axis in range(3):
            plane = xyz[axis] * 2 + (place >> 2 - axis & 1)
            region = (xyz[(axis + 1) % 3] >> _REGION_BITS) << 16 ^ xyz[
                (axis + 2) % 3
            ] >> _REGION_BITS
            slots[row, 2 + axis] = slot(plane, 2 + axis)
            slots[row, 5 + axis] = slot(region << morton.BITS ^ plane, 5 + axis)
