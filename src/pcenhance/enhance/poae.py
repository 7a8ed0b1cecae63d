"""PoAE: enhancing decoded colours. The encoder, which has the true ones, says how strongly."""

from typing import Final

import numpy as np

from pcenhance.enhance import poae_network as network
from pcenhance.enhance.sampling import sample_rows
from pcenhance.grid.levels import Level
from pcenhance.jit import kernel
from pcenhance.nn.exact import ExactOps

Strengths = tuple[int, int]
"""For luma and chroma, in eighths of the network's residual, up to MAX_STRENGTH."""
OFF: Strengths = (0, 0)
MAX_STRENGTH: Final = 15
_TO_RGB: Final = np.array([[1024, 0, 1613], [1024, -192, -479], [1024, 1900, 0]])  # BT.709 × 1024
_SAMPLE_VOXELS = 80_000
_SAMPLE_BLOCK_BITS = 7
_WORTHWHILE = 0.985  # of the error without PoAE; a smaller gain does not repay the time to decode


def enhance(
    ops: ExactOps, voxels: np.ndarray, rgb: np.ndarray, qp: float, codec: str, strengths: Strengths
) -> np.ndarray:
    return _corrected(rgb, _residuals(ops, voxels, rgb, qp, codec), strengths)


def choose_strengths(
    ops: ExactOps, voxels: np.ndarray, rgb: np.ndarray, qp: float, codec: str, truth: np.ndarray
) -> Strengths:
    """The strengths that bring a sample of `rgb` nearest to `truth`; 0 where none helps."""
    rows = sample_rows(voxels, _SAMPLE_VOXELS, _SAMPLE_BLOCK_BITS)
    rgb, target = rgb[rows], network.to_yuv(truth[rows]).astype(np.int64)
    residuals = _residuals(ops, voxels[rows], rgb, qp, codec).astype(np.int64)
    before = target - network.to_yuv(rgb)

    def by_plane(products: np.ndarray) -> np.ndarray:
        return np.array([products[:, 0].sum(), products[:, 1:].sum()])

    agreement, energy = by_plane(residuals * before), by_plane(residuals * residuals) + 1
    best = np.clip((16 * agreement + energy) // (2 * energy), 0, MAX_STRENGTH)
    # Rounding to 8 bits can undo a small gain.
    after = target - network.to_yuv(_corrected(rgb, residuals, (best[0], best[1])))
    errors, plain = by_plane(after * after), by_plane(before * before)
    if np.minimum(errors, plain) @ (6, 1) >= _WORTHWHILE * (plain @ (6, 1)):
        return OFF
    luma, chroma = np.where(errors < plain, best, 0)
    return int(luma), int(chroma)


def _residuals(
    ops: ExactOps, voxels: np.ndarray, rgb: np.ndarray, qp: float, codec: str
) -> np.ndarray:
    shape = network.Shape.parse(ops.model.shape)
    hints = np.broadcast_to(network.coding_hint(qp, codec), (len(voxels), 2))
    level = Level(voxels, depth=len(shape.stages) + 1)
    return ops.output(network.residuals(ops, shape, level, network.to_yuv(rgb), hints))


def _corrected(rgb: np.ndarray, residuals: np.ndarray, strengths: Strengths) -> np.ndarray:
    matrix = _TO_RGB * (strengths[0], strengths[1], strengths[1])
    result = np.empty(rgb.shape, np.uint8)
    _add(np.ascontiguousarray(rgb), residuals.astype(np.int16, copy=False), matrix, result)
    return result


@kernel
def _add(rgb: np.ndarray, residuals: np.ndarray, matrix: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(rgb)):
        for primary in range(3):
            total = 1 << 16  # a level is 1024 × 8 × UNITS = 2^17
            for channel in range(3):
                total += matrix[primary, channel] * residuals[row, channel]
            result[row, primary] = min(max(rgb[row, primary] + (total >> 17), 0), 255)
