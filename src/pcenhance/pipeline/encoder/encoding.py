"""A cloud to a stream: which kind of stream, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO

from pcenhance.errors import InputError
from pcenhance.pipeline.closeness import Distances
from pcenhance.pipeline.describing import Description
from pcenhance.pipeline.encoder import lossless
from pcenhance.pipeline.encoder.ceiling import lossless_within
from pcenhance.pipeline.encoder.resampling import Resampler
from pcenhance.pipeline.encoder.rounding import Rounding
from pcenhance.pipeline.encoder.task import Task
from pcenhance.pipeline.progress import rising
from pcenhance.pipeline.regions import Region
from pcenhance.pipeline.settings import DEFAULT_QUALITY, NO_LARGER
from pcenhance.pipeline.sharing import in_order
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.roles import RGB, XYZ
from pcenhance.stream.contents import Chunk
from pcenhance.threads import limited_openmp

_NEVER_HELD = ("faces", " texts", " lists")


@dataclass(frozen=True)
class Outcome:
    about: Description
    input_points: int
    left_out: Mapping[str, int]
    notes: tuple[str, ...]
    """The reader's."""
    reason: str | None = None
    """What made it lossless or lossy, if no setting did."""
    distances: Distances | None = None
    """If it is lossy."""


def encode(task: Task, file: BinaryIO) -> Outcome:
    """Write the stream to a seekable file."""
    with limited_openmp(task.toolkit.threads):
        outcome = _encode(replace(task, progress=rising(task.progress)), file)
    task.progress(1)
    return outcome


def _encode(task: Task, file: BinaryIO) -> Outcome:
    settings, source = task.settings, task.source
    if settings.lossless:
        _refuse_unheld(task)
    rounding, reason, distances = Rounding.asked(settings, source.first), None, None
    if settings.resamples:
        about, distances = _resample(task, file, rounding)
    elif rounding != Rounding():
        about, distances = lossless.write_in_order(file, task, rounding)
    elif settings.lossless or settings.order == "keep" or (reason := task.not_a_picture):
        about = lossless.write_lossless(file, task)
    else:
        about, distances = _resample(task, file, rounding)
        reason = "it is a picture"
    if settings.lossless:
        _refuse_unheld(task)  # a file may tell of them only at its end
    # A target has already found the lossless stream larger than any that meets it.
    tried = settings.target_bytes(1) is not None and settings.voxel_size is None
    if not (about.lossless or tried) and (exact := lossless_within(task, file, about.total_bytes)):
        about, reason, distances = exact, NO_LARGER, None
    left_out = dict(source.left_out)
    if about.fidelity == "resampled" and source.gaps:
        left_out["non-finite rows"] = source.gaps
    return Outcome(about, source.points, left_out, source.last.notes, reason, distances)


def _refuse_unheld(task: Task) -> None:
    for name, what in task.source.unheld().items():
        if what.endswith(_NEVER_HELD):
            raise InputError(
                f"the file has {what}, which a stream cannot hold: "
                f"give --drop {name} to keep the rest losslessly"
            )


def _resample(
    task: Task, file: BinaryIO, rounding: Rounding
) -> tuple[Description, Distances | None]:
    settings = task.settings
    if rounding.steps.keys() & {*XYZ, *RGB}:
        raise InputError("a quality or a target sets the precision of position and colour itself")
    if (limit := settings.target_bytes(task.survey.points)) is not None:
        return _meet_target(task, file, limit, rounding)
    scale, qp = settings.scale_and_qp()
    literal = settings.rate or settings.scale is not None or settings.qp is not None
    regions = task.regions(scale)
    resampler = Resampler(
        task,
        scale,
        settings.enhance,
        rounding,
        quality=None if literal else settings.quality or DEFAULT_QUALITY,
        previews=regions.many,
        refines=not literal,
    )

    def code(region: Region, toolkit: Toolkit) -> tuple[list[Chunk], Distances]:
        shapes = resampler.shape(region, toolkit)
        if not regions.many:
            task.progress(0.5)
        return resampler.finish(shapes, qp, toolkit)

    finished = in_order(code, regions, task.toolkit, many=regions.many)
    return resampler.write(file, task.counted(finished, len(regions)))


def _meet_target(
    task: Task, file: BinaryIO, limit: int, rounding: Rounding
) -> tuple[Description, Distances | None]:
    """Lossless if that fits. Then precision is given up, and only then points."""
    from pcenhance.pipeline.encoder import targeting, trading

    if task.settings.voxel_size is None and (about := lossless_within(task, file, limit)):
        return about, None
    if task.survey.measurements or task.is_splats:
        trade = trading.Trade.of(task, rounding)
        solid = task.survey.integral and not (task.source.first.measured or task.is_splats)
        if not solid and task.settings.voxel_size is None and (found := trade.write(file, limit)):
            return found
        rounding = trade.for_properties(limit / 2 if solid else 0)
    attempt = targeting.resample(task, limit, rounding)
    file.seek(0)
    file.truncate()
    file.write(attempt.data)
    return attempt.about, attempt.distances
