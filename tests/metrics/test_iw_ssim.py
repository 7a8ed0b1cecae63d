from dataclasses import replace

import numpy as np
import pytest

from pcenhance.metrics import Reference
from pcenhance.metrics.iw_ssim import iw_ssim


def test_an_empty_background_carries_no_weight():
    rng = np.random.default_rng(0)
    image = rng.uniform(0, 255, (64, 64))
    pair = image, image + rng.normal(0, 40, image.shape)
    small, large = (iw_ssim(*(np.pad(each, edge) for each in pair)) for edge in (160, 320))
    assert small < 0.99
    assert large == pytest.approx(small, abs=1e-6)


def test_a_copy_scores_one_and_a_negative_nothing():
    image = np.random.default_rng(0).uniform(0, 255, (37, 50))
    assert iw_ssim(image, image) == pytest.approx(1)
    assert iw_ssim(image, 255 - image) == 0


def test_it_falls_as_colour_or_geometry_coarsens(cloud):
    reference = Reference(cloud)
    recoloured = [replace(cloud, rgb=cloud.rgb // step * step) for step in (1, 8, 32, 128)]
    moved = [replace(cloud, xyz=cloud.xyz // step * step) for step in (1, 2, 4, 8)]
    for decodes in recoloured, moved:
        scores = [reference.evaluate(each, perceptual=True).iw_ssim for each in decodes]
        assert scores[0] == pytest.approx(1)
        assert (np.diff(scores) < 0).all()
