import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import pcenhance
from pcenhance.cli.train import command
from pcenhance.errors import ModelError
from pcenhance.grid import morton
from pcenhance.grid.levels import Level
from pcenhance.nn.devices import open_device
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import ONE
from pcenhance.nn.tables import make_tables
from pcenhance.nn.unet import Stage, unet
from pcenhance.nn.weights import Model
from pcenhance.training import train
from pcenhance.training.guarded import GuardedOps


@pytest.fixture
def run(cloud, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    pcenhance.write("data/low.ply", cloud.take(cloud.xyz[:, 1] < 24))
    pcenhance.write("data/high.ply", cloud.take(cloud.xyz[:, 1] > 64))

    def run(options=""):
        words = f"octree data --out a --steps 1 --threads 1 --device cpu --json {options}".split()
        return json.loads(CliRunner().invoke(command, words, catch_exceptions=False).stdout)

    return run


@pytest.mark.parametrize(("bias", "fault"), [(-100, "dead"), (100, "saturated")])
def test_a_layer_that_does_no_work_is_named_and_not_exported(
    run, tmp_path, monkeypatch, bias, fault
):
    def spoil(task, *arguments, fit=train.fit):
        outcome = fit(task, *arguments)
        task.network.layers["unet/0/down0/hidden"].bias.data.fill_(bias)
        return outcome

    monkeypatch.setattr(train, "fit", spoil)
    with pytest.raises(ModelError, match=f"{fault} layer, unet.0.down0.hidden"):
        run()
    assert not (tmp_path / "a").exists() and (tmp_path / "a.checkpoint").exists()


def test_a_layer_that_dies_during_a_run_is_revived(run, monkeypatch):
    def spoil(task, *arguments, fit=train.fit):
        task.validate()
        task.network.layers["unet/0/down0/hidden"].bias.data.fill_(-100)
        return fit(task, *arguments)

    monkeypatch.setattr(train, "fit", spoil)
    monkeypatch.setattr("pcenhance.training.loop._TENDING_STEPS", 1)
    assert run()["health"]["dead"] == []


def test_faults_of_the_start_are_reported_and_excused(run):
    assert "unet.0.spread" in run("--weights shipped")["health"]["dead"]
    health = run("--force")["health"]
    assert health["dead"] == health["saturated"] == []


def small_unet(ops, cloud, size):
    level = Level(morton.voxel_set(cloud.xyz))
    features = np.random.default_rng(0).integers(-size, size, (len(level), 16)).astype(np.int16)
    return unet(ops, "unet", [Stage(32, 16, 1, 1)] * 2, level, [features.__getitem__])


def test_the_exported_network_computes_what_was_trained(cloud):
    torch.manual_seed(0)
    ops = GuardedOps(torch.device("cpu"))
    trained = small_unet(ops, cloud, ONE).detach().numpy() * ONE
    exact = ExactOps(Model("poge", {}, ops.export(), make_tables()), open_device("cpu", 1))
    assert np.abs(exact.output(small_unet(exact, cloud, ONE)) - trained).mean() < trained.std() / 25


def test_only_large_activations_cost_loss(cloud):
    torch.manual_seed(0)
    ops = GuardedOps(torch.device("cpu"))
    small_unet(ops, cloud, 10 * ONE)
    assert ops.penalty() > 0
    small_unet(ops, cloud, ONE // 4)
    assert ops.penalty() == 0
