"""Self-supervised training of the upsampler: thin a cloud, upsample it, compare with the cloud."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pykdtree.kdtree import KDTree
from torch import Tensor

from pcenhance.metrics.shape import shape_metrics
from pcenhance.nn.cpu_device import CpuDevice
from pcenhance.nn.weights import Model
from pcenhance.training import upsample_losses as losses
from pcenhance.training.corpus import MESH_SUFFIXES, data_files, validation_files
from pcenhance.training.loop import fast_dtype
from pcenhance.training.upsample_data import (
    Dense,
    Sparse,
    ball,
    eliminate,
    load_dense,
    scan_lines,
    thin,
)
from pcenhance.training.upsample_surface import TrainablePointOps, TrainableSurface
from pcenhance.upsampling.allotment import Density
from pcenhance.upsampling.network import KIND, ExactPointOps
from pcenhance.upsampling.npm import draw_codes
from pcenhance.upsampling.patches import Patches
from pcenhance.upsampling.positions import dense_positions
from pcenhance.upsampling.slices import at_once
from pcenhance.upsampling.spacing import HEXAGONAL
from pcenhance.upsampling.spans import Spans
from pcenhance.upsampling.surface import Surface

_CROPS = 4
_CROP_POINTS = 512
_JUDGED = 0.75  # of a crop: its rim lacks neighbours that the whole cloud has
_THINNINGS = 4  # of each dense cloud
_CLOUDS_PER_LINES = 25
_SCAN_SHARE = 0.15  # of the crops, where there are meshes too: a scan is a noisy teacher
_EDGE = 3  # of FEM's channels, which are the bare edge
_COPIES = 6
_PROJECTED = 3  # of a point's copies
_APART = 10.0  # between the crops of a batch, each of which is within the unit ball


@dataclass(frozen=True)
class Recipe:
    """The modules in use and the weights of Eq. 6. Ablations change one at a time."""

    fem: bool = True
    noise: bool = True
    global_shape: float = 0.1
    local_structure: float = 0.01
    uniform: float = 0.05
    fidelity: float = 1.0


@dataclass(frozen=True, eq=False)
class _Batch:
    """Crops side by side as one cloud. The arrays have a row for each of `judged`."""

    patches: Patches
    sources: list[tuple[Dense, np.ndarray, slice]]
    """Each crop's dense cloud, how far it was moved, and its part of `judged`."""
    judged: np.ndarray
    areas: np.ndarray
    cells: np.ndarray

    def closest(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`Dense.closest` for (judged, r, 3) positions, as (judged × r, 3) arrays."""
        places, normals = [], []
        for dense, shift, rows in self.sources:
            place, normal = dense.closest(xyz[rows].reshape(-1, 3) - shift)
            places.append(place + shift)
            normals.append(normal)
        return np.concatenate(places), np.concatenate(normals)


class UpsampleTask:
    """Learns from the meshes and clouds under `folder`. A mesh only serves to sample clouds."""

    def __init__(
        self, folder: Path, device: torch.device, seed: int, recipe: Recipe | None = None
    ) -> None:
        paths = data_files(folder)
        held_out = validation_files(paths)
        self._device, self._seed = device, seed
        self._sampled: list[Dense] = []
        self._scanned: list[Dense] = []
        self._validation: list[Dense] = []
        for index, path in enumerate(paths):
            clouds = load_dense(path, np.random.default_rng([seed, index]))
            if path in held_out:
                self._validation.append(clouds[0])
            if path not in held_out or len(held_out) == len(paths):
                is_mesh = path.suffix.lower() in MESH_SUFFIXES
                (self._sampled if is_mesh else self._scanned).extend(clouds)
        for index in range(len(self._sampled) // _CLOUDS_PER_LINES):
            self._sampled.append(scan_lines(np.random.default_rng([seed, index])))
        self._thinned: dict[tuple[int, int, int], Sparse] = {}
        self.restart(recipe or Recipe())

    def restart(self, recipe: Recipe) -> None:
        """Begin again with a new network, keeping the prepared clouds."""
        torch.manual_seed(self._seed)
        self._recipe = recipe
        self._ops = TrainablePointOps(self._device, fast_dtype(self._device))
        self.network: torch.nn.Module = self._ops
        with torch.no_grad():
            self.loss(np.random.default_rng(0))  # which creates the layers

    def loss(self, rng: np.random.Generator) -> Tensor:
        batch, recipe = self._batch(rng), self._recipe
        origins, spacing = batch.patches.xyz[batch.judged], batch.patches.spacing[batch.judged]
        surface = TrainableSurface(self._ops, batch.patches, None if recipe.fem else _EDGE)
        counts = np.full(len(batch.judged), _COPIES)
        parents = np.repeat(np.arange(len(counts)), counts)
        codes = draw_codes(counts, surface.deviations[batch.judged], int(rng.integers(1 << 62)))
        codes[:, 2:] *= recipe.noise
        offsets = surface.offsets(batch.judged[parents], codes).view(-1, _COPIES, 3)
        copies = self._put(origins)[:, None] + offsets * self._put(spacing)[:, None, None]
        flat = copies.flatten(0, 1)
        tree = KDTree(flat.detach().cpu().numpy())
        expected = HEXAGONAL * np.sqrt(np.maximum(batch.areas, 0.1 * spacing**2) / _COPIES)
        # Eq. 8's sampler g takes one copy of each point.
        thinned = copies[np.arange(len(copies)), rng.integers(_COPIES, size=len(copies))]
        shapes = [
            losses.global_shape(self._put(origins[rows]), thinned[rows])
            for _, _, rows in batch.sources
        ]
        return (
            recipe.global_shape * torch.stack(shapes).mean()
            + recipe.local_structure * losses.local_structure(flat, tree, rng)
            + recipe.uniform * losses.uniform(flat, tree, self._put(expected[parents]))
            + recipe.fidelity * self._cell_loss(batch, surface, offsets)
            + recipe.fidelity * self._projection_loss(batch, surface, copies, rng)
        )

    def validate(self) -> Mapping[str, float]:
        """Means × 1000 over the held-out clouds, thinned 16 times and upsampled again."""
        figures, ops = [], ExactPointOps(self._model(), CpuDevice(1))
        for dense in self._validation:
            rng = np.random.default_rng(0)
            count = max(len(dense.xyz) // 16, 256)
            sparse = eliminate(rng.permutation(dense.xyz)[: 5 * count], count, dense.areas.sum())
            surface = Surface(ops, Patches.of(sparse))
            spans = Spans.of(surface.patches, None, at_once)
            xyz = dense_positions(surface, spans, Density(4 * count), np.ones(len(sparse), bool), 0)
            shape = shape_metrics(dense.xyz, xyz)
            off = np.linalg.norm(xyz - dense.closest(xyz)[0], axis=1).mean()
            figures.append((shape.cd, shape.hd, off))
        means = 1000 * np.mean(figures, axis=0)
        return dict(zip(("cd", "hd", "point_to_plane"), means.tolist(), strict=True))

    def export(self) -> bytes:
        return self._model().to_bytes()

    def _model(self) -> Model:
        """What an ablation hid in training gets no weight, so that it stays hidden."""
        with torch.no_grad():
            for name, layer in self._ops.layers.items():
                if name.startswith("fem") and name.endswith("encode") and not self._recipe.fem:
                    layer.get_parameter("weight")[:, _EDGE:] = 0
                if name == "npm/code" and not self._recipe.noise:
                    layer.get_parameter("weight")[:, 2:] = 0
        return Model(KIND, {}, self._ops.export(), {})

    def _cell_loss(self, batch: _Batch, surface: TrainableSurface, offsets: Tensor) -> Tensor:
        """How well each point knows its cell: its shape, its area and its normal."""
        origins, spacing = batch.patches.xyz[batch.judged], batch.patches.spacing[batch.judged]
        cells = self._put((batch.cells - origins[:, None]) / spacing[:, None, None])
        shape = losses.chamfer(offsets, cells).clamp(max=5) * self._put(batch.areas > 0)
        area = losses.deviance(surface.log_areas[batch.judged], self._put(batch.areas / spacing**2))
        targets = self._put(batch.closest(origins)[1])
        tilts = [losses.misalignment(normals[batch.judged], targets) for normals in surface.normals]
        return 0.3 * shape.mean() + area.mean() + 0.3 * torch.stack(tilts).mean()

    def _projection_loss(
        self, batch: _Batch, surface: TrainableSurface, copies: Tensor, rng: np.random.Generator
    ) -> Tensor:
        # Starts come from the network's own points: jittered true ones would give the answer away.
        starts = copies.detach().cpu().numpy()[:, -_PROJECTED:].astype(np.float64)
        spacing = np.repeat(batch.patches.spacing[batch.judged], _PROJECTED)[:, None]
        jitter = spacing * rng.uniform(0, 0.25, spacing.shape) * rng.normal(size=(len(spacing), 3))
        starts += jitter.reshape(starts.shape)
        places, targets = batch.closest(starts)
        starts = starts.reshape(-1, 3)
        moves, normals, doubts = surface.project(starts, np.repeat(batch.judged, _PROJECTED))
        errors = (moves - self._put(places - starts)) / self._put(spacing)
        planes = self._put(targets)
        tilt = losses.misalignment(normals, planes)
        landings = starts + moves.detach().cpu().numpy()
        misses = landings - batch.closest(landings.reshape(-1, _PROJECTED, 3))[0]
        doubt = losses.deviance(doubts.log(), losses.length(self._put(misses / spacing)))
        return (3 * losses.point_to_plane(errors, planes) + 0.1 * tilt + 0.5 * doubt).mean()

    def _batch(self, rng: np.random.Generator) -> _Batch:
        crops: list[np.ndarray] = []
        sources, judged, areas, cells = [], [], [], []
        first = 0
        for index in range(_CROPS):
            dense, sparse = self._pair(rng)
            rows = ball(sparse.xyz, _CROP_POINTS, rng)
            inner = rows[: int(len(rows) * _JUDGED)]
            shift = np.array([_APART * index, 0, 0])
            judged.append(sum(map(len, crops)) + np.arange(len(inner)))
            crops.append(sparse.xyz[rows] + shift)
            sources.append((dense, shift, slice(first, first := first + len(inner))))
            areas.append(sparse.areas[inner])
            cells.append(dense.xyz[sparse.cells[inner]] + shift)
        joined: Sequence[np.ndarray] = [np.concatenate(parts) for parts in (judged, areas, cells)]
        return _Batch(Patches.of(np.concatenate(crops)), sources, *joined)

    def _pair(self, rng: np.random.Generator) -> tuple[Dense, Sparse]:
        scan = not self._sampled or bool(self._scanned and rng.random() < _SCAN_SHARE)
        clouds = self._scanned if scan else self._sampled
        key = int(scan), int(rng.integers(len(clouds))), int(rng.integers(_THINNINGS))
        dense = clouds[key[1]]
        if key not in self._thinned:
            self._thinned[key] = thin(dense, np.random.default_rng([self._seed, *key]))
        return dense, self._thinned[key]

    def _put(self, array: np.ndarray) -> Tensor:
        return self._ops.put(array)
