import numpy as np
import pytest


@pytest.fixture
def sphere():
    """Evenly spread points on the unit sphere."""

    def make(count):
        z = 1 - (2 * np.arange(count) + 1) / count
        angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
        ring = np.sqrt(1 - z * z)
        return np.stack([ring * np.cos(angle), ring * np.sin(angle), z], axis=1)

    return make


@pytest.fixture
def sheet():
    """A jittered square grid of unit spacing in the plane z = 0."""

    def make(side, seed=0):
        xyz = np.indices((side, side, 1), float).reshape(3, -1).T
        return xyz + np.random.default_rng(seed).uniform(-0.15, 0.15, xyz.shape) * [1, 1, 0]

    return make
