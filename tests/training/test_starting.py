import json

import pytest
from click.testing import CliRunner

import pcenhance
from pcenhance.cli.train import command
from pcenhance.training import loop, train
from pcenhance.training.loop import Outcome


@pytest.fixture(autouse=True)
def data(cloud, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    pcenhance.write("data/low.ply", cloud.take(cloud.xyz[:, 1] < 24))
    pcenhance.write("data/high.ply", cloud.take(cloud.xyz[:, 1] > 64))


def run(line):
    words = [*line.split(), "--threads", "1", "--device", "cpu"]
    return CliRunner().invoke(command, words, catch_exceptions=False)


@pytest.mark.parametrize("model", ["octree", "colour", "upsample"])
def test_a_run_that_learns_nothing_ends_where_it_started(model, monkeypatch):
    monkeypatch.setattr(train, "_TUNING_RATE", 0)
    facts = json.loads(run(f"{model} data --out a --steps 1 --weights shipped --json").stdout)
    assert facts["validation"] == pytest.approx(facts["start"])
    assert facts["change"] == pytest.approx(0, abs=1e-6)
    fresh = json.loads(run(f"{model} data --out b --steps 1 --json").stdout)
    assert Outcome(1, 0, fresh["validation"], facts["start"]).change > 0.05


def test_it_says_when_it_has_done_harm(monkeypatch):
    monkeypatch.setattr(loop, "_WARM_UP_STEPS", 0.01)
    monkeypatch.setattr(train, "_TUNING_RATE", 1)
    output = run("octree data --out a --steps 3 --weights shipped --quiet").stderr
    assert "% worse than its start on the held-out files" in output


def test_rate_and_decibels_are_weighed_together():
    start = {"bits": 2.0, "errors": 0.0, "PSNR": 30.0}
    assert Outcome(1, 0, start | {"bits": 1.0}, start).change == pytest.approx(-0.5)
    assert Outcome(1, 0, start | {"bits": 1.9, "PSNR": 29.0}, start).change > 0


def test_a_checkpoint_of_another_start_is_not_resumed(monkeypatch):
    monkeypatch.setattr("pathlib.Path.unlink", lambda *_, **__: None)
    run("octree data --out a --steps 1")
    with pytest.raises(pcenhance.PcenhanceError, match="a run with other --weights"):
        run("octree data --out a --steps 2 --weights shipped --force")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("poge --weights {weights}/octree.safetensors", "octree weights, of no use"),
        ("poge --weights shipped --weights shipped", "starts from one"),
        ("upsample --weights {weights}/poge.safetensors", "weights of an upsampler"),
        ("poge --weights absent", "cannot read the weights"),
        ("poge --minutes 1 --steps 1", "only one of"),
        ("poge --tmc3 tmc3", "only to train poae"),
        ("poae --tmc3 absent", "absent"),
        ("upsample --cache kept", "does not apply"),
    ],
)
def test_an_option_that_cannot_work_is_refused(options, cause):
    weights = f"{pcenhance.__path__[0]}/weights"
    with pytest.raises(pcenhance.PcenhanceError, match=cause):
        run(f"{options.format(weights=weights)} data --out a")
