from types import SimpleNamespace

import numpy as np
import pytest
import torch
import trimesh
from pykdtree.kdtree import KDTree

from pcenhance import io, upsample
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.training import starting
from pcenhance.training import upsample_losses as losses
from pcenhance.training.loop import Schedule, fit
from pcenhance.training.upsample import UpsampleTask
from pcenhance.training.upsample_data import Dense, eliminate, load_dense, thin
from pcenhance.training.upsample_surface import TrainablePointOps, TrainableSurface
from pcenhance.upsampling.network import SHIPPED, open_network
from pcenhance.upsampling.npm import draw_codes
from pcenhance.upsampling.patches import Patches
from pcenhance.upsampling.surface import Surface

CPU = torch.device("cpu")


def sphere(count):
    xyz = np.random.default_rng(0).normal(size=(count, 3))
    return xyz / np.linalg.norm(xyz, axis=1, keepdims=True)


def test_training_on_a_users_cloud_learns_and_exports(tmp_path):
    io.write(tmp_path / "ball.ply", PointCloud(sphere(4000)))
    task = UpsampleTask(tmp_path, CPU, 0)
    before = task.loss(np.random.default_rng(9)).item()
    outcome = fit(task, Schedule(0, steps=8, rate=0.01), tmp_path / "checkpoint")
    assert task.loss(np.random.default_rng(9)).item() < 0.97 * before
    assert outcome.validation["point_to_plane"] < 15
    (tmp_path / "weights").write_bytes(task.export())
    xyz = upsample(PointCloud(sphere(500)), 2, weights=tmp_path / "weights").xyz
    assert np.abs(np.linalg.norm(xyz, axis=1) - 1).mean() < 0.01


def test_training_sees_the_surface_that_inference_does():
    ops, patches = TrainablePointOps(CPU), Patches.of(sphere(400) * [1, 0.6, 0.3])
    starting.load(SimpleNamespace(network=ops), SHIPPED)
    exact, floating = Surface(open_network(None, "cpu", 1), patches), TrainableSurface(ops, patches)
    parents, codes = np.arange(400), draw_codes(np.ones(400, int), exact.deviations, 0)
    copies, spacing = exact.copies(parents, codes), patches.spacing[:, None]
    offsets = floating.offsets(parents, codes).detach().numpy()
    assert np.abs((copies - patches.xyz) / spacing - offsets).mean() < 0.01
    moves = floating.project(copies, parents)[0].detach().numpy()
    assert np.abs((exact.project(copies, parents)[0] - copies - moves) / spacing).mean() < 0.005


def test_a_sweep_is_thinned_by_whole_rings():
    xyz = sphere(20_000)
    dense = Dense.of(xyz, ((xyz[:, 2] + 1) * 6).astype(int))
    kept = dense.rings[dense.tree.query(thin(dense, np.random.default_rng(0)).xyz)[1]]
    assert np.diff(np.unique(kept)).min() > 1


def test_an_empty_folder_and_a_tiny_cloud_are_refused(tmp_path):
    with pytest.raises(InputError, match="no meshes or clouds"):
        UpsampleTask(tmp_path, CPU, 0)
    io.write(tmp_path / "tiny.ply", PointCloud(sphere(50)))
    with pytest.raises(InputError, match="too few points"):
        UpsampleTask(tmp_path, CPU, 0)


def test_a_mesh_becomes_a_cloud_that_knows_its_area_and_normals(tmp_path):
    trimesh.creation.icosphere(4).export(tmp_path / "ball.off")
    dense = load_dense(tmp_path / "ball.off", np.random.default_rng(0))[0]
    assert dense.areas.sum() == pytest.approx(4 * np.pi, rel=0.1)
    places, normals = dense.closest(sphere(50) * 1.1)
    assert places == pytest.approx(sphere(50), abs=0.01)
    assert np.abs((normals * sphere(50)).sum(axis=1)).min() > 0.99


@pytest.mark.parametrize("seed", range(6))
def test_cells_share_out_the_dense_cloud(seed):
    dense = Dense.of(sphere(4000))
    sparse = thin(dense, np.random.default_rng(seed))
    assert sparse.areas.sum() == pytest.approx(dense.areas.sum())
    owners = np.flatnonzero(sparse.areas)
    members = dense.xyz[sparse.cells[owners, -1]]
    assert np.array_equal(KDTree(sparse.xyz).query(members)[1], owners)


def test_elimination_leaves_no_close_pair():
    xyz = eliminate(sphere(2000), 400, 4 * np.pi)
    assert len(xyz) == 400
    assert KDTree(xyz).query(xyz, k=2)[0][:, 1].min() > 0.6 * np.sqrt(4 * np.pi / 400)


def test_global_shape_is_the_squared_log_of_the_stretch():
    xyz = torch.from_numpy(sphere(300))
    assert losses.global_shape(xyz, 2 * xyz) == pytest.approx(3 * np.log(4) ** 2, rel=0.01)
    flat = xyz * torch.tensor([1, 1, 0])
    assert losses.global_shape(flat, flat) == pytest.approx(0, abs=1e-9)


def test_an_even_repeating_pattern_costs_nothing():
    line, scattered = np.arange(200.0)[:, None] * [1, 0, 0], sphere(200)
    assert losses.uniform(torch.tensor(line), KDTree(line), torch.ones(200)) < 1e-6
    assert losses.uniform(torch.tensor(line), KDTree(line), torch.full((200,), 2)) == pytest.approx(
        0.25, abs=1e-3
    )
    rng = np.random.default_rng(0)
    regular, irregular = (
        losses.local_structure(torch.tensor(xyz), KDTree(xyz), rng) for xyz in (line, scattered)
    )
    assert regular < 0.2 * irregular
