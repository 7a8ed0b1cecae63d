"""One cloud to be encoded, and what is found out about it on the way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

from pcenhance.cloud import PointCloud
from pcenhance.pipeline.progress import Progress, unwatched
from pcenhance.pipeline.regions import Regions
from pcenhance.pipeline.settings import Settings
from pcenhance.pipeline.source import Source
from pcenhance.pipeline.survey import Survey
from pcenhance.pipeline.toolkit import Toolkit
from pcenhance.roles import Role, role_of
from pcenhance.stream.contents import Chunk, Fidelity, Header, Promise, columns_of

SURFACE_POINTS = 1000
"""A cloud with fewer has no surface to speak of."""
REGION_POINTS = 180_000
"""In each tile of a large cloud. Larger ones code a little better, and slow a box down."""
Item = TypeVar("Item")
_LARGEST_REGION = 900_000
_MODEST_POINTS = 5_000_000
"""A voxel cloud of up to so many is decoded in seconds, and so has the largest tiles."""
_SPLAT_PROPERTIES = {"opacity", "scale_0", "rot_0"}


@dataclass(eq=False)
class Task:
    source: Source
    settings: Settings
    toolkit: Toolkit
    progress: Progress = unwatched
    expected_points: int = 0
    """A guess for `progress`, until the source has been read through."""
    _regions: dict[Fraction, Regions] = field(default_factory=dict)

    @cached_property
    def survey(self) -> Survey:
        return Survey.of(self.source)

    @cached_property
    def codec(self) -> str:
        """The one for voxels."""
        return self.toolkit.codec(self.settings.codec).name

    @property
    def is_splats(self) -> bool:
        return self.source.first.properties.keys() >= _SPLAT_PROPERTIES

    @cached_property
    def not_a_picture(self) -> str | None:
        """Why the cloud is lossless by default, if it is."""
        first = self.source.first
        if self.is_splats:
            return "it has Gaussian splats"
        if first.width:
            return "it is organised"
        if first.measured:
            return "it is a measurement"
        if self.survey.measurements:
            return f"it is a measurement with {self.survey.measurements[0]}"
        return "it has so few points" if self.survey.points < SURFACE_POINTS else None

    @cached_property
    def is_plain_voxels(self) -> bool:
        """Whether it is a voxel cloud with only colour, in which order means nothing."""
        first = self.source.first
        others = [name for name in first.properties if role_of(name) is not Role.COLOUR]
        if first.width or others or first.lattice:
            return False
        return self.survey.integral and not self.source.gaps

    @property
    def keeps_order(self) -> bool:
        """When lossless. A bound promises the order, even if the stream turns out exact."""
        settings = self.settings
        if settings.order is not None:
            return settings.order == "keep"
        bounded = not settings.resamples and (settings.max_error is not None or settings.precision)
        return bool(bounded) or not self.is_plain_voxels

    def regions(self, scale: Fraction) -> Regions:
        """For tiles at about that scale."""
        if scale not in self._regions:
            # Coarse tiles are larger, or their fixed costs would outweigh their few cells.
            points = min(max(int(REGION_POINTS / (2 * scale) ** 2), REGION_POINTS), _LARGEST_REGION)
            if self.survey.integral and self.survey.points <= _MODEST_POINTS:
                points = _LARGEST_REGION
            self._regions = {scale: Regions(self.source, self.survey, points, scale)}
        return self._regions[scale]

    def some_region(self) -> PointCloud:
        """Points that lie together, as many as are at hand."""
        regions = self.regions(next(iter(self._regions), Fraction(1)))
        return regions[len(regions) // 2].cloud

    def header(self, promise: Promise) -> Header:
        cloud, ordered = self.source.last, promise.fidelity in (Fidelity.EXACT, Fidelity.ROUNDED)
        metadata = dict(cloud.metadata)
        if promise.fidelity is Fidelity.RESAMPLED:
            metadata = {key: data for key, data in metadata.items() if not key.startswith("exact.")}
        lattice = cloud.lattice if ordered else self.survey.lattice
        return Header(
            columns_of(cloud), promise, metadata, lattice, cloud.measured, cloud.width * ordered
        )

    def watched(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        done = 0
        for chunk in chunks:
            done += chunk.extent.points
            self.progress(min(done / (self.source.points or max(self.expected_points, done, 1)), 1))
            yield chunk

    def counted(self, items: Iterable[Item], count: int) -> Iterator[Item]:
        for done, item in enumerate(items, 1):
            self.progress(done / count)
            yield item
