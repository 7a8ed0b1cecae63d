"""Coding bytes, such as the ranks of a column's commonest values, by context mixing.

Each context picks sixteen logits from a hashed table. Their sum gives the probabilities, and each
learns at its own falling rate (AdaGrad). A context is some of the bytes of two words: one of the
column's own past, and one of what else is known of the row.
"""

import math
from typing import NamedTuple

import numpy as np

from pcenhance.codecs.rows.curves import bounded, exp2, inverse_root, within
from pcenhance.codecs.rows.lanes import WIDTH, lane, least, load, most, places, store, where
from pcenhance.codecs.rows.mixture import code_choice, running_total
from pcenhance.codecs.rows.neighbours import NEAR
from pcenhance.codecs.rows.scene import Scene
from pcenhance.jit import inlined, kernel
from pcenhance.nn.entropy import Coder
from pcenhance.nn.layers import aligned
from pcenhance.nn.range_coder import FAILED, has_failed

MOST_SYMBOLS = 15 + 240

_PAST = {
    "last": 0xFF,
    "second": 0xFF << 8,
    "third": 0xFF << 16,
    "event": 0xFF << 24,
    "nearest": 0xFF << 32,
    "near": 0xFFFF << 40,
    "run": 0x0F << 56,
    "due": 0xF0 << 56,
}
_KNOWN = {
    "number": 0x0F,
    "total": 0xF0,
    "flags": 0x07 << 8,
    "pace": 0x38 << 8,
    "rise": 0xFF << 16,
    "height": 0xFF << 24,
    "step": 0xFF << 32,
    "next": 0xFF << 40,
    "parent": 0xFF << 48,
    "changes": 0xFF << 56,
}


def _contexts(*contexts: str) -> np.ndarray:
    masks = [
        [sum(word.get(name, 0) for name in context.split()) for word in (_PAST, _KNOWN)]
        for context in contexts
    ]
    return np.array(masks, np.uint64)


_IN_SEQUENCE = _contexts(
    "number total flags parent",
    "last flags number total parent",
    "last second third flags total parent",
    "last second third nearest near flags",
    "last run due flags",
    "last second next total flags changes",
)
"""With no neighbours, `nearest` and `near` are the three symbols before `third`."""
_IN_SPACE = _contexts(
    "last number total flags pace",
    "nearest near flags",
    "nearest rise flags parent",
    "height nearest number total",
    "last step flags changes",
    "last second third parent pace",
    "last run due event",
    "last nearest height next",
)
_OF_REMAINDERS = _contexts(
    "parent",
    "event",
    "event parent last",
    "last second third parent",
    "last second third nearest near parent",
    "last run due parent",
)
"""Here `event` is the clock's phase."""
_OF_STEPS = _contexts(
    "flags pace changes",
    "event due flags pace",
    "event run due",
    "last second third event",
    "event step flags run",
    "last second third nearest near",
    "event parent pace changes",
)

_PHASE_KEPT = 0.88
_RATE, _TRUST_RATE = 0.35, 0.02
_SURE = 0.999
"""A symbol that was likelier than this teaches nothing, which saves time."""
_MOST_SLOTS = 1 << 13
_MULTIPLIER, _OTHER_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1342543DE82EF95)


class Setting(NamedTuple):
    size: int
    """Symbols are below this. The last stands for any value that the table lacks."""
    contexts: np.ndarray  # (contexts, 2) uint64 masks
    steps: bool
    present: np.ndarray
    known: np.ndarray  # (rows,) uint64
    counted: np.ndarray
    near: np.ndarray
    """With no rows if the symbols before are to be used."""
    drifts: np.ndarray
    """With no rows unless the symbols are a clock's remainders."""
    remainders: np.ndarray
    """(size,) float64: what each symbol adds to the clock's phase."""
    per_unit: float
    """Of the phase, to make a context of it."""


def setting_of(
    scene: Scene,
    present: np.ndarray,
    known: np.ndarray,
    table: np.ndarray,
    drifts: np.ndarray | None,
    *,
    steps: bool,
) -> Setting:
    spatial = scene.spatial and not steps
    contexts = _OF_STEPS if steps else _IN_SPACE if spatial else _IN_SEQUENCE
    remainders = np.append(table, 0).astype(np.float64)
    return Setting(
        len(table) + 1,
        contexts if drifts is None else _OF_REMAINDERS,
        steps,
        present,
        known.view("<u8").ravel().astype(np.uint64, copy=False),
        scene.pulses.counted,
        scene.around.near if spatial else np.zeros((0, NEAR), np.int32),
        np.zeros(0, np.float32) if drifts is None else drifts,
        remainders,
        12 / max(abs(remainders[0] - remainders[1]), 1),
    )


def code_symbols(coder: Coder, source: np.ndarray | None, setting: Setting) -> np.ndarray:
    """uint8 symbols, one for each row."""
    symbols = np.zeros(len(setting.present), np.uint8)
    slots = min(8 << len(symbols).bit_length(), _MOST_SLOTS)
    table = aligned(slots * 2 * WIDTH, np.int32).view(np.float32)
    table[:] = 0
    chosen = np.zeros(len(setting.contexts), np.int64)
    trusts = np.ones((len(chosen), WIDTH), np.float32)
    with coder.lend(3 * len(symbols)) as state:
        _code(state, symbols if source is None else source, symbols, setting, table, trusts, chosen)
    return symbols


@inlined
def _nibble(
    coder: np.ndarray,
    table: np.ndarray,
    trusts: np.ndarray,
    chosen: np.ndarray,
    node: int,
    size: int,
    value: int,
) -> int:
    wrap, logits = len(table) - 1, places() * 0
    for at in range(len(chosen)):
        logits += load(table, chosen[at] + node * 2 * WIDTH & wrap) * load(trusts, at * WIDTH)
    odds = where(places() < size, exp2(within(logits, 30.0)), 0)
    ends = running_total(odds)
    unit = np.float32(1) / lane(ends, 15)
    value = code_choice(coder, ends * unit, value)
    if lane(odds, value) * unit < _SURE:
        wanted = where(places() == value, 1, 0) - most(odds * unit, 1e-9)
        for context in range(len(chosen)):
            at, own = chosen[context] + node * 2 * WIDTH & wrap, context * WIDTH
            trust = load(trusts, own) + wanted * load(table, at) * _TRUST_RATE
            store(trusts, own, least(most(trust, 0.02), 2))
            squares = load(table, at + WIDTH) * 0.9995 + wanted * wanted
            store(table, at + WIDTH, squares)
            store(table, at, load(table, at) + wanted * inverse_root(squares + 0.1) * _RATE)
    return value


@kernel
def _code(
    coder: np.ndarray,
    source: np.ndarray,
    symbols: np.ndarray,
    setting: Setting,
    table: np.ndarray,
    trusts: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """An event is a change of symbol, or among steps any but the commonest. Runs lie between."""
    size, contexts, steps, present, known, counted, near, drifts, remainders, per_unit = setting
    history = event = 0
    run, last_run, phase = 0.0, 1.0, 0.0
    for row in range(len(symbols)):
        if not present[row]:
            symbols[row] = history & 0xFF
            continue
        if len(drifts):
            phase += drifts[row]
            event = math.floor(bounded(phase * per_unit, 31.0)) + 32
        past = history & 0xFFFFFF | event << 24
        if len(near):
            for rank in range(3):
                past |= (symbols[near[row, rank]] & 0xFF) << 32 + 8 * rank
        else:
            past |= history >> 24 << 32
        run += min(abs(counted[row]), 64.0) if steps else 1.0
        length = run if run < 8 else min(7 + np.sqrt(run * 0.125), 15.0)
        past |= int(length) << 56 | int(min(10 * run / last_run, 15.0)) << 60
        for at in range(len(contexts)):
            mixed = ((np.uint64(past) & contexts[at, 0]) + np.uint64(at + 1)) * _MULTIPLIER
            mixed = (mixed ^ mixed >> np.uint64(29)) + (known[row] & contexts[at, 1]) * _MULTIPLIER
            mixed = (mixed ^ mixed >> np.uint64(32)) * _OTHER_MULTIPLIER
            chosen[at] = np.int64(mixed >> np.uint64(44)) * 2 * WIDTH

        # A choice of 15 leads on to a group of sixteen, and then to one of that group.
        wanted, symbol, node, choices = source[row] & 0xFF, 0, 0, size
        while True:
            part = (
                min(wanted, 15) if node == 0 else wanted - 15 >> 4 if node == 1 else wanted - symbol
            )
            choice = _nibble(coder, table, trusts, chosen, node, choices, part)
            if node == 1:
                symbol, node = symbol + 16 * choice, 2 + choice
                choices = max(size - symbol, 1)
            elif node == 0 and choice == 15:
                symbol, node, choices = 15, 1, max(size >> 4, 1)
            else:
                symbol += choice
                break
        if symbol >= size:
            coder[FAILED] = 1
        if has_failed(coder):
            return
        if symbol != (0 if steps else history & 0xFF):
            event = symbol if steps else history & 0xFF
            run, last_run = 0.0, max(run, 1.0)
        if len(drifts):
            phase = bounded(phase + remainders[symbol], 16 / per_unit) * _PHASE_KEPT + 1e-9
        symbols[row], history = symbol, (history << 8 | symbol) & (1 << 48) - 1
