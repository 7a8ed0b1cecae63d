"""Giving each chunk of a large stream what a preview needs, within a share of its bytes."""

import math
from dataclasses import replace

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.colours import ColourRange
from pcenhance.grid import morton
from pcenhance.grid.merging import merge
from pcenhance.pipeline.decoder.chunks import thinned
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.stream import records
from pcenhance.stream.contents import COLOUR, POSITION, Box, Chunk
from pcenhance.stream.tool import Plan, Tool
from pcenhance.tools.colour import BuiltinColour, Levels
from pcenhance.tools.previews import SKETCH_SHADE, Sketch, TopLevels

_SHARE = 0.0098
_SKETCH_BITS, _SKETCH_COLOUR_BITS = 9, 6  # expected, for each point
_STEPS_APART = 3  # between a sketch's points
_DIVISIONS = (32, 1024)
_BITS_A_COLOUR = 0.5
_QPS = (34, 40, 46, 51)


def with_sketch(chunk: Chunk, cloud: PointCloud, toolkit: Toolkit) -> Chunk:
    """For a chunk of rows, which holds `cloud`."""
    if (box := chunk.extent.box) is None:
        return chunk
    room = _room(chunk)
    count = min(
        8 * room // (_SKETCH_BITS + _SKETCH_COLOUR_BITS * (cloud.rgb is not None)), len(cloud)
    )
    while count:
        tool = _sketch(cloud, box, count, toolkit)
        if (size := tool.costs()[None]) <= room:
            return _with(chunk, tool)
        count = count * room * 24 // (25 * size)
    return chunk


def _sketch(cloud: PointCloud, box: Box, count: int, toolkit: Toolkit) -> Sketch:
    from pcenhance.codecs import rows

    values = thinned(
        {POSITION: cloud.xyz} | ({} if cloud.rgb is None else {COLOUR: cloud.rgb}), count
    )
    extents = np.array(box.high) / 2 - np.array(box.low) / 2
    relative = extents / (extents.max() or 1)
    apart = math.sqrt(max(np.sort(relative)[1], 1 / count) / count)
    divisions = np.rint(_STEPS_APART * relative / apart).clip(*_DIVISIONS).astype(int).tolist()
    with np.errstate(over="ignore"):
        cells = Sketch.lattice(box, divisions).nearest(values[POSITION]).clip(0, divisions)
    order = np.argsort(morton.to_keys(cells), kind="stable")
    fields, levels = list(cells[order].astype(np.int32).T.copy()), None
    if cloud.rgb is not None:
        levels = Levels(ColourRange.of(cloud.rgb))
        shades = (
            levels.range.to_8bit(values[COLOUR][order]).astype(np.int32) + SKETCH_SHADE // 2
        ) // SKETCH_SHADE
        fields += list(shades.astype(np.uint8).T.copy())
    payloads = rows.encode(toolkit.model("rows"), Sketch.columns(bool(levels)), fields)
    return Sketch(count, tuple(divisions), levels, toolkit.identity("rows"), payloads)


def with_top_levels(
    chunk: Chunk, cells: np.ndarray, rgb: np.ndarray | None, toolkit: Toolkit
) -> Chunk:
    """For a tile. `rgb` has a colour for each of its cells."""
    room, height = _room(chunk), 0
    while len(cells) > max(8 * room / _BITS_A_COLOUR, 1):
        cells, rgb, height = *_above(cells, rgb), height + 1
    while True:
        for qp in _QPS:
            colour = None
            if rgb is not None:
                data, _ = toolkit.codec("builtin").encode_colour(cells, rgb, qp)
                colour = BuiltinColour(qp, toolkit.identity("colour"), data)
            tool = TopLevels(height, len(cells), colour)
            if (size := tool.costs()[None]) <= room:
                return _with(chunk, tool)
            if size > 4 * room:
                break
        if len(cells) == 1:
            return chunk
        cells, rgb, height = *_above(cells, rgb), height + 1


def _above(cells: np.ndarray, rgb: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    merged = merge(morton.to_xyz(cells >> 3))
    return merged.voxels, None if rgb is None else merged.mean_colours(rgb)


def _room(chunk: Chunk) -> int:
    return int(_SHARE * len(records.pack_chunk(chunk)))


def _with(chunk: Chunk, tool: Tool) -> Chunk:
    return replace(chunk, plan=Plan((*chunk.plan.tools, tool)))
