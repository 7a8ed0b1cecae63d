import numpy as np
import pytest

import pcenhance
from pcenhance.codecs.tmc13 import locate
from pcenhance.errors import Tmc13Error
from pcenhance.sample import sample_cloud


@pytest.fixture(scope="session")
def tmc3():
    try:
        return locate.find(None)
    except Tmc13Error as error:
        pytest.skip(str(error))


@pytest.fixture
def fake(tmp_path):
    """Makes a stand-in for tmc3 from a line of shell."""

    def make(script):
        path = tmp_path / "tmc3"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return make


@pytest.fixture(params=["builtin", "tmc13"])
def codec(request):
    """Each codec's name; TMC13's tests skip where it is absent."""
    if request.param == "tmc13":
        request.getfixturevalue("tmc3")
    return request.param


@pytest.fixture(scope="session")
def toolkit():
    return pcenhance.Toolkit(device="cpu", threads=1)


@pytest.fixture(scope="session")
def cloud():
    """A coloured surface of about 7,000 voxels."""
    return sample_cloud(96)


@pytest.fixture(scope="session")
def rows_of():
    """A cloud's types and whole rows, bit for bit, in an order that ignores its own."""

    def rows(cloud):
        colours = [] if cloud.rgb is None else cloud.rgb.T
        columns = [*cloud.xyz.T, *colours, *cloud.properties.values()]
        bits = np.stack([c.view(f"u{c.itemsize}").astype(np.uint64) for c in columns])
        types = [c.dtype for c in columns]
        return types, list(cloud.properties), bits[:, np.lexsort(bits)].tobytes()

    return rows


@pytest.fixture
def cut_into(monkeypatch):
    """Makes clouds of over so many points large ones, with chunks of about that size."""

    def cut(points):
        monkeypatch.setattr("pcenhance.grid.tiles.TILE_POINTS", points * 3 // 2)
        monkeypatch.setattr("pcenhance.pipeline.encoder.exact.RUN_ROWS", points)
        for name in ("REGION_POINTS", "_LARGEST_REGION"):
            monkeypatch.setattr(f"pcenhance.pipeline.encoder.task.{name}", points)

    return cut


@pytest.fixture(autouse=True)
def _compiling_unannounced(monkeypatch):
    """Which test is the first to need a loop must not change what its commands print."""
    monkeypatch.setattr("pcenhance.cli.common.when_compiling", lambda listener: None)
