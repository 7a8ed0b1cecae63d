"""What the encoder found of how a chunk's rows lie. The first coded column's fields hold it."""

from dataclasses import dataclass

from pcenhance.codecs.rows.channel import Channel
from pcenhance.stream.fields import damaged

MOST_LENGTH = 1e18


@dataclass(frozen=True)
class Layout:
    cell: float = 1.0
    """Of the search's raster: a length in steps of z, or for a sweep an angle."""
    slabs: bool = False
    """Whether the raster tells heights apart."""
    stride: int = 0
    """If not zero, the rows from one scan line or firing to the next."""
    image: bool = False
    """Whether the stride is an image's width."""
    swapped: bool = False
    """Whether y is coded before x."""
    sweep: bool = False
    """Whether a scanner at the origin made the rows."""
    lift: float = 1.0
    """How much more a sweep's search makes of elevation than of azimuth."""
    steps: tuple[float, float] = (1.0, 1.0)
    """The length of a step of each horizontal axis, in coded order, over that of z."""
    sorted_by: int | None = None
    """If the rows are coded in another order, the column whose payload ends with their places."""


def code_layout(channel: Channel, layout: Layout, rows: int, columns: int) -> Layout:
    """Each field that has its default takes only a bit."""
    lengths = layout.cell, layout.lift, *layout.steps
    flags = [layout.slabs, layout.image, layout.swapped, layout.sweep, layout.stride > 0]
    flags += [layout.sorted_by is not None, *(length != 1 for length in lengths)]
    word = channel.number(sum(flag << at for at, flag in enumerate(flags)), "layout", 1023)
    slabs, image, swapped, sweep, strided, is_sorted, *stated = (
        word >> at & 1 > 0 for at in range(10)
    )
    stride = channel.number(layout.stride, "stride", rows, 2) if strided or image else 0
    sorted_by = channel.number(layout.sorted_by or 0, "order", columns - 1) if is_sorted else None
    pairs = zip(lengths, stated, strict=True)
    cell, lift, first, second = (
        channel.real(one, "layout") if flag else 1.0 for one, flag in pairs
    )
    if not all(1 / MOST_LENGTH <= length <= MOST_LENGTH for length in (cell, lift, first, second)):
        raise damaged("its layout is impossible")
    return Layout(cell, slabs, stride, image, swapped, sweep, lift, (first, second), sorted_by)
