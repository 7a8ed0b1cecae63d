"""D1, D2 and colour PSNR by the rules of MPEG's pc_error, with the perceptual measures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcenhance.cloud import PointCloud, all_finite
from pcenhance.colours import ColourRange
from pcenhance.errors import InputError
from pcenhance.grid import morton
from pcenhance.grid.sight import Sight
from pcenhance.grid.units import SAME, axis_scales
from pcenhance.jit import kernel
from pcenhance.metrics.colour import Levels, as_bytes, matching_range, real_range
from pcenhance.metrics.matching import Matches, PointSet, group_means, is_integral, match
from pcenhance.metrics.normals import estimate_normals
from pcenhance.metrics.pcqm import Pcqm
from pcenhance.metrics.properties import Difference, compare
from pcenhance.metrics.views import Views
from pcenhance.roles import normal_names

# pc_error reads positions as float32, which decides the ties of a G-PCC decode at scales such as
# 3/4. Within this reach the same rounding moves a coordinate by under 0.0005 voxels.
_FLOAT32_REACH = 1 << 14
_INT64_REACH = 2.0**52
_BT709 = np.array([[0.2126, 0.7152, 0.0722], [-0.1146, -0.3854, 0.5], [0.5, -0.4542, -0.0458]])


@dataclass(frozen=True)
class Quality:
    """Lengths are in the clouds' own units. A PSNR is in dB, and infinite where nothing differs.

    Each MSE and PSNR is that of the worse direction.
    """

    peak: float
    reference_points: int
    """Duplicates included, as in `decoded_points`."""
    decoded_points: int
    d1_mse: float
    d1_psnr: float
    d2_mse: float | None
    d2_psnr: float | None
    rms_to_decoded: float
    """From the reference's points to the decoded cloud: large where parts are missing."""
    rms_to_reference: float
    """From the decoded points to the reference: large where points stray."""
    hausdorff: float
    see_through: float | None
    """The share of inner pixels that see through the decoded surface, if the reference is one of
    voxels. See `grid.sight`."""
    y_psnr: float | None
    u_psnr: float | None
    v_psnr: float | None
    yuv_psnr: float | None
    """(6 Y + U + V) / 8."""
    pcqm: float | None
    """0 is perfect. Like `iw_ssim`, it needs `perceptual=True` and colour in both clouds."""
    iw_ssim: float | None
    """The project's own approximation of IW-SSIMp. 1 is perfect."""
    normals_estimated: bool
    axis_rms: tuple[float, ...]
    """The offsets to the nearest points along x, y and z, each in that axis's own unit."""
    axis_worst: tuple[float, ...]
    axis_scales: tuple[float, ...]
    """Unless all 1, the axes are in different units, and other lengths are in that of z."""
    colour_range: tuple[float, float] | None
    """What the reference's colours span, which stands for 0 to 255."""
    colour_strays: tuple[int, int] | None
    """The points of each cloud whose colours lie outside that, and are measured as clipped."""
    properties: Mapping[str, Difference]
    missing: tuple[str, ...]
    """The columns that only the reference has; `rgb` is colour."""
    added: tuple[str, ...]
    row_for_row: bool
    """Whether properties were compared with each point's own, and not with the nearest point's."""


class Reference:
    """An original cloud whose search tree and normals are built once, for many comparisons."""

    def __init__(self, cloud: PointCloud, *, peak: float | None = None) -> None:
        self._cloud = cloud
        self._scales = axis_scales(cloud)
        self._points = PointSet(self._positions(cloud, "reference"))
        self.peak = default_peak(self._points.xyz) if peak is None else float(peak)
        if not 0 < self.peak < math.inf:
            raise InputError(f"the peak must be a positive number, not {peak}")

    def evaluate(
        self, decoded: PointCloud, *, d2: bool = True, perceptual: bool = False
    ) -> Quality:
        xyz = self._positions(decoded, "decoded")
        if self._points.is_voxels and xyz.min() > -_FLOAT32_REACH and xyz.max() < _FLOAT32_REACH:
            xyz = xyz.astype(np.float32, copy=False)
        points = PointSet(xyz)
        coloured = self._cloud.rgb is not None and decoded.rgb is not None
        ties = d2 or coloured or bool(self._cloud.properties)
        forward = match(self._points, points, ties=ties)
        backward = match(points, self._points, ties=ties)
        forward_mse, backward_mse = float(forward.squares.mean()), float(backward.squares.mean())
        d1_mse = max(forward_mse, backward_mse)
        d2_mse = self._d2_mse(points, forward, backward) if d2 else None
        y = u = v = yuv = pcqm = iw_ssim = span = strays = None
        if self._cloud.rgb is not None and decoded.rgb is not None:
            levels = Levels.of(
                decoded.rgb, matching_range(decoded.rgb, self._cloud.rgb, self._span)
            )
            span, strays = (self._span.low, self._span.high), (self._levels.strays, levels.strays)
            ours, theirs = self._rgb, points.merge(levels.values)
            errors = np.maximum(_yuv_mse(ours, theirs, forward), _yuv_mse(theirs, ours, backward))
            y, u, v = (_psnr(1, error) for error in errors)
            yuv = (6 * y + u + v) / 8
            if perceptual:
                pcqm = self._pcqm.score(points, as_bytes(theirs), forward)
                iw_ssim = self._views.score(points.xyz, theirs @ _BT709[0])
        offsets = np.maximum(
            _axis_offsets(self._points.xyz, points.xyz, forward.source, forward.target),
            _axis_offsets(points.xyz, self._points.xyz, backward.source, backward.target),
        )
        axis_rms, axis_worst = (offsets / self._scales).tolist()
        columns = compare(self._cloud, decoded, (self._points, points), (forward, backward))
        energy = 3 * self.peak**2
        return Quality(
            peak=self.peak,
            reference_points=len(self._cloud),
            decoded_points=len(decoded),
            d1_mse=d1_mse,
            d1_psnr=_psnr(energy, d1_mse),
            d2_mse=d2_mse,
            d2_psnr=None if d2_mse is None else _psnr(energy, d2_mse),
            rms_to_decoded=math.sqrt(forward_mse),
            rms_to_reference=math.sqrt(backward_mse),
            hausdorff=math.sqrt(max(forward.squares.max(), backward.squares.max())),
            see_through=self._see_through(points.xyz),
            y_psnr=y,
            u_psnr=u,
            v_psnr=v,
            yuv_psnr=yuv,
            pcqm=pcqm,
            iw_ssim=iw_ssim,
            normals_estimated=d2 and self._given_normals is None,
            axis_rms=tuple(axis_rms),
            axis_worst=tuple(axis_worst),
            axis_scales=self._scales,
            colour_range=span,
            colour_strays=strays,
            properties=columns.differences,
            missing=columns.missing,
            added=columns.added,
            row_for_row=columns.row_for_row,
        )

    def _positions(self, cloud: PointCloud, role: str) -> np.ndarray:
        if not len(cloud):
            raise InputError(f"the {role} cloud has no points")
        if self._scales == SAME:
            return cloud.xyz
        return np.subtract(cloud.xyz, self._cloud.xyz[0], dtype=np.float64) * self._scales

    def _see_through(self, xyz: np.ndarray) -> float | None:
        if self._sight is None:
            return None
        return self._sight.see_through(np.floor(xyz + 0.5).clip(-_INT64_REACH, _INT64_REACH))

    @cached_property
    def _sight(self) -> Sight | None:
        xyz = self._points.xyz
        if self._points.is_voxels:
            return Sight(xyz)
        sides = morton.high_corner(xyz) - morton.low_corner(xyz)
        fits = sides.max() < morton.EXTENT and np.abs(xyz[0]).max() < _INT64_REACH
        return Sight(xyz) if fits and is_integral(xyz) else None

    @cached_property
    def _span(self) -> ColourRange:
        assert self._cloud.rgb is not None
        return real_range(self._cloud.rgb)

    @cached_property
    def _levels(self) -> Levels:
        assert self._cloud.rgb is not None
        return Levels.of(self._cloud.rgb, self._span)

    @cached_property
    def _rgb(self) -> np.ndarray:
        return self._points.merge(self._levels.values)

    @cached_property
    def _pcqm(self) -> Pcqm:
        return Pcqm(self._points, as_bytes(self._rgb))

    @cached_property
    def _views(self) -> Views:
        return Views(self._points.xyz, self._rgb @ _BT709[0], is_voxels=self._points.is_voxels)

    @cached_property
    def _given_normals(self) -> np.ndarray | None:
        properties = self._cloud.properties
        if (names := normal_names(properties)) is None:
            return None
        columns = np.stack([properties[name] for name in names], axis=1)
        normals = columns.take(self._points.rows, axis=0)
        if normals.dtype != np.float32:
            normals = normals.astype(np.float64)
        # Some writers fill the columns with zeros, which would make any decode look perfect.
        return normals if normals.any() and all_finite(normals) else None

    @cached_property
    def _normals(self) -> np.ndarray:
        given = self._given_normals
        return estimate_normals(self._points) if given is None else given

    def _d2_mse(self, decoded: PointSet, forward: Matches, backward: Matches) -> float:
        if not (forward.squares.any() or backward.squares.any()):
            return 0.0
        # Decoded points average the normals that they are given, or else those nearest to them.
        pairs = forward.strict_pairs[::-1]
        unreached = np.ones(len(decoded), bool)
        unreached[pairs[0]] = False
        own = backward.strict & unreached[backward.source]
        groups, rows = pairs
        if own.any():
            groups = np.concatenate([groups, backward.source[own]])
            rows = np.concatenate([rows, backward.target[own]])
        normals = group_means(groups, rows, self._normals, len(decoded))
        ours, theirs = self._points.xyz, decoded.xyz
        return max(
            _plane_mse(ours, theirs, normals, forward.source, forward.target),
            _plane_mse(theirs, ours, self._normals, backward.source, backward.target),
        )


def evaluate(
    reference: PointCloud,
    decoded: PointCloud,
    *,
    peak: float | None = None,
    d2: bool = True,
    perceptual: bool = False,
) -> Quality:
    """Compare two clouds in the same frame. Use `Reference` to compare one with many."""
    return Reference(reference, peak=peak).evaluate(decoded, d2=d2, perceptual=perceptual)


def default_peak(xyz: np.ndarray) -> float:
    """2^bits − 1 for non-negative integers, else the bounding box's longest side; never 0."""
    if xyz.min() >= 0 and is_integral(xyz):
        return float(2 ** int(xyz.max()).bit_length() - 1 or 1)
    return max(float(column.max()) - float(column.min()) for column in xyz.T) or 1.0


def _psnr(energy: float, mse: float) -> float:
    return 10 * math.log10(energy / mse) if mse else math.inf


def _yuv_mse(source: np.ndarray, target: np.ndarray, matches: Matches) -> np.ndarray:
    """The MSE of Y, U and V on 0..1, against the tied neighbours' mean, rounded if of bytes."""
    errors = group_means(matches.source, matches.target, target, len(source))
    if target.dtype == np.uint8:
        errors += 0.5
        np.floor(errors, out=errors)
    errors -= source
    return np.diag(_BT709 @ (errors.T @ errors) @ _BT709.T) / (255**2 * len(source))


@kernel
def _axis_offsets(
    xyz: np.ndarray, others: np.ndarray, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """(2, 3) the RMS and the largest offset on each axis. Ties share their point's weight."""
    counts = np.zeros(len(xyz), np.int32)
    for row in source:
        counts[row] += 1
    found = np.zeros((2, 3))
    for pair in range(len(source)):
        for axis in range(3):
            offset = abs(xyz[source[pair], axis] - others[target[pair], axis])
            found[0, axis] += offset * offset / counts[source[pair]]
            found[1, axis] = max(found[1, axis], offset)
    for axis in range(3):
        found[0, axis] = math.sqrt(found[0, axis] / len(xyz))
    return found


@kernel
def _plane_mse(
    xyz: np.ndarray, others: np.ndarray, normals: np.ndarray, source: np.ndarray, target: np.ndarray
) -> float:
    """The mean over `xyz` of the mean squared offset along its tied neighbours' normals."""
    sums = np.zeros(len(xyz))
    counts = np.zeros(len(xyz), np.int32)
    for pair in range(len(source)):
        row, other = source[pair], target[pair]
        offset = 0.0
        for axis in range(3):
            offset += (xyz[row, axis] - others[other, axis]) * normals[other, axis]
        sums[row] += offset * offset
        counts[row] += 1
    return (sums / counts).mean()
