"""What the pipeline asks of a base codec.

`voxels` is a non-empty ascending array of distinct Morton keys (see `grid.morton`), and `rgb` is
(N, 3) uint8 in the same order. A `qp` runs from 4 to 51 in eighths, and `None` means lossless.
The bytes that a codec returns hold nothing that the pipeline stores itself: their length, the QP,
the voxel count.
"""

from typing import Protocol

import numpy as np


class Codec(Protocol):
    name: str

    @property
    def identity(self) -> bytes:
        """Two bytes, the same for any two instances that can decode each other's data."""

    def encode_geometry(self, voxels: np.ndarray) -> bytes:
        """Code a set of voxels losslessly."""

    def decode_geometry(self, data: bytes, count: int, coarser: int = 0) -> np.ndarray:
        """The set of exactly `count` voxels that `data` holds, or the set of their ancestors
        `coarser` octree levels up, which may be much quicker."""

    def encode_colour(
        self, voxels: np.ndarray, rgb: np.ndarray, qp: float | None
    ) -> tuple[bytes, np.ndarray]:
        """Code colours on voxels that the decoder knows; also return what it will decode."""

    def decode_colour(self, data: bytes, voxels: np.ndarray, qp: float | None) -> np.ndarray:
        """The colours of `voxels`."""
