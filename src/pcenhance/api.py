"""`encode`, `decode`, `open` and their like, as programs call them."""

import io
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from pcenhance.arrays import CloudLike, as_cloud
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io.output import PathLike
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.settings import Settings
from pcenhance.pipeline.toolkit import Toolkit, default_toolkit

if TYPE_CHECKING:  # each function loads only what it needs
    from pcenhance.metrics import Quality
    from pcenhance.pipeline.decoder.reading import Stream
    from pcenhance.pipeline.describing import Description
    from pcenhance.pipeline.verifying import Verdict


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
    max_error: float | str | None = None,
    precision: Mapping[str, float | str] | None = None,
    order: str | None = None,
    enhance: str = "all",
    voxel_size: float | None = None,
    drop: Collection[str] = (),
    only: Collection[str] | None = None,
    toolkit: Toolkit | None = None,
    progress: Progress = unwatched,
) -> bytes:
    """A stream of a cloud, or of (N, 3) positions. The settings are those of `pcenhance encode`."""
    from pcenhance.pipeline.encoder import encoding
    from pcenhance.pipeline.encoder.task import Task
    from pcenhance.pipeline.source import Source

    settings = Settings(
        codec=codec,
        quality=quality,
        target_bpp=target_bpp,
        target_size=target_size,
        rate=rate,
        scale=scale,
        qp=qp,
        lossless=lossless,
        max_error=max_error,
        precision=precision or {},
        order=order,
        enhance=enhance,
        voxel_size=voxel_size,
        drop=drop,
        only=only,
    )
    whole, file = as_cloud(cloud), io.BytesIO()
    source = Source(lambda: [whole], drop, only)
    encoding.encode(
        Task(source, settings, toolkit or default_toolkit(), progress, len(whole)), file
    )
    return file.getvalue()


def decode(
    data: bytes, *, toolkit: Toolkit | None = None, progress: Progress = unwatched
) -> PointCloud:
    """The cloud in a stream."""
    return open(bytes(data), toolkit=toolkit).read(progress=progress)


def describe(data: bytes) -> "Description":
    """What a stream says about itself, without decoding it."""
    return open(bytes(data)).describe()


def open(
    stream: PathLike | bytes, *, toolkit: Toolkit | None = None, salvage: bool = False
) -> "Stream":
    """A stream's file or bytes, to read in parts. `salvage` passes over damaged chunks."""
    from pcenhance.pipeline.decoder.opening import open_stream

    try:
        file: BinaryIO = (
            io.BytesIO(stream) if isinstance(stream, bytes) else Path(stream).open("rb")  # noqa: SIM115
        )
    except OSError as error:
        raise InputError(f"cannot read {stream!s}: {error.strerror}") from error
    try:
        if not file.seekable():  # a named pipe
            with file:
                file = io.BytesIO(file.read())
        return open_stream(file, toolkit or default_toolkit(), salvage=salvage)
    except BaseException:
        file.close()
        raise


def verify(
    stream: PathLike | bytes,
    source: CloudLike | PathLike | None = None,
    *,
    columns: Sequence[str] | str | None = None,
    drop: Collection[str] = (),
    only: Collection[str] | None = None,
    toolkit: Toolkit | None = None,
    progress: Progress = unwatched,
) -> "Verdict":
    """Raise unless a stream decodes and, given its source, keeps its promise."""
    from pcenhance.io import read_parts
    from pcenhance.pipeline import verifying
    from pcenhance.pipeline.source import PART_ROWS, Source

    def parts() -> Iterable[PointCloud]:
        if isinstance(source, str | os.PathLike):
            return read_parts(source, PART_ROWS, columns=columns)
        return [] if source is None else [as_cloud(source)]

    with open(stream, toolkit=toolkit) as opened:
        return verifying.verify(
            opened, None if source is None else Source(parts, drop, only), progress
        )


def evaluate(
    reference: CloudLike,
    decoded: CloudLike,
    *,
    peak: float | None = None,
    d2: bool = True,
    perceptual: bool = False,
) -> "Quality":
    """Compare two clouds in the same frame. `peak` is that of the geometry PSNRs."""
    from pcenhance import metrics

    return metrics.evaluate(
        as_cloud(reference), as_cloud(decoded), peak=peak, d2=d2, perceptual=perceptual
    )


def upsample(
    cloud: CloudLike,
    ratio: float | None = None,
    *,
    spacing: float | None = None,
    keep_input: bool = False,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    weights: PathLike | None = None,
    progress: Progress | None = None,
) -> PointCloud:
    """round(ratio × N) points, or one for each `spacing` squared, spread over the cloud's surface
    with all that it carries. `weights` is a file from `pcenhance train upsample`."""
    from pcenhance.pipeline.source import Source
    from pcenhance.pipeline.upsampler import Upsampling
    from pcenhance.upsampling.network import open_network
    from pcenhance.upsampling.request import Request

    request, ops = Request(ratio, spacing, keep_input, seed), open_network(weights, device, threads)
    parts = Upsampling(Source.of(as_cloud(cloud)), request, ops, progress or unwatched)
    return PointCloud.joined(list(parts))
