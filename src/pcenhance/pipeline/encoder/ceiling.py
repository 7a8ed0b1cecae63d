"""The lossless stream as the ceiling of any lossy one. Finding it costs little where it is far."""

import shutil
import tempfile
from typing import BinaryIO

import numpy as np
import zstandard

from pcenhance.cloud import PointCloud
from pcenhance.grid.rows import as_bits
from pcenhance.pipeline.describing import Description
from pcenhance.pipeline.encoder import lossless
from pcenhance.pipeline.encoder.task import Task
from pcenhance.pipeline.encoder.voxelised import morton_order, patch_of
from pcenhance.stream.contents import fields_of, values_of

_BEST_OVER_ZSTANDARD = 16
"""How many times smaller than Zstandard's differences a lossless stream is taken never to be."""
_TRIAL_DOUBT = 2  # the same for a trial on a sample
_ALWAYS_TRIED_BYTES = 400  # in a stream so small, the fixed costs decide
_SCREEN_POINTS = 4000


def lossless_within(task: Task, file: BinaryIO, limit: int) -> Description | None:
    """Put the lossless stream in the file, if it takes no more than `limit` bytes.

    Two estimates, the second dearer than the first, nearly always show that it cannot.
    """
    points, first = task.source.points, task.source.first
    if limit > _ALWAYS_TRIED_BYTES and points > lossless.TRIAL_POINTS and len(first):
        cloud = first if task.keeps_order else task.some_region()
        if _zstandard_bytes(task, cloud) * points > _BEST_OVER_ZSTANDARD * limit:
            return None
        if lossless.bytes_a_point(task, cloud) * points > _TRIAL_DOUBT * limit:
            return None
    with tempfile.TemporaryFile(prefix="pcenhance-") as other:
        about = lossless.write_lossless(other, task)
        if about.total_bytes > limit:
            return None
        other.seek(0)
        file.seek(0)
        file.truncate()
        shutil.copyfileobj(other, file)
    return about


def _zstandard_bytes(task: Task, cloud: PointCloud) -> float:
    """For each point, as differences from the row before, in the orders that the coder may use."""
    start = max(len(cloud) - _SCREEN_POINTS, 0) // 2
    samples = [cloud.take(np.arange(start, min(start + _SCREEN_POINTS, len(cloud))))]
    if not task.keeps_order:
        patch = patch_of(cloud, _SCREEN_POINTS)
        samples.append(patch.take(morton_order(patch)))

    def size(sample: PointCloud) -> float:
        steps = [np.diff(as_bits(values)) for values in fields_of(values_of(sample))]
        return len(zstandard.compress(b"".join(each.tobytes() for each in steps))) / len(sample)

    return min(map(size, samples))
