from io import BytesIO

import numpy as np
import pytest

from pcenhance import io
from pcenhance.cloud import PointCloud


@pytest.fixture
def cloud():
    rng = np.random.default_rng(0)
    return PointCloud(
        (rng.uniform(0, 50, (200, 3)) + np.array([665000, 5648000, 200])).round(3),
        rng.integers(0, 256, (200, 3), dtype=np.uint8),
        {
            "intensity": rng.integers(0, 65536, 200, dtype=np.uint16),
            "curvature": rng.normal(size=200).astype(np.float32),
        },
    )


@pytest.fixture
def read(tmp_path):
    """Read bytes or text as a file with the given extension."""

    def read(suffix, content):
        path = tmp_path / f"in{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return io.read(path)

    return read


@pytest.fixture
def written(tmp_path):
    """Write a cloud and return its path."""

    def written(suffix, cloud, **options):
        io.write(tmp_path / f"out{suffix}", cloud, force=True, **options)
        return tmp_path / f"out{suffix}"

    return written


@pytest.fixture
def streamed():
    """The bytes and notes that parts give when they come one by one."""

    def streamed(parts, suffix, **options):
        file = BytesIO()
        notes = io.write_parts(file, iter(parts), suffix, **options)
        return file.getvalue(), notes

    return streamed
