"""What users keep whole clouds in today: LAZ, and xz of the binary rows."""

import lzma
from collections.abc import Callable

import numpy as np

from pcenhance import io
from pcenhance.cloud import PointCloud

Packed = tuple[bytes, Callable[[], PointCloud]]
"""The bytes, and what reads them back."""


def laz(cloud: PointCloud) -> Packed:
    """Positions that did not come from LAS may be rounded to its lattice."""
    data = io.to_bytes(cloud, ".laz")
    return data, lambda: io.from_bytes(data, ".laz")


def xz(cloud: PointCloud) -> Packed:
    """As `xz -6`, on the LAS file if it was one, and otherwise on a binary table with no header."""
    if "las.file" in cloud.metadata:
        data = lzma.compress(io.to_bytes(cloud, ".las"))
        return data, lambda: io.from_bytes(lzma.decompress(data), ".las")
    xyz, rgb, properties = cloud.rows()
    columns = [xyz, *([] if rgb is None else [rgb]), *properties.values()]
    table = np.empty(len(xyz), [(f"{n}", c.dtype, c.shape[1:]) for n, c in enumerate(columns)])
    for place, column in enumerate(columns):
        table[f"{place}"] = column
    data, layout = lzma.compress(table.data), table.dtype

    def unpacked() -> PointCloud:
        rows = np.frombuffer(lzma.decompress(data), layout)
        first, *rest = (rows[f"{place}"].copy() for place in range(len(columns)))
        colours = None if rgb is None else rest.pop(0)
        return PointCloud.from_rows(first, colours, dict(zip(properties, rest, strict=True)))

    return data, unpacked
