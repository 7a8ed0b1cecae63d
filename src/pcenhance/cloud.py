"""The point cloud that every part of the package passes around."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class PointCloud:
    """Points in their own frame, units and numeric types, a row each."""

    xyz: np.ndarray
    """(N, 3), integers or floats, all finite."""
    rgb: np.ndarray | None = None
    """(N, 3), in the source's type and range."""
    properties: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Every other per-point value, each (N,)."""
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    """What a file format needs to write the cloud as it was, such as a LAS header."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """What the source held besides points, such as `{"faces": 12}`."""

    def __len__(self) -> int:
        return len(self.xyz)
