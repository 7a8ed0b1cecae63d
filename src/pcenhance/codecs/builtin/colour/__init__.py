"""The built-in codec's colour: RAHT with a learned predictor, or lossless prediction.

`docs/format/colour.md` gives the method and the bit layout.
"""

import numpy as np

from pcenhance.codecs.builtin.colour import lossless, lossy
from pcenhance.nn.entropy import Coder, Decoder, Encoder
from pcenhance.nn.exact import ExactOps

__all__ = ["decode", "encode"]


def encode(
    ops: ExactOps, voxels: np.ndarray, rgb: np.ndarray, qp: float | None
) -> tuple[bytes, np.ndarray]:
    """The bytes, and the colours that `decode` makes of them. See `codecs.base.Codec`."""
    encoder = Encoder()
    decoded = _code(ops, encoder, voxels, rgb, qp)
    return encoder.finish(), decoded


def decode(ops: ExactOps, data: bytes, voxels: np.ndarray, qp: float | None) -> np.ndarray:
    """The (N, 3) uint8 colours of `voxels`."""
    return _code(ops, Decoder(data), voxels, None, qp)


def _code(
    ops: ExactOps, coder: Coder, voxels: np.ndarray, rgb: np.ndarray | None, qp: float | None
) -> np.ndarray:
    if qp is None:
        return lossless.code(ops.model.tables["sigmoid"], coder, voxels, rgb)
    return lossy.code(ops, coder, voxels, rgb, qp)
