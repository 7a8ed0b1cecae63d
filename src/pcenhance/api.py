"""`encode` and `decode` as programs call them."""

from collections.abc import Collection
from fractions import Fraction
from functools import cache

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.pipeline import decode as decoding
from pcenhance.pipeline import encode as encoding
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.settings import Settings
from pcenhance.pipeline.toolkit import Toolkit


def encode(
    cloud: PointCloud | np.ndarray,
    *,
    codec: str = "auto",
    quality: int | None = None,
    target_bpp: float | None = None,
    target_size: int | str | None = None,
    rate: str | None = None,
    scale: Fraction | float | str | None = None,
    qp: int | None = None,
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
    cloud = cloud if isinstance(cloud, PointCloud) else PointCloud(cloud)
    return encoding.encode(cloud, settings, toolkit or _default_toolkit(), progress)


def decode(
    data: bytes, *, toolkit: Toolkit | None = None, progress: Progress = unwatched
) -> PointCloud:
    """The cloud in a stream."""
    return decoding.decode(bytes(data), toolkit or _default_toolkit(), progress)


@cache
def _default_toolkit() -> Toolkit:
    return Toolkit()
