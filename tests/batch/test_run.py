import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pcenhance
from pcenhance.batch.jobs import Decode, Encode, Upsample
from pcenhance.batch.plan import plan
from pcenhance.batch.run import run
from pcenhance.batch.tools import Tools
from pcenhance.errors import Tmc13Error
from pcenhance.pipeline.settings import Settings

ENCODE = "pcenhance encode frames --out-dir out --codec builtin"


def test_bad_files_are_reported_and_the_rest_match_single_calls(streams, start, contents):
    Path("frames/cut.ply").write_bytes(Path("frames/f0.ply").read_bytes()[:999])
    Path("frames/README.md").write_text("Six frames")
    batch = start(f"{ENCODE} missing.ply --jobs 2 --json")
    out, errors = batch.communicate()
    lines = {line["input"]: line for line in map(json.loads, out.splitlines())}
    assert (batch.returncode, len(lines)) == (1, 8)
    assert lines["frames/cut.ply"]["status"] == lines["missing.ply"]["status"] == "failed"
    assert lines["frames/cut.ply"]["error"] in errors
    assert lines["frames/f1.ply"]["total_bytes"] == len(streams["f1.bin"])
    assert "README.md" in errors and "6 done, 2 failed" in errors and errors.count("\n") == 4
    assert contents(Path("out")) == streams


def test_a_batch_killed_half_way_resumes(streams, start, contents):
    batch = start(f"{ENCODE} --jobs 1")
    assert batch.stdout.readline().startswith("out/f0.bin: lossy")
    os.killpg(batch.pid, signal.SIGKILL)
    batch.communicate()
    # The kill may come too late, and seldom lands in a write: make one that does.
    Path("out/f5.bin").unlink(missing_ok=True)
    write = (
        "import os; from pcenhance.io import atomic_output\n"
        "with atomic_output('out/f5.bin', force=False) as file: file.write(b'PCE'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", write], check=True)
    assert list(Path("out").glob(".*.tmp"))
    kept = Path("out/f0.bin").stat()

    again = start(f"{ENCODE} --jobs 1 --skip-existing")
    out, errors = again.communicate()
    assert (again.returncode, errors) == (0, "") and "skipped" in out.splitlines()[-1]
    assert contents(Path("out")) == streams
    assert Path("out/f0.bin").stat().st_ino == kept.st_ino


def test_decoding_and_upsampling_match_single_calls(streams, sequence, contents):
    for name in "f0.bin", "f1.bin":
        Path("frames", name).write_bytes(streams[name])
    decoding = plan(Decode(suffix=".laz"), ["frames"], "a/b")
    upsampling = plan(Upsample(1.5, seed=3), ["frames/f0.ply", "frames/f1.ply"], "a/b")
    for work in decoding, upsampling:
        assert [outcome.status for outcome in run(work, jobs=1)] == ["done", "done"]
    Path("single").mkdir()
    for name in "f0", "f1":
        frame, stream = sequence[name]
        pcenhance.write(f"single/{name}.laz", pcenhance.decode(stream))
        pcenhance.write(f"single/{name}_x1.5.ply", pcenhance.upsample(frame, 1.5, seed=3))
    assert contents(Path("a/b")) == contents(Path("single"))


def test_what_no_file_can_pass_is_raised_once(streams, fake):
    with pytest.raises(Tmc13Error, match="status 3"):
        next(run(plan(Encode(tools=Tools(tmc3=fake("exit 3"))), ["frames"], "out"), jobs=1))
    assert not Path("out").exists()


def test_a_killed_worker_fails_only_its_file(streams, fake, tmc3, toolkit, sequence):
    program = fake(f'rm {Path.cwd()}/kill 2>/dev/null && kill -9 $PPID; exec {tmc3} "$@"')
    job = Encode(Settings(codec="tmc13"), tools=Tools(tmc3=program))
    outcomes = run(plan(job, [f"frames/f{index}.ply" for index in range(3)], "out"), jobs=1)
    assert next(outcomes).status == "done"
    Path("kill").touch()
    assert "killed" in next(outcomes).error
    assert [outcome.status for outcome in outcomes] == ["done"]
    single = pcenhance.encode(sequence["f2"][0], codec="tmc13", toolkit=toolkit)
    assert Path("out/f2.bin").read_bytes() == single
