"""The built-in codec, as a `codecs.base.Codec`."""

import numpy as np

from pcenhance.codecs.builtin import colour, octree
from pcenhance.nn.exact import ExactOps


class BuiltinCodec:
    name = "builtin"

    def __init__(self, octree_ops: ExactOps, colour_ops: ExactOps) -> None:
        self._octree, self._colour = octree_ops, colour_ops

    @property
    def identity(self) -> bytes:
        pairs = zip(self._octree.model.identity, self._colour.model.identity, strict=True)
        return bytes(first ^ second for first, second in pairs)

    def encode_geometry(self, voxels: np.ndarray) -> bytes:
        return octree.encode(self._octree, voxels)

    def decode_geometry(self, data: bytes, count: int, coarser: int = 0) -> np.ndarray:
        return octree.decode(self._octree, data, count, coarser)

    def encode_colour(
        self, voxels: np.ndarray, rgb: np.ndarray, qp: float | None
    ) -> tuple[bytes, np.ndarray]:
        return colour.encode(self._colour, voxels, rgb, qp)

    def decode_colour(self, data: bytes, voxels: np.ndarray, qp: float | None) -> np.ndarray:
        return colour.decode(self._colour, data, voxels, qp)
