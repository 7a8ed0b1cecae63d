"""Running a plan: handing files to workers, and collecting what becomes of each."""

import os
import pickle
import secrets
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pcenhance.batch import cluster, local, sizing
from pcenhance.batch.ends import Returned, Source, Target, in_memory
from pcenhance.batch.jobs import Facts, Job, Result
from pcenhance.batch.plan import Plan, Task
from pcenhance.batch.workers import WorkerError, Workers
from pcenhance.errors import InputError, OutputError, PcenhanceError
from pcenhance.io.output import remove_leftovers


@dataclass(frozen=True)
class Outcome:
    source: Path
    target: Path
    status: Literal["done", "skipped", "failed"]
    facts: Facts = field(default_factory=dict)
    error: str = ""


def run(
    plan: Plan, *, jobs: int | None = None, scheduler: str | None = None
) -> Generator[Outcome, None, None]:
    """Each file's outcome as it finishes. Closing the generator stops the workers.

    It raises only what no file could get past, such as a missing `tmc3` or a lost cluster.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"the number of jobs must be at least 1, not {jobs}")
    for task in plan.tasks:
        if task.skip:
            yield Outcome(task.source, task.target.path, "skipped")
    if tasks := [task for task in plan.tasks if not task.skip]:
        with _workers(plan.job, tasks, jobs, scheduler) as workers:
            dispatcher = _Dispatcher(plan.job, workers)
            dispatcher.prepare()
            _make_folder(plan.folder)
            yield from dispatcher.work_through(tasks)
    remove_leftovers(task.target.path for task in plan.tasks)


def _workers(
    job: Job, tasks: Sequence[Task], jobs: int | None, scheduler: str | None
) -> AbstractContextManager[Workers]:
    if scheduler is not None:
        return cluster.connect(scheduler, jobs, job.tools.threads)
    return local.processes(*sizing.share_cores(job, [task.source for task in tasks], jobs))


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"cannot make the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OutputError(f"the folder {folder} is not writable")


class _Dispatcher:
    def __init__(self, job: Job, workers: Workers) -> None:
        self._job, self._workers = job, workers
        job = replace(job, tools=replace(job.tools, threads=workers.threads))
        job = sizing.with_device(job, workers.slots())
        # The token keeps a cluster from using what it found for an earlier batch, such as a tmc3.
        token = secrets.token_hex(8)
        self._packed = pickle.dumps((job.portable() if workers.remote else job, token))

    def prepare(self) -> None:
        """Start the workers side by side, and hear once of what would fail for every file."""
        submit = self._workers.executor.submit
        starting = {submit(_prepare, self._packed) for _ in range(self._workers.slots())}
        while starting:
            for future in self._finished(starting):
                starting.remove(future)
                try:
                    future.result()
                except PcenhanceError:
                    raise
                except Exception as error:
                    raise WorkerError(f"a worker could not start: {_reason(error)}") from error

    def work_through(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        waiting = deque(tasks)
        running: dict[Future[Result], Task] = {}
        while waiting or running:
            slots = self._workers.slots()
            while waiting and len(running) < slots:
                task = waiting.popleft()
                try:
                    running[self._submit(task)] = task
                except (InputError, OutputError) as error:
                    yield _failed(task, error)
            for future in self._finished(set(running)):
                yield _collect(running.pop(future), future)

    def _submit(self, task: Task) -> Future[Result]:
        self._job.check(task.source, task.target)
        ends: tuple[Source, Target] = task.source, task.target
        if self._workers.remote:
            ends = in_memory(task.source), Returned(str(task.target.path), task.target.suffix)
        return self._workers.executor.submit(_run, self._packed, *ends)

    def _finished(self, futures: set[Future]) -> set[Future]:
        done = wait(futures, timeout=1, return_when=FIRST_COMPLETED).done
        if not done or any(future.cancelled() for future in done):
            self._workers.slots()  # it raises if they have nobody to wait for
        return done


def _collect(task: Task, future: Future[Result]) -> Outcome:
    try:
        result = future.result()
        if result.data is not None:
            task.target.put(result.data)
    except Exception as error:  # whatever one file does, the others go on
        return _failed(task, error)
    return Outcome(task.source, task.target.path, "done", result.facts)


def _failed(task: Task, error: Exception) -> Outcome:
    return Outcome(task.source, task.target.path, "failed", error=" ".join(_reason(error).split()))


def _reason(error: Exception) -> str:
    if isinstance(error, PcenhanceError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory: try fewer --jobs"
    if isinstance(error, BrokenExecutor):
        return "the worker was killed, perhaps for lack of memory: try fewer --jobs"
    if isinstance(error, CancelledError):
        return "the cluster cancelled the work"
    return f"{type(error).__name__}: {error}"


# The rest runs in the workers.


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Job:
    """One job object for all of a worker's files, and so one set of loaded models."""
    return pickle.loads(packed)[0]


def _prepare(packed: bytes) -> None:
    _unpacked(packed).prepare()


def _run(packed: bytes, source: Source, target: Target) -> Result:
    return _unpacked(packed).run(source, target)
