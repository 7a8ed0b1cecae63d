import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import pcenhance
from pcenhance.cli import eval as evaluate
from pcenhance.cli import view


@pytest.fixture(autouse=True)
def files(cloud, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pcenhance.write("a.ply", cloud)
    pcenhance.write("b.ply", replace(cloud, xyz=cloud.xyz // 2 * 2))


def run(module, line):
    return CliRunner().invoke(module.command, line.split(), catch_exceptions=False).stdout


def test_eval_shows_every_measure_and_the_peak():
    table = run(evaluate, "a.ply b.ply --peak 2097151")
    names = [line.split()[0] for line in table.splitlines()[1:-1]]
    geometry = ["peak", "D1", "D2", "RMS", "Hausdorff", "see-through", *["along"] * 3]
    assert names == [*geometry, *"YUV", "YUV", "PCQM", "IW-SSIMp"]
    assert "own approximation" in table
    assert "at peak 2097151" in table


def test_eval_skips_what_it_is_told_to():
    full = json.loads(run(evaluate, "a.ply b.ply --json"))
    quick = json.loads(run(evaluate, "a.ply b.ply --json --no-d2 --no-perceptual"))
    assert 0 < full["pcqm"] < full["iw_ssim"] < 1
    skipped = dict.fromkeys(["d2_mse", "d2_psnr", "pcqm", "iw_ssim"])
    assert quick == full | skipped | {"normals_estimated": False}
    assert "D2" not in run(evaluate, "a.ply b.ply --no-d2")


def test_eval_names_what_no_psnr_shows(cloud):
    labels = np.arange(len(cloud), dtype=np.uint16) % 4
    pcenhance.write("c.ply", replace(cloud, properties={"class": labels, "ring": labels}))
    pcenhance.write("d.ply", replace(cloud, properties={"class": 0 * labels}))
    *table, summary = run(evaluate, "c.ply d.ply --no-perceptual").splitlines()
    assert summary.endswith("Y inf dB, differs in class, lacks ring")
    assert table[-2].split(None, 1)[1].endswith("25% equal, RMS 1.871, worst 3")
    facts = json.loads(run(evaluate, "c.ply d.ply --no-perceptual --json"))
    assert (facts["properties"]["class"]["worst"], facts["missing"]) == (3, ["ring"])


def test_a_stream_stands_for_its_cloud(cloud, tmp_path, toolkit):
    data = pcenhance.encode(cloud, codec="builtin", quality=2, toolkit=toolkit)
    (tmp_path / "s.bin").write_bytes(data)
    pcenhance.write("s.ply", pcenhance.decode(data, toolkit=toolkit))
    direct = run(evaluate, "a.ply s.bin --no-perceptual --json")
    assert direct == run(evaluate, "a.ply s.ply --stream s.bin --no-perceptual --json")
    assert "D1 inf dB" in run(evaluate, "s.bin s.ply --no-perceptual")
    run(view, "s.bin --out 1.png --size 64")
    run(view, "s.ply --out 2.png --size 64")
    assert (tmp_path / "1.png").read_bytes() == (tmp_path / "2.png").read_bytes()


def test_the_first_file_may_need_its_columns_named(cloud):
    np.savetxt("t.xyz", cloud.xyz[:, ::-1])
    assert "D1 inf dB" in run(evaluate, "t.xyz a.ply --columns z,y,x")
    assert "D1 inf dB" not in run(evaluate, "t.xyz a.ply")


def test_view_writes_one_panel_or_three():
    assert run(view, "a.ply --out x.png --size 100 --up -z --quiet") == ""
    with Image.open("x.png") as one:
        assert (one.format, max(one.size)) == ("PNG", 100)
    facts = json.loads(run(view, "a.ply b.ply --out x.png --size 100 --up -z --force --json"))
    with Image.open("x.png") as three:
        assert three.size == (facts["width"], facts["height"])
    assert three.width > 3 * one.width


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.ply --out b.ply", "already exists"),
        ("a.ply b.ply --out b.ply --force", "also an input"),
        ("a.ply --out x.jpg", "not .png"),
        ("a.ply absent.ply --out x.png", "cannot read absent.ply"),
        ("a.ply --out x.png --size 100000", "size"),
        ("a.ply --out x.png --weights b.ply", "no input is a stream"),
    ],
)
def test_view_refuses_and_leaves_nothing(tmp_path, line, cause):
    with pytest.raises(pcenhance.PcenhanceError, match=cause):
        run(view, line)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.ply", "b.ply"]
