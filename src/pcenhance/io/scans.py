"""What E57 and PTX share: several scans in one file, each in its scanner's own frame."""

from collections.abc import Sequence

import numpy as np

from pcenhance.io.columns import Columns, Types, length
from pcenhance.roles import XYZ, normal_names

INDEX = "scan_index"
"""The property that numbers the scans from 0."""
NO_POSE = np.eye(3, 4)
"""A pose is (3, 4): a rotation, then a translation."""


def posed(block: Columns, pose: np.ndarray, empty: np.ndarray) -> Columns:
    """The block in the file's frame. The `empty` rows lose their position."""
    block = dict(block)
    if not np.array_equal(pose, NO_POSE):
        for names, shift in ((XYZ, pose[:, 3]), (normal_names(block) or (), np.zeros(3))):
            old = [block[name].astype(np.float64) for name in names]
            # Not a matrix product, whose rounding depends on the machine.
            for name, row, move in zip(names, pose, shift, strict=False):
                with np.errstate(over="ignore", invalid="ignore"):
                    block[name] = old[0] * row[0] + old[1] * row[1] + old[2] * row[2] + move
    if empty.any():
        block |= {axis: np.where(empty, np.nan, block[axis]) for axis in XYZ}
    return block


def completed(block: Columns, types: Types) -> Columns:
    """With zeros in the columns that only other scans have."""
    return {name: np.zeros(length(block), dtype) for name, dtype in types.items()} | block


def metadata(poses: Sequence[np.ndarray]) -> dict[str, bytes]:
    """The poses, which tell where each scanner stood, as little-endian float64."""
    moved = any(not np.array_equal(pose, NO_POSE) for pose in poses)
    return {"scan.poses": np.array(poses, "<f8").tobytes()} if moved else {}
