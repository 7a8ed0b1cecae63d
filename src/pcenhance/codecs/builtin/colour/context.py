"""The network's inputs: what the decoder knows of a block's surroundings.

`docs/format/colour.md` lists them. The window is the 4×4×4 children round a block's own eight.
"""

from typing import Final

import numpy as np

from pcenhance.codecs.builtin.colour.nodes import CHANGE, ROOT, ROOT_BITS, log2
from pcenhance.codecs.builtin.colour.orientation import orientation, turned
from pcenhance.codecs.builtin.colour.space import FRACTION
from pcenhance.grid.levels import CENTRE, cube, locate
from pcenhance.intrinsics import int64, prefetch, trailing_zeros, uint8, uint32
from pcenhance.jit import inlined, kernel
from pcenhance.nn.ops import LIMIT, ONE

PASS_OF: Final = np.array([0, 1, 2, 3, 3, 2, 1, 0])
"""By a block's place in its own parent. Blocks of one pass touch at corners only."""

# The first column of each part. These are colour differences, divided by the block's scales:
_WINDOW = 0  # (64,) luma
_AROUND = 64  # (3, _SPAN), by channel: (27,) the neighbouring parents,
_PULL = _AROUND + 27  # then (8,) from each child to the cells outside the block that touch it
_SPAN = 35
_CHROMA = 169  # (8, 2) the block's own children
# These are not:
_CELL_SIZES = 185  # (64,)
_SIZES = 249  # (27,)
_CHILD_CHANGES = 276  # (8, 2) in the cells that touch each child
_CHANGES = 292  # (2, 2) the parent's, and its neighbours' mean
_COLOUR = 296  # (3,)
_LOGS = 299  # (5,) two scales in steps, the neighbour count, the size and the step
_PLACE = 304  # (8,) one-hot
_DECODED = 312  # (3,) by axis, whether the neighbours along it are decoded
FEATURES = 315

_SIZE_BITS: Final = 24  # of the reciprocal of the block's size
_LARGEST_SIZE: Final = 3 * ONE
_CHANGE_PULL_BITS: Final = 4  # a pull of 2^this counts a cell's change once
_OWN_PULL: Final = 4  # towards a child's own colour
_SHARE_BITS: Final = 15  # of the reciprocal of a child's pulls, which also doubles the result
_SCALE_BITS: Final = 32  # of the reciprocal of a scale
_LEAST_SCALE: Final = 1 << FRACTION - 6
_GRAIN_BITS: Final = 5  # a scale is also at least a grain / 2^this
_HIDING: Final = 8  # the grains of contrast that hide half of the parent's error
# What brings some features near to zero.
_MID_LUMA: Final = 128
_MID_COUNT: Final = 12
_MID_LOG_SIZE: Final = 128
_MID_LOG_STEP: Final = 320

_TURNED_PLACES, _TURNED_COLUMNS = turned(2), turned(3)
# Here the window's cells are in the order of the parents that hold them.
_ORDER = np.argsort(locate(cube(-1, 2)))
_CELLS, _TURNED_CELLS = cube(-1, 2)[_ORDER], np.ascontiguousarray(turned(4)[:, _ORDER])
_HOLDERS, _PLACES = (part.astype(np.uint8) for part in np.divmod(locate(_CELLS), 8))
_NEAREST = (np.clip(cube(-1, 2), 0, 1) @ (4, 2, 1)).astype(np.uint8)  # by turned cell
_STRIDES = (_CELLS >> 1) & 1  # the axes along which a cell is outside the block
# (passes, 64) how hard a cell pulls: a face more than a corner, and thrice as hard once decoded.
_PULLS: Final = np.array([0, 4, 2, 1])[_STRIDES.sum(axis=1)] * np.array(
    [1 + 2 * (turn ^ PASS_OF[_STRIDES @ (4, 2, 1)] < turn) for turn in range(4)]
)


def _held_cells() -> tuple[np.ndarray, np.ndarray]:
    """Each parent's first cell, and by its children's mask, its cells' bits from there on."""
    firsts, bits = np.searchsorted(_HOLDERS, np.arange(27)), np.zeros((27, 256), np.uint8)
    for cell, (holder, place) in enumerate(zip(_HOLDERS, _PLACES, strict=True)):
        bits[holder] |= (np.arange(256, dtype=np.uint8) >> place & 1) << int(cell - firsts[holder])
    return firsts, bits


_FIRST_CELLS, _CELL_BITS = _held_cells()
# (256, 8) how many children come before each place, by their mask.
_EARLIER = np.bitwise_count(np.arange(256)[:, None] & (1 << np.arange(8)) - 1)
_AHEAD = 2  # blocks, whose nodes are sent for


@kernel
def features(
    nodes: np.ndarray,
    parents: np.ndarray,
    starts: np.ndarray,
    masks: np.ndarray,
    around: np.ndarray,
    places: np.ndarray,
    step: int,
    result: np.ndarray,
    scales: np.ndarray,
    members: np.ndarray,
) -> None:
    """Fill in (n, FEATURES) inputs, (n, 2, 3) the scales of the corrections and of the shift, and
    the (n, 8) members, all as the blocks are oriented. `starts` and `masks` are the level's."""
    raw, pulls = np.empty(FEATURES, np.int64), np.empty(8, np.int64)
    firsts, held = np.empty(27, np.int64), np.empty(27, np.uint8)
    for row in range(len(around)):
        for column in range(FEATURES):
            raw[column] = 0
        present = cells = 0
        for column in range(27):
            coming = uint32(max(around[min(row + _AHEAD, len(around) - 1), column], 0))
            prefetch(int64(parents.ctypes.data) + coming * parents.strides[0])
            prefetch(int64(nodes.ctypes.data) + starts[coming] * nodes.strides[0] + 32)
            other = around[row, column]
            firsts[column], held[column] = (
                starts[uint32(max(other, 0))],
                masks[uint32(other + 1)],
            )
            present |= (other >= 0) << column
            cells |= int64(_CELL_BITS[column, held[column]]) << _FIRST_CELLS[column]
        own, turn = parents[uint32(around[row, CENTRE])], PASS_OF[uint8(places[row])]
        view, per_size = orientation(held[CENTRE], present), (ONE << _SIZE_BITS) // own[ROOT]

        count, contrast, luma, chroma = _neighbours(
            raw, parents, own, around[row], present, view, per_size
        )
        filled, spread = _window(raw, pulls, nodes, own, firsts, held, cells, view, turn, per_size)
        _children(raw, pulls, nodes, own, firsts[CENTRE], held[CENTRE], view, members[row])

        # The change to the parent's colour that one quantiser step is worth.
        grain = (step << ROOT_BITS) // own[ROOT]
        floor = (grain >> _GRAIN_BITS) + _LEAST_SCALE
        luma, chroma = (luma + spread) // (count + filled), chroma // count
        both = floor + luma + chroma // 8, floor + chroma // 2 + luma // 16
        # A block and its negative look the same. Without that, training chases its own bias.
        sign = -1 if contrast < 0 else 1
        for part in range(2):
            # The parent's error is about a grain, and far more contrast than that hides it.
            scale = both[part]
            shift = scale * grain // (scale + grain) * _HIDING * grain // (scale + _HIDING * grain)
            scales[row, 0, part] = scales[row, 0, 2] = sign * scale
            scales[row, 1, part] = scales[row, 1, 2] = sign * shift
            raw[_LOGS + part] = log2(scale) - log2(grain)
            raw[_COLOUR + 1 + part] = own[1 + part] >> FRACTION - 1
        raw[_COLOUR] = (own[0] >> FRACTION) - _MID_LUMA
        raw[_LOGS + 2] = 8 * (count - _MID_COUNT)
        raw[_LOGS + 3] = (log2(own[ROOT]) >> 1) - _MID_LOG_SIZE
        raw[_LOGS + 4] = (log2(step) >> 1) - _MID_LOG_STEP
        raw[_PLACE + _TURNED_PLACES[view, places[row]]] = ONE
        for axis in range(3):
            stride = _TURNED_PLACES[view, 1 << axis] ^ _TURNED_PLACES[view, 0]
            raw[_DECODED + (stride >> 1)] = ONE * (turn ^ PASS_OF[1 << axis] < turn)

        per_luma, per_chroma = (
            (ONE << _SCALE_BITS) // scales[row, 0, 0],
            (ONE << _SCALE_BITS) // scales[row, 0, 1],
        )
        for column in range(_CELL_SIZES):
            factor = per_luma if column < _AROUND + _SPAN else per_chroma
            raw[column] = raw[column] * factor + (1 << _SCALE_BITS - 1) >> _SCALE_BITS
        for column in range(FEATURES):
            result[row, column] = min(max(raw[column], -LIMIT), LIMIT)


@inlined
def _neighbours(
    raw: np.ndarray,
    parents: np.ndarray,
    own: np.ndarray,
    around: np.ndarray,
    present: int,
    view: int,
    per_size: int,
) -> tuple[int, int, int, int]:
    """Note the parents whose bits are in `present`. Returns their count, the sum of their luma's
    differences, and the sums of the sizes of those and of their chroma's."""
    count = contrast = luma = chroma = luma_change = chroma_change = 0
    while present:
        real, present = uint8(trailing_zeros(present)), present & present - 1
        other, column = parents[uint32(around[real])], _TURNED_COLUMNS[view, real]
        y, u, v = other[0] - own[0], other[1] - own[1], other[2] - own[2]
        raw[_AROUND + column], raw[_AROUND + _SPAN + column], raw[_AROUND + 2 * _SPAN + column] = (
            y,
            u,
            v,
        )
        raw[_SIZES + column] = min(other[ROOT] * per_size >> _SIZE_BITS, _LARGEST_SIZE)
        count, contrast, luma, chroma = (
            count + 1,
            contrast + y,
            luma + abs(y),
            chroma + abs(u) + abs(v),
        )
        luma_change, chroma_change = luma_change + other[CHANGE], chroma_change + other[CHANGE + 1]
    raw[_CHANGES], raw[_CHANGES + 1] = own[CHANGE], own[CHANGE + 1]
    raw[_CHANGES + 2], raw[_CHANGES + 3] = 2 * luma_change // count, 2 * chroma_change // count
    return count, contrast, luma, chroma


@inlined
def _window(
    raw: np.ndarray,
    pulls: np.ndarray,
    nodes: np.ndarray,
    own: np.ndarray,
    firsts: np.ndarray,
    held: np.ndarray,
    cells: int,
    view: int,
    turn: int,
    per_size: int,
) -> tuple[int, int]:
    """Note the cells whose bits are in `cells`, and sum how they pull on each child. Returns their
    count, and the sum of the sizes of their luma's differences."""
    for place in range(8):
        pulls[place] = 0
    count = luma = 0
    while cells:
        real, cells = uint8(trailing_zeros(cells)), cells & cells - 1
        holder, cell, pull = _HOLDERS[real], _TURNED_CELLS[view, real], _PULLS[uint8(turn), real]
        node = nodes[uint32(firsts[holder] + _EARLIER[held[holder], _PLACES[real]])]
        difference, place = node[0] - own[0], _NEAREST[cell]
        raw[_WINDOW + cell], count, luma = difference, count + 1, luma + abs(difference)
        raw[_CELL_SIZES + cell] = min(node[ROOT] * per_size >> _SIZE_BITS - 1, _LARGEST_SIZE)
        pulls[place] += pull
        for channel in range(3):
            raw[_PULL + _SPAN * channel + place] += pull * node[channel]
        for part in range(2):
            raw[_CHILD_CHANGES + 2 * place + part] += (
                pull * node[CHANGE + part] >> _CHANGE_PULL_BITS
            )
    return count, luma


@inlined
def _children(
    raw: np.ndarray,
    pulls: np.ndarray,
    nodes: np.ndarray,
    own: np.ndarray,
    first: int,
    mask: int,
    view: int,
    members: np.ndarray,
) -> None:
    """Note the block's own children, and turn their sums of pulls into mean differences."""
    for real in range(8):
        place, exists = _TURNED_PLACES[view, real], int64(mask) >> real & 1
        child = first + _EARLIER[mask, real] * exists
        members[place], node = child if exists else -1, nodes[uint32(child)]
        share = exists * int64(uint32(2 << _SHARE_BITS) // uint32(pulls[place] + _OWN_PULL))
        for channel in range(3):
            at = _PULL + _SPAN * channel + place
            raw[at] = (raw[at] - pulls[place] * node[channel]) * share >> _SHARE_BITS
        for part in range(2):
            raw[_CHROMA + 2 * place + part] = 2 * (node[1 + part] - own[1 + part]) * exists
