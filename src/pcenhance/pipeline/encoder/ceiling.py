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
_FIXED_BYTES, _FIXED_FIELD_BYTES = 64, 8  # in a sample, which do not grow with the cloud
_SCREEN_POINTS = 4000


def lossless_within(task: Task, file: BinaryIO, limit: int) -> Description | None:
    """Put the lossless stream in the file, if it takes no more than `limit` bytes.

    Two estimates, the second dearer than the first, nearly always show that it cannot.
    """
    points, first = task.source.points, task.source.first
    cloud = first if task.keeps_order else task.some_region()
    if len(cloud):
        if _zstandard_bytes(task, cloud) * points > _BEST_OVER_ZSTANDARD * limit:
            return None
        if points > lossless.TRIAL_POINTS:
            size, sample = lossless.trial(task, cloud)
            if _for_each_point(size, sample) * points > _TRIAL_DOUBT * limit:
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
        data = zstandard.compress(b"".join(each.tobytes() for each in steps))
        return _for_each_point(len(data), sample)

    return min(map(size, samples))


def _for_each_point(size: float, sample: PointCloud) -> float:
    fixed = _FIXED_BYTES + _FIXED_FIELD_BYTES * len(sample.properties)
    return (size - fixed) / len(sample)
