"""The cores and the memory that this process may use."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pcenhance.errors import InputError
from pcenhance.threads import available_cores

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_ALWAYS_FITS = 1 << 27  # bytes


def usable_cores() -> int:
    """A container sees every core of its host, whatever share of them it may use."""
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([available_cores(), *(math.ceil(quota / period) for quota, period in quotas)])


def free_memory() -> int:
    import psutil

    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    if sys.platform == "linux":  # as set by `ulimit -v`
        process = psutil.Process()
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append([most - process.memory_info().vms])
    return min([psutil.virtual_memory().available, *(limit for (limit,) in limits)])


def require_memory(size: int, what: str, cure: str) -> None:
    """Refuse what cannot fit, before it is allocated."""
    if size > _ALWAYS_FITS and size > (free := free_memory()):
        raise InputError(
            f"{what} need {size / 1e9:.3g} GB of memory, and {free / 1e9:.3g} GB is free: {cure}"
        )


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for our control group and each above it that sets a limit.

    Version 2 of Linux's control groups has one tree, whose controller is "".
    """
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                for folder in own, *own.parents:
                    with suppress(OSError):
                        files = [_CGROUPS / controller / folder / name for name in names]
                        words = " ".join(file.read_text() for file in files).split()
                        if all(word.isdigit() for word in words):  # not "max" or -1
                            yield [int(word) for word in words]
