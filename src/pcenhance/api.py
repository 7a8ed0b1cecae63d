"""`encode`, `decode` and `evaluate` as programs call them."""

from collections.abc import Collection
from fractions import Fraction
from functools import cache

from pcenhance import metrics
from pcenhance.arrays import CloudLike, as_cloud
from pcenhance.cloud import PointCloud
from pcenhance.pipeline import decode as decoding
from pcenhance.pipeline import encode as encoding
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.settings import Settings
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.threads import limited_openmp


def encode(
    cloud: CloudLike,
    *,
    codec: str = "auto",
    quality: int | None = None,
    target_bpp: float | None = None,
    target_size: int | str | None = None,
    rate: str | None = None,
    scale: Fraction | float | str | None = None,
    qp: float | None = None,
    lossless: bool = False,
    enhance: str = "all",
    voxel_size: float | None = None,
    drop: Collection[str] = (),
    only: Collection[str] | None = None,
    toolkit: Toolkit | None = None,
    progress: Progress = unwatched,
) -> bytes:
    """A stream of a cloud, or of (N, 3) positions. The settings are those of `pcenhance encode`."""
    settings = Settings(
        codec=codec,
        quality=quality,
        target_bpp=target_bpp,
        target_size=target_size,
        rate=rate,
        scale=scale,
        qp=qp,
        lossless=lossless,
        enhance=enhance,
        voxel_size=voxel_size,
        drop=drop,
        only=only,
    )
    return encoding.encode(as_cloud(cloud), settings, toolkit or _default_toolkit(), progress)


def decode(
    data: bytes, *, toolkit: Toolkit | None = None, progress: Progress = unwatched
) -> PointCloud:
    """The cloud in a stream."""
    toolkit = toolkit or _default_toolkit()
    with limited_openmp(toolkit.threads):
        return decoding.decode(bytes(data), toolkit, progress)


def evaluate(
    reference: CloudLike,
    decoded: CloudLike,
    *,
    peak: float | None = None,
    d2: bool = True,
    perceptual: bool = False,
) -> metrics.Quality:
    """Compare two clouds in the same frame. `peak` is that of the geometry PSNRs."""
    return metrics.evaluate(
        as_cloud(reference), as_cloud(decoded), peak=peak, d2=d2, perceptual=perceptual
    )


@cache
def _default_toolkit() -> Toolkit:
    return Toolkit()
