import os
import signal

import numpy as np
import pytest

from pcenhance.codecs.tmc13 import process
from pcenhance.codecs.tmc13.exchange import Points
from pcenhance.errors import Tmc13Error


def encode(program):
    with process.encode(program, Points(np.zeros((1, 3))), ()) as run:
        return run.stream()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("kill -KILL $$", "ended by signal 9"),
        ("echo banner; echo 'Error: bad' >&2; echo more; exit 3", "status 3: Error: bad$"),
        ("echo 'Error: no file'", "wrote no output: Error: no file$"),
        (
            "echo 'tmc3: /src/tmc3/encoder.cpp:1557: pcc::Set pcc::f(const pcc::Set&): "
            "Assertion `size != 0'\\'' failed.' >&2; kill -ABRT $$",
            r"signal 6 \(Abort.*\): Assertion `size != 0' failed \(encoder.cpp:1557\)$",
        ),
    ],
)
def test_failures_are_one_line(fake, script, message):
    with pytest.raises(Tmc13Error, match=message) as caught:
        encode(fake(script))
    assert "\n" not in str(caught.value)


def test_a_missing_program(tmp_path):
    with pytest.raises(Tmc13Error, match="cannot run"):
        encode(tmp_path / "absent")


def test_a_hung_program_is_stopped(fake, monkeypatch):
    monkeypatch.setattr(process, "BASE_SECONDS", 0.1)
    with pytest.raises(Tmc13Error, match="did not finish"):
        encode(fake("exec sleep 600"))


def test_an_interrupt_kills_the_child(fake, tmp_path):
    program = fake(f"echo $$ > '{tmp_path}/pid'; sleep 0.2; kill -USR1 $PPID; exec sleep 600")
    # Not SIGINT itself, which a test run in the background ignores.
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            encode(program)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_the_folder_is_private(fake):
    assert encode(fake("ls -ld . > stream.bin")).startswith(b"drwx------")
