"""Decoding a stream written by TMC13 itself, to just what `tmc3` makes of it."""

from pathlib import Path

from pcenhance.cloud import PointCloud
from pcenhance.codecs.tmc13 import process
from pcenhance.codecs.tmc13.survey import Survey
from pcenhance.errors import StreamError, Tmc13Error
from pcenhance.stream.fields import damaged

# Damage can make tmc3 loop or grow for ever. These are many times what a sound stream takes.
BASE_SECONDS = 3
_SECONDS_PER_POINT = 2e-5
_SLOW_SECONDS_PER_POINT = 2e-4
_BASE_BYTES = 2 << 30
_BYTES_PER_POINT = 2048


def decode(program: Path, data: bytes, about: Survey) -> PointCloud:
    """The points in coding order, with float64 positions."""
    slow = not about.exact_cells or any(channel.searches for channel in about.channels.values())
    seconds = about.points * (_SLOW_SECONDS_PER_POINT if slow else _SECONDS_PER_POINT)
    with process.decode(program, data, about.points) as run:
        run.ration(BASE_SECONDS + int(seconds), _BASE_BYTES + _BYTES_PER_POINT * about.points)
        try:
            cloud = run.cloud()
        except Tmc13Error as error:
            raise StreamError(
                f"the G-PCC stream is damaged, or needs another version of tmc3: {error}"
            ) from error
    attributes = (cloud.rgb is not None) + len(cloud.properties)
    if len(cloud) != about.points or attributes != len(about.channels):
        raise damaged("tmc3 did not return the points that its G-PCC headers announce")
    return cloud
