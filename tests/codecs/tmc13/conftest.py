import tempfile

import pytest

from pcenhance.codecs.tmc13 import locate
from pcenhance.errors import Tmc13Error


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


@pytest.fixture(autouse=True)
def leaves_no_files(tmp_path, monkeypatch):
    """Every test runs under a temporary folder whose name tmc3 would mangle."""
    folder = tmp_path / "100%d temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.glob("pcenhance-*"))
