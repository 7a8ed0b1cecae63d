import tempfile

import pytest


@pytest.fixture(autouse=True)
def leaves_no_files(tmp_path, monkeypatch):
    """Every test runs under a temporary folder whose name tmc3 would mangle."""
    folder = tmp_path / "100%d temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.glob("pcenhance-*"))
