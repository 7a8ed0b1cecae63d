"""The project's own approximation of IW-SSIMp (Liu et al., 2022): IW-SSIM over six projections."""

import numpy as np

from pcenhance.grid.projection import COVER, Camera, box, bulk, project, sample, spacing
from pcenhance.metrics.iw_ssim import iw_ssim

_SIDES = 16, 1024  # the bounds on the cloud's longest side, in pixels
_MARGIN = 8  # pixels
_BACKGROUND = 127.0
_LARGEST_DISC = 32  # pixels


class Views:
    """An original's luma, 0..255, as seen from each side of its box."""

    def __init__(self, xyz: np.ndarray, luma: np.ndarray, *, is_voxels: bool) -> None:
        centre, sides = box(bulk(sample(xyz)))
        longest = sides.max() or 1.0
        pixel = float(np.clip(spacing(xyz), longest / _SIDES[1], longest / _SIDES[0]))
        if is_voxels:
            # Whole voxels to a pixel, and none on an edge, where rounding would choose its side.
            pixel, centre = max(round(pixel), 1), np.floor(centre) + 0.5
        self._cameras = []
        for turn, sign in np.ndindex(3, 2):
            axes = np.roll(np.eye(3), turn, axis=1)
            axes[1:] *= (-1) ** sign
            halves = np.ceil(abs(axes[:2]) @ sides / pixel / 2).astype(int) + _MARGIN
            width, height = (2 * halves).tolist()
            self._cameras.append(Camera(centre, axes, pixel, width, height))
        self._images = self._render(xyz, luma)

    def score(self, xyz: np.ndarray, luma: np.ndarray) -> float:
        return float(np.mean(list(map(iw_ssim, self._images, self._render(xyz, luma)))))

    def _render(self, xyz: np.ndarray, luma: np.ndarray) -> list[np.ndarray]:
        radius = min(COVER * spacing(xyz), _LARGEST_DISC * self._cameras[0].pixel)
        projections = (project(xyz, camera, radius) for camera in self._cameras)
        return [np.where(each.covered, luma[each.rows], _BACKGROUND) for each in projections]
