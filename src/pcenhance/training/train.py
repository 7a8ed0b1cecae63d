"""From a folder of data to a weights file."""

import hashlib
import tempfile
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from pcenhance.errors import PcenhanceError, Tmc13Error
from pcenhance.io.output import atomic_output
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.training import health, starting
from pcenhance.training.colour import ColourTask
from pcenhance.training.corpus import load_corpus
from pcenhance.training.guarded import GuardedOps
from pcenhance.training.loop import Outcome, Schedule, Task, fit
from pcenhance.training.octree import OctreeTask
from pcenhance.training.poae import PoaeTask
from pcenhance.training.poge import PogeTask
from pcenhance.training.refinement import RefinementTask

_POSES = 5
_TUNING_RATE = 5e-4  # the rate of a first run would undo what the weights have learned


def train(
    model: str,
    data: Path,
    out: Path,
    schedule: Schedule,
    toolkit: Toolkit,
    cache: Path | None = None,
    *,
    start: Path | None = None,
    force: bool = False,
    progress: Progress = unwatched,
) -> Outcome:
    """`start` is a weights file to begin from, with which the result is then compared.

    A result with a dead or saturated layer is refused, unless that layer was so at the start.
    """
    torch.set_num_threads(toolkit.threads)
    try:
        with tempfile.TemporaryDirectory(prefix="pcenhance-") as scratch:
            task = _task(model, data, cache or Path(scratch), schedule.seed, toolkit)
    except ModuleNotFoundError as error:
        raise PcenhanceError(f'training needs {error.name}: pip install ".[train]"') from error
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    before, excused = None, tuple[str, ...]()
    if start is not None:
        starting.load(task, start)
        before = task.validate()
        if inherited := health.examine(task):
            excused = inherited.dead + inherited.saturated
        if excused and isinstance(task.network, GuardedOps):
            task.network.penalises = False  # it would reshape the layers that work, and revive none
        digest = hashlib.sha256(start.read_bytes()).hexdigest()
        schedule = replace(schedule, rate=min(schedule.rate, _TUNING_RATE), start=digest)
    outcome = fit(
        task,
        schedule,
        checkpoint,
        lambda done, loss: progress(done),
        partial(health.revive, task, excused),
    )
    outcome = replace(outcome, health=health.examine(task))
    if outcome.health:
        outcome.health.require(excused)
    with atomic_output(out, force=force) as file:
        file.write(task.export())
    checkpoint.unlink()
    if start is None:
        return outcome
    starting.load(task, out)  # rounded, as the start was
    return replace(outcome, validation=task.validate(), start=before)


def _task(model: str, data: Path, cache: Path, seed: int, toolkit: Toolkit) -> Task:
    device = torch.device(toolkit.device.name)
    if model == "upsample":
        from pcenhance.training.upsample import UpsampleTask

        return UpsampleTask(data, device, seed)
    if model == "rows":
        from pcenhance.training.rows import RowsTask

        return RowsTask(data, device, seed)
    corpus = load_corpus(data, cache, seed=seed, poses=_POSES)
    if model == "poae":
        codecs = [toolkit.codec("builtin")]
        with nullcontext() if toolkit.tmc3 else suppress(Tmc13Error):
            codecs += [toolkit.codec("tmc13")] * 3  # it leaves PoAE far more to mend
        return PoaeTask(corpus, device, codecs)
    tasks = PogeTask, RefinementTask, OctreeTask, ColourTask
    return next(task for task in tasks if task.kind == model)(corpus, device)
