import numpy as np
import pytest

from pcenhance import PointCloud
from pcenhance.cloud import Lattice


@pytest.fixture(scope="session")
def survey():
    """Scan lines over hills, in centimetres, as a LAS reader would give them."""
    rng, (line, along) = np.random.default_rng(0), np.divmod(np.arange(12_000), 120)
    x, y = np.where(line % 2, along, 119 - along) * 83 + rng.normal(0, 4, 12_000), line * 97.0
    z = 500 * np.sin(x / 1500) * np.cos(y / 2000) + rng.normal(0, 5, 12_000)
    lattice = Lattice((0.01, 0.01, 0.01), (636_000, 849_000, 100))
    properties = {
        "intensity": rng.integers(900, size=12_000, dtype="u2"),
        "classification": rng.integers(1, 7, size=12_000, dtype="u1"),
        "gps_time": 3e8 + np.arange(12_000) / 1e4,
    }
    rgb = (np.stack([x, y, z + 600], axis=1) / 45).clip(0, 255).astype("u2") * 256
    xyz = lattice.positions(np.rint(np.stack([x, y, z], axis=1)))
    return PointCloud(xyz, rgb, properties, lattice=lattice, measured=True, metres=(1, 1, 1))


@pytest.fixture(scope="session")
def same():
    """Whether two clouds have the same rows, bit for bit and in order."""

    def bits(cloud):
        xyz, rgb, properties = cloud.rows()
        named = {"xyz": xyz, "rgb": rgb, **properties}
        return {k: (v.dtype, v.tobytes()) for k, v in named.items() if v is not None}

    return lambda first, second: bits(first) == bits(second)
