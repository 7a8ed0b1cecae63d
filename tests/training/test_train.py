import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

import pcenhance
from pcenhance.training import captures, corpus, lidar, surfaces
from pcenhance.training.loop import Schedule, fit
from pcenhance.training.octree import OctreeTask
from pcenhance.training.poae import w_mse
from pcenhance.training.train import train


@pytest.fixture(scope="module")
def data(cloud, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    pcenhance.write(folder / "low.ply", cloud.take(cloud.xyz[:, 1] < 24))
    pcenhance.write(folder / "high.ply", cloud.take(cloud.xyz[:, 1] > 64))
    return folder


@pytest.mark.parametrize("model", ["poge", "poae", "refinement", "octree"])
def test_trained_weights_encode_and_decode(data, cloud, toolkit, tmp_path, model):
    outcome = train(model, data, tmp_path / "own", Schedule(1, steps=2), toolkit)
    assert outcome.steps == 2 and np.isfinite(list(outcome.validation.values())).all()
    assert [path.name for path in tmp_path.iterdir()] == ["own"]
    own = pcenhance.Toolkit(weights=[tmp_path / "own"])
    assert own.network(model).model.identity != toolkit.network(model).model.identity
    quality = 7 if model == "refinement" else 6
    decoded = pcenhance.decode(pcenhance.encode(cloud, quality=quality, toolkit=own), toolkit=own)
    assert pcenhance.evaluate(cloud, decoded).hausdorff < 2


def test_training_learns_and_a_resumed_run_equals_an_unbroken_one(data, tmp_path, monkeypatch):
    clouds = corpus.load_corpus(data, tmp_path / "cache", seed=0, poses=1)
    monkeypatch.setattr("pcenhance.training.loop._CHECKPOINT_SECONDS", 0)

    torch.set_num_threads(1)

    def run(name, report):
        task = OctreeTask(clouds, torch.device("cpu"))
        fit(task, Schedule(1, steps=8), tmp_path / name, report)
        return task.export()

    def interrupt(done, loss):
        if done >= 0.5:
            raise KeyboardInterrupt

    losses, resumed = [], []
    unbroken = run("a", lambda done, loss: losses.append(loss))
    with pytest.raises(KeyboardInterrupt):
        run("b", interrupt)
    assert run("b", lambda done, loss: resumed.append(loss)) == unbroken
    assert resumed == losses[4:]
    assert losses[-1] < losses[0]


def test_w_mse_weighs_the_worst_errors_more():
    assert w_mse(torch.tensor([1.0, 2, 3, 4, 5])).item() == pytest.approx((0.5 * 6 + 2 * 9) / 5)


def test_files_with_one_stem_stay_on_one_side(tmp_path):
    paths = [tmp_path / f"thing_{kind}_{copy}.glb" for kind in range(20) for copy in "abc"]
    held_out = corpus.validation_files(paths)
    assert len(held_out) == 6 and len({path.stem[:-2] for path in held_out}) == 2


@pytest.mark.parametrize("style", captures.CAPTURES)
def test_captures_lie_on_the_mesh_and_take_its_texture(tmp_path, style):
    ball = trimesh.creation.icosphere(3)
    image = Image.new("RGB", (4, 4), (200, 100, 50))
    ball.visual = trimesh.visual.TextureVisuals(uv=ball.vertices[:, :2], image=image)
    ball.export(tmp_path / "ball.glb")
    surface, rng = surfaces.load_surface(tmp_path / "ball.glb"), np.random.default_rng(1)
    posed = surfaces.pose(surface, 4 * np.pi * 30**2, rng)
    hits, xyz = next(captures.CAPTURES[style](posed, rng))
    assert len(xyz) > 300
    assert np.median(np.linalg.norm(xyz, axis=1)) == pytest.approx(30, abs=2.5)
    assert np.allclose(surfaces.colours_at(posed, hits, np.zeros(3)), (200, 100, 50), atol=0.01)


def test_a_lidar_sweep_is_wide_and_flat():
    width, depth, height = np.ptp(lidar.sweep(np.random.default_rng(0)), axis=0)
    assert min(width, depth) > 3 * height > 0
