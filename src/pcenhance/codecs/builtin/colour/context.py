"""The network's inputs: what the decoder knows of a block's surroundings."""

import numpy as np

from pcenhance.codecs.builtin.colour.nodes import NEWS, ROOT, ROOT_BITS, log2
from pcenhance.codecs.builtin.colour.orientation import turned
from pcenhance.codecs.builtin.colour.space import FRACTION
from pcenhance.grid.levels import CENTRE, cube, locate
from pcenhance.jit import kernel
from pcenhance.nn.ops import LIMIT, ONE

PASS_OF = np.array([0, 1, 2, 3, 3, 2, 1, 0])
"""By a block's place in its own parent. Blocks of one pass touch at corners only."""

# The first column of each part. These are colour differences, divided by the block's scales:
_WINDOW = 0  # (64,) luma in the 4×4×4 window of children
_AROUND = 64  # (3, _SPAN), by channel: (27,) the neighbouring parents,
_PULL = _AROUND + 27  # then (8,) from each child to the cells outside the block that touch it
_SPAN = 35
_CHROMA = 169  # (8, 2) the block's own children
# These are not:
_CELL_SIZES = 185  # (64,)
_SIZES = 249  # (27,)
_CHILD_NEWS = 276  # (8, 2) in the cells that touch each child
_NEWS = 292  # (2, 2) the parent's, and its neighbours' mean
_COLOUR = 296  # (3,)
_LOGS = 299  # (5,) two scales in steps, the neighbour count, the size and the step
_PLACE = 304  # (8,) one-hot
_DECODED = 312  # (3,) by axis, whether the neighbours along it are decoded
FEATURES = 315

_TURNED_PLACES, _TURNED_COLUMNS, _TURNED_CELLS = turned(2), turned(3), turned(4)
_CELLS = cube(-1, 2)
_SEATS = locate(_CELLS)
_NEAREST = np.clip(_CELLS, 0, 1) @ (4, 2, 1)
_STRIDES = (_CELLS >> 1) & 1  # the axes along which a cell is outside the block
# (passes, 64) how hard a cell pulls: a face more than a corner, and thrice as hard once decoded.
_PULLS = np.array([0, 4, 2, 1])[_STRIDES.sum(axis=1)] * np.array(
    [1 + 2 * (turn ^ PASS_OF[_STRIDES @ (4, 2, 1)] < turn) for turn in range(4)]
)


@kernel
def features(
    nodes: np.ndarray,
    parents: np.ndarray,
    families: np.ndarray,
    around: np.ndarray,
    places: np.ndarray,
    orientations: np.ndarray,
    step: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(n, FEATURES) inputs, (n, 2, 3) the scales of the corrections and of the shift, and the
    (n, 8) members, all as the blocks are oriented.
    """
    members = np.empty((len(around), 8), np.int32)
    result = np.empty((len(around), FEATURES), np.int16)
    scales = np.empty((len(around), 2, 3), np.int64)
    raw = np.empty(FEATURES, np.int64)
    found = np.empty((64, 2), np.uint32)
    pulls = np.empty(8, np.int64)
    for row in range(len(around)):
        raw[:] = 0
        pulls[:] = 0
        parent, turn, view = around[row, CENTRE], PASS_OF[places[row]], orientations[row]
        per_size = (ONE << 24) // parents[parent, ROOT]

        # What is present is listed first, which needs no branch that cannot be predicted.
        count = 0
        for column in range(27):
            found[count, 0] = column
            count += around[row, column] >= 0
        luma = chroma = contrast = 0
        for index in range(count):
            other = np.uint32(around[row, found[index, 0]])
            column = _TURNED_COLUMNS[view, found[index, 0]]
            at = _AROUND + column
            for channel in range(3):
                raw[at + _SPAN * channel] = parents[other, channel] - parents[parent, channel]
            contrast += raw[at]
            luma += abs(raw[at])
            chroma += abs(raw[at + _SPAN]) + abs(raw[at + 2 * _SPAN])
            raw[_SIZES + column] = min(parents[other, ROOT] * per_size >> 24, 3 * ONE)
            raw[_NEWS + 2] += parents[other, NEWS]
            raw[_NEWS + 3] += parents[other, NEWS + 1]
        for part in range(2):
            raw[_NEWS + part] = parents[parent, NEWS + part]
            raw[_NEWS + 2 + part] = 2 * raw[_NEWS + 2 + part] // count

        cells = 0
        for cell in range(64):
            other = around[row, np.uint32(_SEATS[cell] >> 3)]
            child = families[np.uint32(max(other, 0)), _SEATS[cell] & 7]
            found[cells, 0], found[cells, 1] = cell, child
            cells += (other | child) >= 0
        for index in range(cells):
            cell, child = _TURNED_CELLS[view, found[index, 0]], found[index, 1]
            raw[_WINDOW + cell] = nodes[child, 0] - parents[parent, 0]
            luma += abs(raw[_WINDOW + cell])
            raw[_CELL_SIZES + cell] = min(nodes[child, ROOT] * per_size >> 23, 3 * ONE)
            place, pull = np.uint32(_NEAREST[cell]), _PULLS[turn, found[index, 0]]
            pulls[place] += pull
            for channel in range(3):
                raw[_PULL + _SPAN * channel + place] += pull * nodes[child, channel]
            for part in range(2):
                raw[_CHILD_NEWS + 2 * place + part] += pull * nodes[child, NEWS + part] >> 4
        for real in range(8):
            place, child = _TURNED_PLACES[view, real], families[parent, real]
            members[row, place] = child
            share = (child >= 0) * (ONE << 10) // (pulls[place] + 4)
            for channel in range(3):
                at = _PULL + _SPAN * channel + place
                raw[at] = (raw[at] - pulls[place] * nodes[child, channel]) * share >> 15
            for part in range(2):
                difference = nodes[child, 1 + part] - parents[parent, 1 + part]
                raw[_CHROMA + 2 * place + part] = 2 * difference * (child >= 0)

        # The change to the parent's colour that one quantiser step is worth.
        grain = (step << ROOT_BITS) // parents[parent, ROOT]
        floor = (grain >> 5) + (1 << FRACTION - 6)
        luma, chroma = luma // (count + cells), chroma // count
        for channel in range(3):
            scale = floor + (chroma // 2 + luma // 16 if channel else luma + chroma // 8)
            scales[row, 0, channel] = scale
            # The parent's error is about a grain, and far more contrast than that hides it.
            shift = scale * grain // (scale + grain)
            scales[row, 1, channel] = shift * 8 * grain // (scale + 8 * grain)
            raw[_COLOUR + channel] = parents[parent, channel] >> FRACTION - min(channel, 1)
        raw[_COLOUR] -= 128
        raw[_LOGS] = log2(scales[row, 0, 0]) - log2(grain)
        raw[_LOGS + 1] = log2(scales[row, 0, 1]) - log2(grain)
        raw[_LOGS + 2] = 8 * count - 96
        raw[_LOGS + 3] = (log2(parents[parent, ROOT]) >> 1) - 128
        raw[_LOGS + 4] = (log2(step) >> 1) - 320
        raw[_PLACE + _TURNED_PLACES[view, places[row]]] = ONE
        for axis in range(3):
            stride = _TURNED_PLACES[view, 1 << axis] ^ _TURNED_PLACES[view, 0]
            raw[_DECODED + (stride >> 1)] = ONE * (turn ^ PASS_OF[1 << axis] < turn)

        # A block and its negative look the same. Without that, training chases its own bias.
        if contrast < 0:
            for channel in range(3):
                scales[row, 0, channel] *= -1
                scales[row, 1, channel] *= -1
        per_luma, per_chroma = (ONE << 32) // scales[row, 0, 0], (ONE << 32) // scales[row, 0, 1]
        for column in range(_CELL_SIZES):
            factor = per_luma if column < _AROUND + _SPAN else per_chroma
            raw[column] = raw[column] * factor + (1 << 31) >> 32
        for column in range(FEATURES):
            result[row, column] = min(max(raw[column], -LIMIT), LIMIT)
    return result, scales, members
