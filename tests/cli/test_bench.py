import csv
import json
import lzma
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import laspy
import numpy as np
import pytest
from click.testing import CliRunner

import pcenhance
from pcenhance.cli.bench import command
from pcenhance.codecs.tmc13 import locate
from pcenhance.errors import Tmc13Error
from pcenhance.report import bench, methods, page
from pcenhance.report.measuring import Measurer
from pcenhance.sample import sample_cloud

SMALL = sample_cloud(32)
QUICK = "--sweep lossless --codec draco --only geometry"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `bench` into out/, in a folder that holds in.ply."""
    monkeypatch.chdir(tmp_path)
    pcenhance.write("in.ply", SMALL)

    def run(options, *clouds):
        words = [*(clouds or ["in.ply"]), "--out", "out", "--threads", "1", "--json"]
        return CliRunner().invoke(command, [*words, *options.split()])

    return run


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(page, "plot", lambda panels: b"")


def measured(done):
    assert done.exit_code == 0, repr(done.exception)
    return json.loads(done.stdout)["measured"]


def rows():
    with Path("out/results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_point_is_what_the_api_gives(run, codec, toolkit):
    assert measured(run(f"--sweep paper --codec {codec} --only colour")) == 5
    data = pcenhance.encode(SMALL, codec=codec, rate="r03", toolkit=toolkit)
    quality = pcenhance.evaluate(SMALL, pcenhance.decode(data, toolkit=toolkit))
    row = rows()[2]
    assert (row["step"], int(row["bytes"])) == ("r03", len(data))
    for name in ("d1_psnr", "d2_psnr", "y_psnr"):
        assert float(row[name]) == pytest.approx(getattr(quality, name))
    html = Path("out/report.html").read_text()
    addresses = re.findall(r'(?:src|href)="([^",]*)', html)
    assert {a for a in addresses if a[0] != "#"} == {
        f"data:image/{kind};base64" for kind in ("svg+xml", "jpeg")
    }


def test_the_ladder_is_what_quality_gives(run, toolkit, no_plots):
    assert measured(run("--sweep ladder --codec builtin --only geometry")) == 9
    data = pcenhance.encode(SMALL.xyz, codec="builtin", quality=8, toolkit=toolkit)
    assert int(rows()[7]["bytes"]) == len(data)


def test_a_whole_survey_is_compared_with_laz_and_xz(run, toolkit):
    las = laspy.create(point_format=1)
    las.xyz, las.gps_time = SMALL.xyz * 0.37, np.arange(len(SMALL)) / 7
    for name in "in.laz", "in.las":
        las.write(name)
    assert [measured(run("--sweep whole", "in.laz")) for _ in range(2)] == [3, 0]
    ours = pcenhance.encode(pcenhance.read("in.laz"), codec="builtin", lossless=True)
    sizes = map(
        len, (ours, Path("in.laz").read_bytes(), lzma.compress(Path("in.las").read_bytes()))
    )
    assert [int(row["bytes"]) for row in rows()] == list(sizes)
    assert {row["d1_psnr"] for row in rows()} == {"inf"}
    assert "Share of LAZ" in Path("out/report.html").read_text()
    las.gps_time = las.gps_time[::-1].copy()
    las.write("in.laz")
    assert measured(run("--sweep whole", "in.laz")) == 3


def test_xz_gets_a_sweep_as_its_file_has_it(run):
    table = np.random.default_rng(0).normal(0, 10, (500, 4)).round(3).astype("<f4")
    table[:, 3] = abs(table[:, 3]) % 1
    table.tofile("sweep.bin")
    assert measured(run("--sweep whole --codec xz", "sweep.bin")) == 1
    assert int(rows()[0]["bytes"]) == len(lzma.compress(table.tobytes()))


def test_draco_and_plain_tmc13_round_alike(run, tmc3, no_plots):
    assert measured(run("--sweep paper --codec plain,draco --only geometry")) == 10
    plain, draco = rows()[:3], rows()[5:8]
    assert [row["d1_psnr"] for row in plain] == [row["d1_psnr"] for row in draco]


def test_an_interrupted_run_resumes(run, monkeypatch, no_plots):
    real, calls = Measurer.point, []

    def stopping(*arguments, **options):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(Measurer, "point", stopping)
    options = "--sweep paper --codec draco --only geometry"
    assert run(options).exit_code
    assert [measured(run(options)) for _ in range(2)] == [2, 0]
    next(Path("out/measured").glob("point-*")).write_text("{")
    assert measured(run(options)) == 1


def test_a_new_model_or_cloud_voids_only_its_points(run, monkeypatch):
    options, real = "--sweep lossless --codec builtin", methods.installed
    assert measured(run(options)) == 2

    def retrained(toolkit):
        identities, absent = real(toolkit)
        return identities | {"colour": "new", "poge": "new"}, absent

    monkeypatch.setattr(methods, "installed", retrained)
    assert measured(run(f"{options} --only geometry")) == 0
    assert [row["colour"] for row in rows()] == ["False"]
    assert measured(run(options)) == 1
    pcenhance.write("in.ply", SMALL.take(slice(50)), force=True)
    assert measured(run(options)) == 2
    assert [row["points"] for row in rows()] == ["50", "50"]


def test_perceptual_figures_are_added_on_request(run):
    options = "--sweep lossless --codec draco"
    assert [measured(run(options + more)) for more in ("", " --perceptual", "")] == [2, 1, 0]
    assert (float(rows()[1]["pcqm"]), float(rows()[1]["iw_ssim"])) == pytest.approx(
        (0, 1), abs=1e-3
    )


def test_names_stay_text_and_do_not_collide(run):
    name = "=<script>$^$.ply"
    for folder, cloud in (("a", SMALL), ("b", replace(SMALL, xyz=SMALL.xyz * 0.37))):
        Path(folder).mkdir()
        pcenhance.write(Path(folder, name), cloud)
        assert measured(run(QUICK, folder)) == 1
    names = {row["cloud"] for row in rows()}
    assert len(names) == 2 and all(text.startswith(f"'{name} (") for text in names)
    html = Path("out/report.html").read_text()
    assert "<script" not in html and "=&lt;script&gt;$^$.ply" in html
    assert "on a grid of\n0.185" in html


def test_a_bad_cloud_does_not_lose_the_rest(run):
    Path("bad.ply").write_text("nonsense")
    done = run(QUICK, "bad.ply", "in.ply")
    assert str(done.exception) == "1 of 2 clouds failed"
    assert done.stderr.count("\n") == 1 and "bad.ply" in done.stderr
    assert [row["cloud"] for row in rows()] == ["in.ply"]


def test_a_users_files_are_safe(run):
    Path("out").mkdir()
    Path("out/results.csv").write_text("1,2,3")
    assert "already exists" in str(run(QUICK).exception)
    assert "also an output" in str(run(f"{QUICK} --force", "out/results.csv").exception)
    assert [path.read_text() for path in Path("out").iterdir()] == ["1,2,3"]
    assert measured(run(f"{QUICK} --force")) == 1


def test_what_is_not_installed_is_named(run, monkeypatch):
    def no_tmc3(explicit):
        raise Tmc13Error("tmc3 was not found")

    monkeypatch.setattr(locate, "find", no_tmc3)
    monkeypatch.setattr(methods, "find_spec", lambda name: None)
    done = run("--sweep lossless --only geometry")
    assert measured(done) == 1 and done.stderr.count("skipping") == 4
    assert 'DracoPy is not installed: pip install ".[report]"' in done.stderr
    assert "nothing to run" in str(run(QUICK).exception)
    monkeypatch.setattr(bench, "find_spec", lambda name: name != "jinja2" and find_spec(name))
    assert str(run(QUICK).exception) == 'the report needs jinja2: pip install ".[report]"'


def test_trisoup_has_mpegs_four_rates_on_a_solid_cloud(run, tmc3, cloud, no_plots):
    pcenhance.write("sparse.ply", replace(cloud, xyz=cloud.xyz * 4))
    assert measured(run("--sweep paper --codec trisoup", "in.ply", "sparse.ply")) == 0
    pcenhance.write("in.ply", cloud, force=True)
    assert measured(run("--sweep paper --codec trisoup --only colour")) == 4
    assert [(row["step"], row["qp"]) for row in rows()] == [
        (f"r0{rate}", str(46 - 6 * rate)) for rate in (1, 2, 3, 4)
    ]


def test_a_users_curve_joins_the_report_as_text_and_is_kept(run):
    name = "=<b>mine</b>"
    lines = [" Method, bpp,D1_PSNR,y_psnr", f"{name},2,40,", f"{name},0.5,30,", ",,,", ",1,,33"]
    Path("own.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert measured(run(f"{QUICK} --curve own.csv")) == 1
    assert measured(run(QUICK)) == 0
    own = [(row["method"], float(row["bpp"]), row["colour"]) for row in rows()[1:]]
    assert own == [(f"'{name}", 0.5, "False"), (f"'{name}", 2, "False"), ("own", 1, "True")]
    assert int(rows()[2]["bytes"]) == round(len(SMALL) / 4)
    html = Path("out/report.html").read_text()
    assert "=&lt;b&gt;mine" in html and name not in html


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bpp;d1_psnr\n1;2", "with commas"),
        ("bpp,d1_psnr\n", "needs rows"),
        ("bpp,d1_psnr\n0,5,60", "line 2 has more cells"),
        ("bpp,d1_psnr\n1,60\n0,50", "line 3: bpp must be a positive"),
        ("bpp,d1_psnr\n1,nan", "d1_psnr must be a number"),
        ("bpp,d1_psnr\n1,", "both a size and a quality"),
        ("cloud,bpp,d1_psnr\nother,1,60", "not 'other'"),
        ("caf\xe9,bpp,d1_psnr\n1,1,60", "UTF-8"),
    ],
)
def test_a_bad_curve_is_refused_before_anything_is_measured(run, text, message):
    Path("own.csv").write_text(text, encoding="latin-1")
    assert message in str(run(f"{QUICK} --curve own.csv").exception)
    assert not Path("out").exists()
