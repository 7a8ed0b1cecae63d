"""A surveyor's day: encode, verify, read a part, and salvage."""

import json
from pathlib import Path

import numpy as np
import pytest

import pcenhance


@pytest.fixture
def las(run, cut_into):
    rng, (y, x) = np.random.default_rng(0), np.divmod(np.arange(4000), 80)
    xyz = np.stack([x, y, np.sin(x / 9)], axis=1) + rng.random((4000, 3)) / 4
    properties = {"gps_time": rng.random(4000), "classification": (x % 5).astype("u1")}
    pcenhance.write("in.las", pcenhance.PointCloud(xyz.round(2), None, properties))
    cut_into(1000)
    return Path("in.las")


def test_a_las_file_comes_back_byte_for_byte(run, las):
    status, out, _ = run("encode in.las out.bin")
    assert status == 0 and "lossless as it is a measurement (--max-error or --quality" in out
    assert "% of it gps_time" in out
    assert Path("out.bin").read_bytes() == pcenhance.encode(pcenhance.read(las))
    assert "reproduces in.las exactly" in run("verify out.bin in.las")[1]
    assert run("decode out.bin back.las")[0] == 0
    assert Path("back.las").read_bytes() == las.read_bytes()
    assert run("verify out.bin in.ply")[0] == 1

    about = json.loads(run("info out.bin --json")[1])
    assert about["tiles"] == 4 and about["bounds"][1][0] == pcenhance.read(las).xyz[:, 0].max()
    assert 0 < about["column_bits"]["classification"] < about["column_bits"]["gps_time"]
    assert "bits a point" in run("info out.bin")[1]


def test_the_summary_says_what_a_lossy_stream_lost(run, las):
    assert "lossy as it is a picture (--lossless" in run("encode in.ply picture.bin")[1]
    facts = json.loads(run("encode in.las out.bin --max-error 0.1 --json")[1])
    moves = np.linalg.norm(pcenhance.open("out.bin").read().xyz - pcenhance.read(las).xyz, axis=1)
    assert (facts["worst"], facts["rms"]) == pytest.approx(
        (moves.max(), np.sqrt(np.mean(moves**2)))
    )
    assert "distance RMS" in run("encode in.las q.bin --quality 6 --precision gps_time=0.01")[1]
    assert "within its stated errors" in run("verify out.bin in.las")[1]


def test_parts_are_written_as_valid_files(run, las):
    run("encode in.las out.bin")
    whole = pcenhance.read(las)
    assert run("decode out.bin box.laz --box -5,10,-9,30,20.5,9 --only classification")[0] == 0
    box, inside = (
        pcenhance.read("box.laz"),
        (whole.xyz[:, 0] <= 30) & (abs(whole.xyz[:, 1] - 15.25) <= 5.25),
    )
    assert np.array_equal(box.xyz, whole.xyz[inside])
    assert np.array_equal(
        box.properties["classification"], whole.properties["classification"][inside]
    )
    assert ": 0 points" in run("decode out.bin none.ply --box 500,0,0,600,1,1")[1]
    assert ": 300 points" in run("decode out.bin few.ply --preview 300")[1]
    assert run("decode out.bin bad.ply --box 1,2,3")[0] == 2


def test_salvage_lists_what_is_lost_even_when_quiet(run, las):
    run("encode in.las out.bin")
    data = bytearray(Path("out.bin").read_bytes())
    data[len(data) * 3 // 8] ^= 1
    Path("out.bin").write_bytes(data)
    assert run("verify out.bin")[0] == 1
    status, _, errors = run("decode out.bin back.las")
    assert status == 1 and "--salvage" in errors and not Path("back.las").exists()
    status, out, errors = run("decode out.bin back.las --salvage --quiet")
    assert (status, out) == (0, "") and "lost chunk 1, with 1,000 points in the box" in errors
    assert len(pcenhance.read("back.las")) == 3000


def test_columns_name_a_bare_table(run):
    Path("table.txt").write_text("".join(f"{9 - n} {n}.5 {n * n}.25 1.5\n" for n in range(9)))
    assert run("encode table.txt out.bin --columns class,x,y,z")[0] == 0
    assert pcenhance.open("out.bin").read().properties["class"].tolist() == list(range(9, 0, -1))
    assert run("verify out.bin table.txt --columns class,x,y,z")[0] == 0
