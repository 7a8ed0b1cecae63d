"""A cloud made ready for a benchmark: as it is, and as the voxels that every method can take."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.codecs.tmc13.anchor import is_sparse
from pcenhance.errors import InputError
from pcenhance.grid import morton
from pcenhance.grid.merging import merge
from pcenhance.grid.spacing import spacing
from pcenhance.grid.units import SAME, axis_scales
from pcenhance.metrics import Reference, default_peak
from pcenhance.metrics.colour import real_range
from pcenhance.metrics.matching import is_integral
from pcenhance.report.results import Cloud, Input, printable


@dataclass(frozen=True, eq=False)
class Subject:
    about: Cloud
    whole: PointCloud
    raw: PointCloud
    voxels: PointCloud | None

    @classmethod
    def of(cls, name: str, cloud: PointCloud) -> "Subject":
        """All but `whole` have only positions and colours, since the anchors code no more."""
        if not len(cloud):
            raise InputError(f"{name} has no points")
        raw = PointCloud(cloud.xyz, cloud.rgb, lattice=cloud.lattice, metres=cloud.metres)
        scales = axis_scales(cloud)
        xyz, size = _on_grid(cloud.xyz if scales == SAME else cloud.xyz * scales)
        voxels, planar = None, True
        if xyz.max() < morton.EXTENT:
            merged = merge(xyz)
            planar = is_sparse(merged.voxels)
            rgb = None if raw.rgb is None else real_range(raw.rgb).to_8bit(raw.rgb)
            if len(merged.voxels) == len(raw) and np.array_equal(xyz, raw.xyz):
                raw = voxels = PointCloud(xyz.astype(np.float32), rgb)
            else:
                rgb = None if rgb is None else merged.mean_colours(rgb)
                voxels = PointCloud(morton.to_xyz(merged.voxels).astype(np.float32), rgb)
        about = Cloud(
            name=printable(name),
            coloured=raw.rgb is not None,
            raw=_input(raw),
            voxels=None if voxels is None else _input(voxels),
            whole=_input(cloud),
            voxel_size=size,
            planar=planar,
        )
        return cls(about, cloud, raw, voxels)

    def cloud(self, *, raw: bool, colour: bool) -> PointCloud:
        cloud = self.raw if raw else self.voxels
        if cloud is None:
            raise InputError(
                f"on a grid of half its spacing it is over {morton.EXTENT:,} voxels wide, which "
                "plain TMC13 cannot take: remove its far points, or use --sweep margin"
            )
        return cloud if colour else replace(cloud, rgb=None)

    def reference(self, *, raw: bool) -> Reference:
        return self._raw_reference if raw else self._voxel_reference

    @cached_property
    def _raw_reference(self) -> Reference:
        return Reference(self.raw)

    @cached_property
    def _voxel_reference(self) -> Reference:
        return Reference(self.cloud(raw=False, colour=True))


def digest(cloud: PointCloud) -> str:
    """Names a cloud's contents."""
    xyz, rgb, properties = cloud.rows()
    found = hashlib.sha256(repr((cloud.lattice, list(properties), cloud.width)).encode())
    for _, value in sorted(cloud.metadata.items()):
        found.update(value)
    for array in (xyz, rgb, *properties.values()):
        if array is not None:
            found.update(f"{array.dtype.str}{array.shape}".encode())
            found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()[:24]


def _on_grid(xyz: np.ndarray) -> tuple[np.ndarray, float]:
    """Whole coordinates from 0 up, as floats, and the size of their step."""
    wide = xyz.astype(np.float64)
    integral = is_integral(xyz)
    if integral and wide.min() >= 0 and wide.max() < morton.EXTENT:
        return wide, 1.0
    with np.errstate(over="ignore"):
        wide -= wide.min(axis=0)
        if integral and wide.max() < morton.EXTENT:
            return wide, 1.0
        size = spacing(xyz.astype(np.float64)).median / 2
        return np.rint(wide / size), size


def _input(cloud: PointCloud) -> Input:
    return Input(digest(cloud), len(cloud), default_peak(cloud.xyz))
