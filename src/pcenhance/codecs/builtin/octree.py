"""Lossless geometry: an octree, coded from the root down with a network's probabilities.

One walk serves both directions. The encoder passes the voxels, and the decoder `None`.
"""

import numpy as np

from pcenhance.codecs.builtin.mixer import Mixer
from pcenhance.errors import StreamError
from pcenhance.grid import morton
from pcenhance.grid.levels import PLACES, Level, cube, locate
from pcenhance.jit import kernel
from pcenhance.nn import children as network
from pcenhance.nn.entropy import Coder, Decoder, Encoder
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import Tensor

_LONELY_LEVELS = 3
"""A node with no neighbours for this many levels may give its one voxel's position outright."""
_DOUBTS = np.array([60, 60, 60, 60, 60, 12, 12, 12])
_RATE = 36
_LANES, _LANE_LENGTH = 128, 48
_PASS_OF_PLACE = np.argsort(network.PASSES)
# For each pass, the neighbour and the bit of each voxel that touches the child.
_TOUCHING = locate(PLACES[list(network.PASSES), None] + cube(-1, 1))
_TOUCHING = np.stack([_TOUCHING >> 3, _PASS_OF_PLACE[_TOUCHING & 7]], axis=2)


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
        self.children = Mixer(sigmoid, _DOUBTS, sets=8, features=self.shape.summary, rate=_RATE)
        self.singles = Mixer(sigmoid, np.array([1]), table_bits=8)

    def run(self, coarser: int = 0) -> np.ndarray:
        """The nodes that many levels above the voxels."""
        depth = None
        if self.voxels is not None:
            depth = np.array([-(-int(self.voxels[-1]).bit_length() // 3)])
        (height,) = self.coder.uniform(np.array([morton.BITS + 1]), depth)
        nodes, lonely = np.zeros(1, np.int64), np.zeros(1, np.int8)
        finished, left, above = [], self.count, 1
        for below in range(int(height), coarser, -1):
            level = Level(nodes)
            lonely = np.where(np.count_nonzero(level.neighbours >= 0, axis=1) == 1, lonely + 1, 0)
            single, voxels = self._direct(nodes, lonely >= _LONELY_LEVELS, below)
            if len(voxels):
                finished.append(voxels >> 3 * coarser)
                level, lonely, left = Level(nodes[~single]), lonely[~single], left - len(voxels)
            nodes = level.keys
            if not 0 < len(level) <= left:
                break
            has = self._children(level, below, network.growth_hint(above, len(level), left))
            parents, places = np.nonzero(has)
            nodes, lonely, above = nodes[parents] << 3 | places, lonely[parents], len(level)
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
        flags = self.singles.code(self.coder, np.zeros(len(corners)), contexts, flags, run=32)
        offsets = self.coder.uniform(np.full(3 * flags.sum(), 1 << below), offsets)
        single = eligible.copy()
        single[eligible] = flags
        return single, corners[flags] | morton.to_keys(offsets.reshape(-1, 3))

    def _children(self, level: Level, below: int, hint: np.ndarray) -> np.ndarray:
        """(N, 8) whether each node has a child at each place."""
        truth = None
        if self.voxels is not None:
            truth = morton.child_masks(level.keys, self.voxels, 3 * (below - 1))
        xyz, order = morton.to_xyz(level.keys), _in_lanes(len(level))
        coded = np.zeros(len(level), np.uint8)  # bit k for pass k

        def decide(number: int, outputs: Tensor) -> np.ndarray:
            values, place = self.ops.output(outputs), network.PASSES[number]
            # A node has a child, so the last one is certain if there was none before.
            unsure = order[coded[order] > 0] if number == 7 else order
            values, touching = values.take(unsure, axis=0), _TOUCHING[number]
            logits = values[:, 0].copy()
            bits = np.ones(len(level), bool)
            bits[unsure] = self.children.code(
                self.coder,
                logits,
                _contexts(unsure, logits, coded, level.neighbours, xyz, place, below, touching),
                None if truth is None else truth[unsure] >> place & 1,
                values[:, 1:],
                weights=number,
                run=_LANES,
            )
            coded[bits] |= 1 << number
            return network.certain(bits)

        hints = np.broadcast_to(hint, (len(level), len(hint)))
        network.predict_children(self.ops, self.shape, level, hints, decide)
        return np.unpackbits(coded[:, None], axis=1, bitorder="little")[:, _PASS_OF_PLACE]


def _in_lanes(count: int) -> np.ndarray:
    """An order of rows in which each run of _LANES lies far apart, and the next run beside it.

    The mixer learns only between runs, and a node's nearest neighbours have the most to teach.
    """
    rows, length = np.arange(count), min(_LANE_LENGTH, -(-count // _LANES))
    return np.argsort(rows // (length * _LANES) * length + rows % length, kind="stable")


@kernel
def _contexts(
    rows: np.ndarray,
    logits: np.ndarray,
    coded: np.ndarray,
    neighbours: np.ndarray,
    xyz: np.ndarray,
    place: int,
    below: int,
    touching: np.ndarray,
) -> np.ndarray:
    """What the mixer keeps biases for: the network's confidence, the pattern of coded voxels that
    touch the child, and the child's plane on each axis, throughout the cloud and nearby."""
    contexts = np.empty((len(logits), 8), np.int64)
    for at, row in enumerate(rows):
        pattern = place
        for column in range(27):
            node = neighbours[row, touching[column, 0]]
            pattern = pattern * 2 + ((node >= 0) & coded[node] >> touching[column, 1])
        contexts[at, 0] = (logits[at] >> 5) * 8 + place
        contexts[at, 1] = pattern
        for axis in range(3):
            plane = xyz[row, axis] * 2 + (place >> (2 - axis) & 1)
            region = (xyz[row, (axis + 1) % 3] >> 4) << 16 ^ xyz[row, (axis + 2) % 3] >> 4
            contexts[at, 2 + axis] = plane
            contexts[at, 5 + axis] = region << 21 ^ plane
        for column in range(8):
            contexts[at, column] = contexts[at, column] * 32 + below
    return contexts
