"""Workers of a Dask cluster. Files travel to them and back, so they need no shared disk."""

import hashlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pcenhance.batch.workers import WorkerError, Workers

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
CONNECT_SECONDS = 10
WORKER_SECONDS = 60


@contextmanager
def connect(address: str, jobs: int | None, threads: int | None) -> Iterator[Workers]:
    """At most `jobs` files are under way at once, on `threads` threads each."""
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError as error:
        raise WorkerError('a cluster needs Dask: pip install ".[cluster]"') from error
    try:
        get_address_host_port(address)  # a client that fails on this hangs the exit
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        cluster = _Cluster(client, address, jobs)
        cluster.check_workers()
        yield Workers(cluster, cluster.slots, threads or 1, remote=True)


@cache
def release() -> str:
    """What two installations must share to write the same bytes."""
    digest = hashlib.sha256()
    for path in sorted((Path(__file__).parent.parent / "weights").glob("*.safetensors")):
        digest.update(path.read_bytes())
    return f"pcenhance {metadata.version('pcenhance')} with weights {digest.hexdigest()[:8]}"


class _Cluster(Executor):
    def __init__(self, client: "Client", address: str, jobs: int | None) -> None:
        self._client, self._address, self._jobs = client, address, jobs
        self._executor = client.get_executor(pure=False)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        with self._in_touch():  # each call is checked too, since workers may join later
            return self._executor.submit(_if_release, release(), fn, *args, **kwargs)

    def slots(self) -> int:
        deadline = time.monotonic() + WORKER_SECONDS
        with self._in_touch():
            while not (threads := sum(self._client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise WorkerError(
                        f"the scheduler at {self._address} has had no workers for "
                        f"{WORKER_SECONDS} s: start some with `dask worker {self._address}`"
                    )
                time.sleep(0.2)
        return self._jobs or 2 * threads  # a worker's next file arrives while it works

    def check_workers(self) -> None:
        self.slots()
        with self._in_touch():
            answers = self._client.run(_if_release, release(), int, on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, WorkerError):
                raise WorkerError(f"{worker}: {answer}")
            if isinstance(answer, Exception) and not isinstance(answer, OSError):  # not just gone
                raise WorkerError(f"{worker}: the worker cannot run {release()}: {answer}")

    @contextmanager
    def _in_touch(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise WorkerError(f"lost the scheduler at {self._address}") from error
            raise


def _if_release(wanted: str, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    if release() != wanted:
        raise WorkerError(f"the worker has {release()}: install {wanted} there")
    return fn(*args, **kwargs)
