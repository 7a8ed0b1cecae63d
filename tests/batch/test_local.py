import os
import signal
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest

from pcenhance import compiling
from pcenhance.batch import local


def test_a_worker_is_reused_and_its_death_touches_no_other():
    with local.processes(2, threads=3) as workers:
        submit = workers.executor.submit
        first = submit(os.getpid).result()
        assert submit(os.getpid).result() == first != os.getpid()
        assert submit(os.getenv, "OMP_NUM_THREADS").result() == "3"
        busy = submit(signal.pause)
        with pytest.raises(BrokenExecutor):
            submit(os._exit, 9).result()
        assert submit(os.getpid).result() != first
        assert not busy.done()
    assert not psutil.pid_exists(first)


def _alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("send", "stop", "status"),
    [
        (os.killpg, signal.SIGINT, 130),  # as a terminal does
        (os.kill, signal.SIGTERM, 143),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_being_stopped_leaves_nothing(streams, start, until, fake, tmp_path, send, stop, status):
    program, scratch = fake(f"touch {tmp_path}/started$$; exec sleep 600"), tmp_path / "scratch"
    scratch.mkdir()
    line = f"pcenhance encode frames --out-dir out --jobs 2 --tmc3 {program}"
    batch = start(line, TMPDIR=str(scratch))
    until(lambda: len(list(tmp_path.glob("started*"))) == 2)
    family = batch.children(recursive=True)
    assert len(family) >= 4
    send(batch.pid, stop)
    errors = batch.communicate()[1]
    assert batch.returncode == status and "Traceback" not in errors
    assert stop == signal.SIGKILL or len(errors.strip().splitlines()) == 1
    until(lambda: not any(map(_alive, family)))
    assert not list(scratch.iterdir()) and not list(Path("out").glob("*"))


def test_a_hangup_makes_a_worker_clean_up(tmp_path, until):
    work = f"import tempfile, time\nwith tempfile.TemporaryDirectory(dir={str(tmp_path)!r}): "
    work += "time.sleep(600)"
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        pytest.skip("hangups are ignored here")
    with local.processes(1, threads=1) as workers:
        worker = workers.executor.submit(os.getpid).result()
        busy = workers.executor.submit(exec, work)
        until(lambda: list(tmp_path.iterdir()) and psutil.Process(worker).status() == "sleeping")
        os.kill(worker, signal.SIGHUP)
        with pytest.raises(BrokenExecutor):
            busy.result()
    assert not list(tmp_path.iterdir())


def test_one_worker_says_that_the_batch_is_compiling(monkeypatch, capfd):
    monkeypatch.setattr(compiling, "_listeners", [partial(os.write, 1, b"compiling")])
    with local.processes(2, threads=1) as workers:
        work = "from pcenhance import compiling; compiling.announce()"
        for future in [workers.executor.submit(exec, work) for _ in range(2)]:
            future.result()
    assert capfd.readouterr().out == "compiling"
