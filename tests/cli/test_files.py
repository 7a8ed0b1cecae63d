"""IN and OUT: wildcards that match two files, and pipes."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

import pcenhance
from pcenhance import io
from pcenhance.cli.main import program
from pcenhance.errors import InputError, OutputError
from pcenhance.sample import sample_cloud

CLOUD = sample_cloud(48)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pcenhance.write("a.ply", CLOUD.take(slice(50, None)))
    pcenhance.write("b.ply", CLOUD)
    for name in "ab":
        np.ones((40, 4), np.float32).tofile(f"sweep_{name}.bin")
        Path(f"{name}.bin").write_bytes(pcenhance.encode(np.eye(3), codec="builtin"))


def run(line, piped=None):
    options = {"standalone_mode": False, "catch_exceptions": False}
    return CliRunner().invoke(program, line.split(), piped, **options)


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        "encode a.ply b.ply",
        "encode a.ply new.LAZ",
        "encode sweep_a.bin sweep_b.bin",
        "encode - b.ply",
        "decode a.bin b.bin",
        "upsample a.ply b.ply",
        "upsample b.ply a.ply",
    ],
)
def test_a_second_input_is_never_replaced(line):
    before = files()
    with pytest.raises(OutputError, match=r"second input|names a cloud"):
        run(f"{line} --force")
    assert files() == before


def test_force_replaces_an_earlier_output():
    run("encode a.ply b.bin --force")
    assert pcenhance.describe(Path("b.bin").read_bytes()).points > 1000
    pcenhance.write("sparse.ply", CLOUD.take(slice(None, None, 10)))
    for ratio in 2, 1.1, 1.1:
        run(f"upsample sparse.ply dense.ply --ratio {ratio} --force")
        assert len(pcenhance.read("dense.ply")) == round(ratio * len(CLOUD.xyz[::10]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("encode a.ply b.ply c.ply", "--out-dir"),
        ("encode . new.bin", "is a folder"),
        ("encode a.ply new.bin --jobs 2", "need --out-dir"),
        ("encode a.ply new.bin --from las", "standard input"),
        ("encode - --out-dir out", "not -"),
        ("encode a.ply --out-dir out --force --skip-existing", "only one"),
        ("decode a.bin new.ply --to las", "contradicts"),
        ("upsample -", "give OUT"),
    ],
)
def test_wrong_command_lines(line, cause):
    before = files()
    with pytest.raises(click.UsageError, match=cause):
        run(line)
    assert files() == before


def test_pipes_carry_only_data():
    stream = pcenhance.encode(CLOUD, qp=34)
    encoded = run("encode - - --from pcd --qp 34", io.to_bytes(CLOUD, ".pcd"))
    assert encoded.stdout_bytes == stream
    assert "scale 1/2, QP 34" in encoded.stderr
    assert json.loads(run("info - --json", stream).stdout)["total_bytes"] == len(stream)
    for option, name in ("", "rec.ply"), ("--to laz", "rec.laz"):
        run(f"decode - {name}", stream)
        decoded = run(f"decode - - --json {option}", stream)
        assert decoded.stdout_bytes == Path(name).read_bytes()
        assert json.loads(decoded.stderr)["output"] == "-"
    dense = run("upsample - - --from csv --ratio 1.5", io.to_bytes(CLOUD.xyz[:100], ".csv"))
    assert len(io.from_bytes(dense.stdout_bytes, ".csv")) == 150


def test_a_bad_pipe_is_named_and_a_file_may_be_called_dash():
    with pytest.raises(InputError, match="cannot read standard input: it is not a PLY"):
        run("encode - new.bin", b"1 2 3\n")
    run("encode sweep_a.bin ./-")
    assert Path("-").read_bytes().startswith(b"PCE")


def shell(line, **ends):
    command = [sys.executable, "-m", "pcenhance", *line.split()]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, **ends)
    return done.returncode, done.stderr


def test_a_terminal_gets_text_but_no_binary():
    ours, terminal = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(terminal, "wb") as end:
        for line in "encode a.ply -", "decode a.bin -":
            status, errors = shell(line, stdout=end)
            assert status == 2 and "terminal" in errors
        assert shell("decode - new.ply", stdin=end)[0] == 2
        assert shell("decode a.bin - --ascii --quiet", stdout=end) == (0, "")
        assert screen.read(1) == b"p"


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as end:
        assert shell("decode a.bin -", stdout=end) == (141, "")
