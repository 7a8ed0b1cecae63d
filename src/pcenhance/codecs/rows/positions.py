"""Coding the three series of a position together, each in its own column's payload."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from pcenhance.codecs.rows.channel import Channel
from pcenhance.codecs.rows.mixture import REACH
from pcenhance.codecs.rows.neighbours import Search, new_search
from pcenhance.codecs.rows.series import (
    SYMBOLS_A_VALUE,
    Context,
    Method,
    Series,
    code_palette,
    looked_up,
)
from pcenhance.codecs.rows.surveys import SURVEY_NETWORKS, code_survey
from pcenhance.codecs.rows.sweeps import SWEEP_NETWORKS, code_sweep
from pcenhance.codecs.rows.trail import Trail


def code_positions(
    channels: Sequence[Channel], series: Sequence[Series], context: Context
) -> tuple[list[np.ndarray], Search]:
    """The axes in coded order. Each is of measures, or a palette of them."""
    count, layout = context.scene.count, context.scene.layout
    values, source = np.zeros((2, 3, count), np.int64)
    palettes: list[np.ndarray | None] = []
    for axis, (channel, own) in enumerate(zip(channels, series, strict=True)):
        listed = channel.number(own.method == Method.PALETTE, "method for a position", 1)
        palettes.append(code_palette(channel, own, count) if listed else None)
        source[axis] = (own.part(0) if listed else own).values
        values[axis, 0] = channel.signed(source[axis, 0], "first position", REACH)

    search, unit = new_search(count, layout), 1.0 if layout.sweep else 1 / layout.cell
    with ExitStack() as stack:
        room = SYMBOLS_A_VALUE * count
        z, u, v = (stack.enter_context(channel.coder.lend(room)) for channel in channels)
        trail = Trail(
            (z, u, v),
            context.learners(*(SWEEP_NETWORKS if layout.sweep else SURVEY_NETWORKS)),
            source,
            context.present,
            values,
            np.zeros((3, count), np.float32),
            np.zeros((3, 3)),
            (unit, unit * layout.steps[0], unit * layout.steps[1]),
        )
        if layout.sweep:
            code_sweep(trail, search, layout.cell, layout.lift)
        else:
            code_survey(trail, context.scene.pulses, search)
    pairs = zip(palettes, values, strict=True)
    return [own if table is None else looked_up(table, own) for table, own in pairs], search
