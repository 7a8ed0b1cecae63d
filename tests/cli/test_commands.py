import json
import os
import signal
import subprocess
import sys
import time

import pytest


def test_encode_info_decode_eval(run, cloud, codec, tmp_path):
    status, out, errors = run(f"encode in.ply out.bin --codec {codec} --rate r03")
    assert (status, errors, out.count("\n")) == (0, "", 1)
    assert f"lossy, {len(cloud):,} → " in out and f"{codec} codec" in out
    assert ("needs tmc3" in out) == (codec == "tmc13")
    size = (tmp_path / "out.bin").stat().st_size

    about = json.loads(run("info out.bin --json")[1])
    assert (about["scale"], about["qp"], about["total_bytes"]) == ("1/2", 40, size)
    assert "scale 1/2, QP 40" in run("info out.bin")[1]

    assert run("decode out.bin rec.ply --quiet") == (0, "", "")
    figures = json.loads(run("eval in.ply rec.ply --peak 1023 --stream out.bin --json")[1])
    assert figures["decoded_points"] == about["points"]
    assert figures["d1_psnr"] > 70 and figures["y_psnr"] > 20
    assert figures["bpp"] == 8 * size / len(cloud)


def test_a_perfect_copy_is_valid_json(run):
    assert json.loads(run("eval in.ply in.ply --json")[1])["d1_psnr"] == "inf"
    assert "at peak 127" in run("eval in.ply in.ply")[1]


def test_nothing_is_overwritten_unasked(run, tmp_path):
    (tmp_path / "second.ply").write_bytes(b"precious")
    original = (tmp_path / "in.ply").read_bytes()
    assert "--force" in run("encode in.ply second.ply")[2]
    assert "also an input" in run("encode in.ply in.ply --force")[2]
    run("encode in.ply out.bin")
    assert "--force" in run("decode out.bin second.ply")[2]
    assert (tmp_path / "second.ply").read_bytes() == b"precious"
    assert (tmp_path / "in.ply").read_bytes() == original
    assert run("decode out.bin second.ply --force")[0] == 0


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("encode missing.ply out.bin", 1, "missing.ply"),
        ("encode in.ply nowhere/out.bin", 1, "no folder"),
        ("encode in.ply out.bin --qp 99", 1, "QP"),
        ("encode in.ply out.bin --scale 0,5", 1, "0.5 or 3/4"),
        ("encode in.ply out.bin --rate r01 --lossless", 1, "only one of"),
        ("encode in.ply out.bin --tmc3 in.ply", 1, "not an executable"),
        ("encode in.ply out.bin --weights in.ply", 1, "weights"),
        ("encode in.ply out.bin --rate r7", 2, "r01"),
        ("encode in.ply out.bin --order keep --tmc3 absent", 1, "not an executable"),
        ("encode in.ply out.bin --lossless --enhance none", 1, "--enhance"),
        ("encode in.ply", 2, "OUT"),
        ("decode in.ply out.ply", 1, "not a pcenhance stream"),
        ("decode in.ply out.jpg", 1, "extension"),
        ("info missing.bin", 1, "missing.bin"),
        ("eval in.ply in.ply --peak 0", 1, "peak"),
        ("train poge . --out in.ply", 1, "--force"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, tmp_path, line, status, cause):
    found, out, errors = run(line)
    assert (found, out, errors.count("\n")) == (status, "", 1)
    assert cause in errors
    assert [path.name for path in tmp_path.iterdir()] == ["in.ply"]


def test_doctor_passes_here_and_fails_on_a_broken_tmc3(run, fake):
    status, out, _ = run("doctor --json")
    assert status == 0 and json.loads(out)["exactness"]["ok"]
    status, out, _ = run(f"doctor --tmc3 {fake('exit 3')}")
    assert status == 1 and "problems with: tmc13" in out


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_being_stopped_leaves_no_files(run, fake, tmp_path, stop, status):
    program, scratch = fake(f"touch {tmp_path}/started; exec sleep 60"), tmp_path / "scratch"
    scratch.mkdir()
    child = subprocess.Popen(
        [sys.executable, "-m", "pcenhance", "encode", "in.ply", "out.bin", "--tmc3", program],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (tmp_path / "started").exists() and child.poll() is None:
        time.sleep(0.05)
    child.send_signal(stop)
    errors = child.communicate(timeout=30)[1]
    assert (child.returncode, len(errors.strip().splitlines())) == (status, 1)
    assert not list(scratch.iterdir()) and not (tmp_path / "out.bin").exists()


def test_help_loads_nothing_heavy_and_coding_on_a_cpu_needs_no_torch(run):
    def loaded(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "pcenhance", *arguments]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.split("|")[-1].strip() for line in report.splitlines()}

    assert not loaded("encode", "--help") & {"numpy", "numba", "torch"}
    modules = loaded("encode", "in.ply", "out.bin", "--device", "cpu")
    assert "numba" in modules and "torch" not in modules
