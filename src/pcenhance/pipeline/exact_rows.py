"""Keeping values exactly, as columns of differences from what the codec decodes."""

from collections.abc import Mapping

import numpy as np

from pcenhance.cloud import PointCloud, from_8bit
from pcenhance.stream import columns
from pcenhance.stream.contents import Header


def columns_of(cloud: PointCloud) -> list[np.ndarray]:
    """In the order of `Header.column_names`."""
    return [*cloud.xyz.T, *([] if cloud.rgb is None else cloud.rgb.T), *cloud.properties.values()]


def prediction(
    header: Header, count: int, xyz: np.ndarray | None = None, rgb8: np.ndarray | None = None
) -> PointCloud:
    """`count` points in the stream's types, with zeros for whatever is not given."""
    rgb = None
    if header.colour_type is not None:
        rgb8 = np.zeros((count, 3), np.uint8) if rgb8 is None else rgb8
        rgb = from_8bit(rgb8, header.colour_type, header.colour_peak)
    properties = {name: np.zeros(count, dtype) for name, dtype in header.properties.items()}
    xyz = np.zeros((count, 3), header.position_type) if xyz is None else xyz
    return PointCloud(xyz, rgb, properties)


def differences(cloud: PointCloud, predicted: PointCloud) -> dict[int, bytes]:
    packed = map(columns.pack, columns_of(cloud), columns_of(predicted))
    return {place: data for place, data in enumerate(packed) if data}


def restore(predicted: PointCloud, stored: Mapping[int, bytes]) -> None:
    """Undo `differences`, in place."""
    targets = columns_of(predicted)
    for place, data in stored.items():
        targets[place][:] = columns.unpack(data, targets[place])
