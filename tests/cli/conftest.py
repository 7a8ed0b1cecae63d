import signal
import sys

import pytest

import pcenhance
from pcenhance.cli.main import main


@pytest.fixture
def run(cloud, tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds in.ply; gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    pcenhance.write("in.ply", cloud)
    handler = signal.getsignal(signal.SIGTERM)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pcenhance", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    yield run
    signal.signal(signal.SIGTERM, handler)
