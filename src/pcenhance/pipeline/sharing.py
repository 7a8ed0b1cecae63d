"""Sharing the chunks of one cloud among threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from pcenhance.pipeline.toolkit import Toolkit

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    work: Callable[[Item, Toolkit], Result], items: Iterable[Item], toolkit: Toolkit, *, many: bool
) -> Iterator[Result]:
    """The result for each item. `many` items get a thread each, and others all threads in turn.

    Only one item more than there are threads is under way, so memory does not grow.
    """
    if not many or toolkit.threads == 1:
        yield from (work(item, toolkit) for item in items)
        return
    pool, pending = ThreadPoolExecutor(toolkit.threads), deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item, toolkit.serial))
            if len(pending) > toolkit.threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
