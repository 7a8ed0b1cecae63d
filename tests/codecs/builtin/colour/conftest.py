from pathlib import Path

import numpy as np
import pytest

import pcenhance
from pcenhance.grid import morton
from pcenhance.nn.devices import CpuDevice
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.weights import Model


@pytest.fixture(scope="session")
def ops():
    path = Path(pcenhance.__file__).parent / "weights" / "colour.safetensors"
    return ExactOps(Model.load(path), CpuDevice(1))


@pytest.fixture(scope="session")
def ball():
    """A shell of about 29,000 voxels with ramps, edges and grain, made of integers alone."""
    xyz = np.indices((97,) * 3).reshape(3, -1).T
    voxels = morton.voxel_set(xyz[np.abs(((xyz - 48) ** 2).sum(axis=1) - 47**2) < 49])
    x, y, z = morton.to_xyz(voxels).T
    shade = np.abs((3 * x + 2 * y + z) % 120 - 60) + 50 * ((x + 2 * z) // 37 % 2)
    grain = voxels * 2654435761 % 1009 % 5
    rgb = np.stack([shade + y + 20, shade + 60, shade // 2 + z], axis=1) + grain[:, None]
    return voxels, rgb.astype(np.uint8)
