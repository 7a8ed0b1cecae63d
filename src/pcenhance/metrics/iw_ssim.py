"""Information-weighted SSIM of two images, after Wang and Li (IEEE TIP, 2011).

It is simpler than theirs: the pyramid's levels are 2×2 means, and a window's information comes
from its variances alone, with no model of its neighbours or of its parent band.
"""

import numpy as np

from pcenhance.jit import kernel

_EXPONENTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])  # multi-scale SSIM's, finest first
_WINDOW = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
_WINDOW /= _WINDOW.sum()
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_EYE_NOISE = 0.4  # a variance, in levels squared


def iw_ssim(reference: np.ndarray, distorted: np.ndarray) -> float:
    """0 to 1, for grey images on 0..255. Where both are flat there is no information to weigh."""
    a, b = reference.astype(np.float64), distorted.astype(np.float64)
    scores = []
    for level in range(len(_EXPONENTS)):
        mean_a, mean_b = _blur(a), _blur(b)
        variance_a = np.maximum(_blur(a * a) - mean_a**2, 0)
        variance_b = np.maximum(_blur(b * b) - mean_b**2, 0)
        covariance = _blur(a * b) - mean_a * mean_b
        similarity = (2 * covariance + _C2) / (variance_a + variance_b + _C2)
        if level == len(_EXPONENTS) - 1:
            similarity *= (2 * mean_a * mean_b + _C1) / (mean_a**2 + mean_b**2 + _C1)
        # What an eye learns from the two windows together, if both are Gaussian.
        joint = (variance_a + _EYE_NOISE) * (variance_b + _EYE_NOISE) - covariance**2
        information = np.log(np.maximum(joint / _EYE_NOISE**2, 1)) + 1e-9
        scores.append(np.average(similarity, weights=information))
        a, b = _halved(a), _halved(b)
    return float(np.prod(np.clip(scores, 0, 1) ** (_EXPONENTS / _EXPONENTS.sum())))


def _halved(image: np.ndarray) -> np.ndarray:
    even = np.pad(image, [(0, side % 2) for side in image.shape], "edge")
    return (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2]) / 4


def _blur(image: np.ndarray) -> np.ndarray:
    return _filter(np.pad(image, len(_WINDOW) // 2, "edge"), _WINDOW)


@kernel
def _filter(padded: np.ndarray, window: np.ndarray) -> np.ndarray:
    result = np.zeros((padded.shape[0] - len(window) + 1, padded.shape[1] - len(window) + 1))
    line = np.empty(padded.shape[1])
    for row in range(len(result)):
        line[:] = 0
        for tap in range(len(window)):
            source, weight = padded[row + tap], window[tap]
            for column in range(len(line)):
                line[column] += weight * source[column]
        for tap in range(len(window)):
            source, weight, target = line[tap:], window[tap], result[row]
            for column in range(len(target)):
                target[column] += weight * source[column]
    return result
