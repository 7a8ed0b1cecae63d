import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

import pcenhance
from pcenhance.sample import sample_cloud


@pytest.fixture(scope="session")
def sequence(toolkit):
    """Six different frames by name, each with the stream that a single call makes of it."""
    whole = sample_cloud(48)
    frames = {f"f{index}": whole.take(np.arange(len(whole) - 50 * index)) for index in range(6)}
    return {
        name: (frame, pcenhance.encode(frame, codec="builtin", toolkit=toolkit))
        for name, frame in frames.items()
    }


@pytest.fixture
def streams(sequence, tmp_path, monkeypatch):
    """Writes frames/ in the working folder, and gives the files that encoding it should make."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frames").mkdir()
    for name, (frame, _) in sequence.items():
        pcenhance.write(f"frames/{name}.ply", frame)
    return {f"{name}.bin": stream for name, (_, stream) in sequence.items()}


@pytest.fixture(scope="session")
def contents():
    return lambda folder: {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="session")
def until():
    def until(condition):
        deadline = time.monotonic() + 300  # only so that a failure ends
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return until


@pytest.fixture
def start():
    """Starts `python -m ...` in its own process group, which is killed after the test."""
    children = []

    def start(line, *, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=None, **variables):
        child = psutil.Popen(
            [sys.executable, "-m", *line.split()],
            cwd=cwd,
            env=os.environ | variables,
            stdout=stdout,
            stderr=stderr,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        children.append(child)
        return child

    yield start
    for child in children:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.communicate()
