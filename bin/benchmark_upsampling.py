#!/usr/bin/env python3
"""Measure the upsampler. The tables in docs/upsampling.md come from this script."""

import resource
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance import io, upsample
from pcenhance.cloud import PointCloud
from pcenhance.metrics.shape import in_unit_ball, point_to_face, shape_metrics

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    truth: str


CASES = (
    Case("4×", "input_2048", "gt_8192"),
    Case("16×", "input_2048", "gt_32768"),
    Case("4×, irregular", "input_2048_random", "gt_8192"),
)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("data", type=FOLDER)
@click.option("--weights", type=FILE)
@click.option("--moved", is_flag=True, help="Rotate, scale and move each input, and undo it after.")
@click.option("--each", is_flag=True, help="Print every shape's figures.")
def quality(data: Path, weights: Path | None, moved: bool, each: bool) -> None:
    """Means × 1000 over DATA/pairs/NAME.npz and DATA/meshes/NAME.off."""
    click.echo("| | CD | HD | P2F | JSD |\n|---|---|---|---|---|")
    for case in CASES:
        figures = []
        for index, path in enumerate(sorted((data / "pairs").glob("*.npz"))):
            with np.load(path) as pair:
                source, truth = pair[case.source], pair[case.truth]
            matrix, shift = _pose(index) if moved else (np.eye(3), np.zeros(3))
            cloud = PointCloud(source @ matrix + shift)
            xyz = upsample(cloud, len(truth) / len(source), weights=weights).xyz
            xyz = (xyz - shift) @ np.linalg.inv(matrix)
            shape = shape_metrics(truth, xyz)
            p2f = point_to_face(xyz, data / "meshes" / f"{path.stem}.off")
            figures.append(1000 * np.array([shape.cd, shape.hd, p2f, shape.jsd]))
            if each:
                _row(f"{case.name}, {path.stem}", *figures[-1])
        _row(case.name, *np.mean(figures, axis=0))


@main.command()
@click.argument("sweeps", type=FILE, nargs=-1)
@click.option("--weights", type=FILE)
def scans(sweeps: tuple[Path, ...], weights: Path | None) -> None:
    """Strays and a floor's rings, both simulated; then each KITTI sweep with half its rings."""
    rng = np.random.default_rng(0)
    ball = rng.normal(size=(2048, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    xyz = upsample(np.vstack([ball, rng.uniform(-2, 2, (60, 3))]), 16, weights=weights).xyz
    off = np.count_nonzero(np.abs(np.linalg.norm(xyz, axis=1) - 1) > 0.04)  # half a spacing
    _row("Points off the surface for each stray, 16×", off / 60)

    click.echo("\n| Distance left, as a share of the input's | RMS | Mean | Median |")
    radii = 1.7 / np.tan(np.radians(np.linspace(5, 25, 16)))
    rings = np.outer(radii, np.exp(2j * np.pi * np.arange(900) / 900)).ravel()
    given = np.stack([rings.real, rings.imag, rng.normal(0, 0.005, len(rings))], axis=1)
    floor = rng.uniform(-20, 20, (40_000, 3)) * [1, 1, 0]
    floor = floor[np.abs(np.hypot(*floor.T[:2]) - (radii[0] + radii[-1]) / 2) < np.ptp(radii) / 2]
    _left("A floor of 16 rings, 16×", floor, given, upsample(given, 16, weights=weights).xyz)
    for path in sweeps:
        xyz = io.read(path).xyz.astype(np.float64)
        turned = np.arctan2(xyz[:, 1], xyz[:, 0]) % (2 * np.pi)  # KITTI stores ring after ring
        starts = np.flatnonzero(np.diff(turned) < -np.pi) + 1
        starts = starts[np.diff(starts, prepend=0) > 100]
        odd = np.searchsorted(starts, np.arange(len(xyz)), "right") % 2 == 1
        dense = upsample(xyz[~odd], 4, weights=weights).xyz
        _left(f"{path.stem}, half of {len(starts) + 1} rings, 4×", xyz[odd], xyz[~odd], dense)


@main.command()
@click.argument("scan", type=FILE)
@click.option("--threads", default=2, show_default=True, help="For SCAN.")
def timing(scan: Path, threads: int) -> None:
    """Time 2,048 points on one CPU thread, then SCAN at 4×. Start-up is left out."""
    large = io.read(scan)
    small = large.take(np.random.default_rng(0).permutation(len(large))[:2048])
    small = PointCloud(in_unit_ball(small.xyz))
    upsample(small, 2, device="cpu")
    click.echo("| | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|")
    for ratio in (4, 16):
        _timed(f"2,048 points, {ratio}×, one thread", small, ratio, 1)
    _timed(f"{scan.stem}, {len(large):,} points, 4×, {threads} threads", large, 4, threads)


@main.command()
@click.argument("data", type=FOLDER)
@click.option("--steps", default=500, show_default=True)
def ablations(data: Path, steps: int) -> None:
    """Train briefly on DATA without each part in turn, and print the validation figures."""
    import torch

    from pcenhance.training.loop import Schedule, fit
    from pcenhance.training.upsample import Recipe, UpsampleTask

    task = UpsampleTask(data, torch.device("cpu"), 0)
    whole = Recipe()
    recipes = {
        "Everything": whole,
        "Everything, with other batches": whole,
        "No FEM": replace(whole, fem=False),
        "No Gaussian noise": replace(whole, noise=False),
        "No global shape loss": replace(whole, global_shape=0),
        "No local structure loss": replace(whole, local_structure=0),
        "No uniform loss": replace(whole, uniform=0),
    }
    click.echo("| | CD | HD | Point to plane |\n|---|---|---|---|")
    for name, recipe in recipes.items():
        task.restart(recipe)
        with TemporaryDirectory() as folder:
            schedule = Schedule(0, steps, seed=int(name.endswith("batches")))
            outcome = fit(task, schedule, Path(folder) / "checkpoint")
        _row(name, *outcome.validation.values())


def _left(name: str, truth: np.ndarray, sparse: np.ndarray, dense: np.ndarray) -> None:
    before, after = (KDTree(xyz).query(truth)[0] for xyz in (sparse, dense))
    measures = np.linalg.norm, np.mean, np.median
    _row(name, *(measure(after) / measure(before) for measure in measures))


def _pose(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A rotation with a scale of 0.01 to 1000, and a shift of about a million."""
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    return turn * np.linalg.det(turn) * 10 ** rng.uniform(-2, 3), rng.normal(0, 1e6, 3)


def _timed(name: str, cloud: PointCloud, ratio: float, threads: int) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    upsample(cloud, ratio, device="cpu", threads=threads)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB
    _row(name, time.perf_counter() - wall, time.process_time() - cpu, peak)


def _row(name: str, *figures: float) -> None:
    click.echo(f"| {name} | " + " | ".join(f"{figure:.4g}" for figure in figures) + " |")


if __name__ == "__main__":
    main()
