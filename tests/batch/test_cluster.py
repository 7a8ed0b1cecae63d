"""On a real scheduler and real workers, which listen on this machine only."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import pcenhance
from pcenhance.batch import cluster
from pcenhance.batch.jobs import Decode, Encode
from pcenhance.batch.plan import plan
from pcenhance.batch.run import run
from pcenhance.batch.workers import WorkerError

distributed = pytest.importorskip("distributed")
PRIVATE = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"


@pytest.fixture
def dask(start, tmp_path):
    """Starts a Dask program in a folder of its own, where no relative path of ours leads."""
    (tmp_path / "elsewhere").mkdir()
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return lambda line: start(f"dask {line} {PRIVATE}", cwd=tmp_path / "elsewhere", **silent)


@pytest.fixture
def scheduler(dask, until, tmp_path):
    note = tmp_path / "scheduler.json"
    process = dask(f"scheduler --port 0 --scheduler-file {note}")
    until(lambda: note.exists() and note.read_text().rstrip().endswith("}"))
    return process, json.loads(note.read_text())["address"]


def test_a_batch_survives_a_killed_worker(
    streams, scheduler, dask, start, until, contents, monkeypatch
):
    address = scheduler[1]
    options = "--nthreads 1 --no-nanny --local-directory ."
    workers = {name: dask(f"worker {address} --name {name} {options}") for name in "ab"}
    shutil.copy(Path(pcenhance.__file__).parent / "weights/poge.safetensors", "own.safetensors")
    Path("frames/bad.ply").write_text("ply")
    # The last input is a named pipe, which holds the batch mid-run for as long as we like.
    last = Path("frames/f5.ply").read_bytes()
    Path("frames/f5.ply").unlink()
    Path("last").mkdir()
    os.mkfifo("last/f5.ply")

    with distributed.Client(address, set_as_default=False, timeout=300) as client:
        client.wait_for_workers(2, timeout=300)
        names = {at: about["name"] for at, about in client.scheduler_info()["workers"].items()}
        batch = start(
            f"pcenhance encode frames last/f5.ply --out-dir out --scheduler {address} --json "
            "--codec builtin --weights own.safetensors"
        )

        def opened():
            assert batch.poll() is None, batch.communicate()
            with suppress(OSError):  # until the batch reads it
                return os.open("last/f5.ply", os.O_WRONLY | os.O_NONBLOCK)

        with os.fdopen(until(opened), "wb") as gate:
            os.set_blocking(gate.fileno(), True)
            for worker in workers.values():
                worker.suspend()
            gate.write(last)
        busy = until(lambda: [at for at, keys in client.processing().items() if keys])
        os.killpg(workers.pop(names[busy[0]]).pid, signal.SIGKILL)
        workers.popitem()[1].resume()
        out, errors = batch.communicate()
        until(lambda: len(client.nthreads()) == 1)

    statuses = sorted(json.loads(line)["status"] for line in out.splitlines())
    assert (batch.returncode, statuses) == (1, ["done"] * 6 + ["failed"])
    assert "cannot read frames/bad.ply" in errors and errors.count("\n") == 2
    assert contents(Path("out")) == streams

    decoding = plan(Decode(suffix=".laz"), ["out/f0.bin"], "decoded")
    assert [outcome.status for outcome in run(decoding, scheduler=address)] == ["done"]
    pcenhance.write("single.laz", pcenhance.decode(streams["f0.bin"]))
    assert Path("decoded/f0.laz").read_bytes() == Path("single.laz").read_bytes()

    monkeypatch.setattr(cluster.metadata, "version", lambda name: "99.0")
    cluster.release.cache_clear()
    try:
        with pytest.raises(WorkerError, match=r"127\.0\.0\.1.*install pcenhance 99\.0"):
            next(run(decoding, scheduler=address))
    finally:
        cluster.release.cache_clear()


def test_no_workers_and_a_lost_scheduler_are_errors(streams, scheduler, monkeypatch):
    process, address = scheduler
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0)
    with pytest.raises(WorkerError, match="no workers"):
        next(run(plan(Encode(), ["frames"], "out"), scheduler=address))
    assert not Path("out").exists()

    monkeypatch.setattr(cluster._Cluster, "check_workers", lambda self: process.kill())
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 300)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 3)
    with pytest.raises(WorkerError, match="scheduler at"):
        next(run(plan(Encode(), ["frames"], "out"), scheduler=address))


def test_no_scheduler_is_an_error(streams, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:  # ours, and bound but not listening
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}"
        for address in f"tcp://{place}", f"http://{place}", "":
            with pytest.raises(WorkerError, match="cannot reach"):
                next(run(plan(Encode(), ["frames"], "out"), scheduler=address))
