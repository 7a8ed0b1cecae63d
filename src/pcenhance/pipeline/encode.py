"""A cloud to a stream."""

from pcenhance.cloud import PointCloud
from pcenhance.grid.voxelising import choose_grid
from pcenhance.pipeline import selection, targeting
from pcenhance.pipeline.draft import Job
from pcenhance.pipeline.progress import Progress, part_of, unwatched
from pcenhance.pipeline.settings import Settings
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.threads import limited_openmp


def encode(
    cloud: PointCloud, settings: Settings, toolkit: Toolkit, progress: Progress = unwatched
) -> bytes:
    lossless = selection.is_lossless(cloud, settings)
    cloud = selection.select(cloud, settings)
    codec = toolkit.codec(settings.codec)
    with limited_openmp(toolkit.threads):
        grid = choose_grid(cloud, settings.voxel_size, lossless=lossless)
        job = Job(
            cloud, grid, codec, toolkit, settings.enhance, refines=settings.quality is not None
        )
        if (limit := settings.target_bytes(len(cloud))) is not None:
            return targeting.encode(job, limit, progress, may_regrid=settings.voxel_size is None)
        scale, qp = (None, None) if lossless else settings.scale_and_qp()
        return job.draft(scale, part_of(progress, 0, 2)).finish(qp, part_of(progress, 1, 2))
