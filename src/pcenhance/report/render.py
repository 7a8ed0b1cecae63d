"""Pictures of clouds, made with no display."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pykdtree.kdtree import KDTree

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.grid.projection import COVER, Camera, Projection, bulk, project, sample, spacing
from pcenhance.grid.rows import row_hashes
from pcenhance.grid.units import SAME, axis_scales
from pcenhance.metrics.colour import matching_range, real_range
from pcenhance.report.framing import SIZES, View, frame

__all__ = ["View", "comparison", "side_by_side"]

_DEFAULT = View()
_PAPER, _INK = (255, 255, 255), (40, 40, 40)
_CLAY = np.array([185, 196, 212])
_LIGHT = np.array([-0.35, -0.45, 0.82])  # right, down and at the viewer
_HEAT = np.array([[222, 226, 232], [250, 205, 90], [235, 110, 45], [175, 25, 70], [50, 10, 80]])
_FEW = 200  # points, which form no surface and are drawn as dots
_DOT, _LARGEST_DISC = 0.01, 0.15  # radii, in longer sides of a panel
_SOLID = 1.15  # the widest spacing of voxels that form a surface; a closed one has 1 or less
_OFF_GRID = 0.05  # of a step, which float32 may cost
_SEAM = 1.001  # so that rounding leaves no line between two voxels


def comparison(
    reference: PointCloud,
    decoded: PointCloud | None = None,
    view: View = _DEFAULT,
    *,
    labels: tuple[str, str] = ("Reference", "Decoded"),
) -> Image.Image:
    """One cloud alone; or two with the same camera, and a map of the distance between them."""
    if decoded is None:
        (reference,) = _in_common([reference])
        (projection,), fineness = _projections([reference], view)
        return _coloured(reference, projection).reduce(fineness)
    unit = "the cloud's units" if axis_scales(reference) == SAME else "the unit of z"
    reference, decoded = _in_common([reference, decoded])
    (ours, theirs), fineness = _projections([reference, decoded], view)
    errors = np.maximum(
        _distances(reference, ours, decoded), _distances(decoded, theirs, reference)
    )
    covered = ours.covered | theirs.covered
    # Not the largest, or one stray point would leave the rest of the map blank.
    top = float(f"{np.quantile(errors[covered], 0.99) or errors.max():.2g}") if errors.any() else 0
    panels = [_coloured(reference, ours), _coloured(decoded, theirs)]
    panels.append(_picture(_heat(errors / (top or 1)), covered))
    panels = [panel.reduce(fineness) for panel in panels]
    sheet = _sheet(panels, [*labels, f"Distance, in {unit}"], footer=2)
    _draw_scale(sheet, panels[-1], top)
    return sheet


def side_by_side(clouds: Mapping[str, PointCloud], view: View = _DEFAULT) -> Image.Image:
    """A labelled panel for each cloud, all with the first one's camera."""
    if not clouds:
        raise InputError("there is no cloud to draw")
    drawn = _in_common(list(clouds.values()))
    projections, fineness = _projections(drawn, view)
    panels = map(_coloured, drawn, projections)
    return _sheet([panel.reduce(fineness) for panel in panels], list(clouds))


def _in_common(clouds: Sequence[PointCloud]) -> list[PointCloud]:
    """With axes in one unit, and colours as bytes on the first one's range."""
    if not all(map(len, clouds)):
        raise InputError("a cloud with no points cannot be drawn")
    scales, first = axis_scales(clouds[0]), clouds[0].rgb

    def colours(rgb: np.ndarray | None) -> np.ndarray | None:
        if rgb is None:
            return None
        if first is None or rgb is first:
            return real_range(rgb).to_8bit(rgb)
        return matching_range(rgb, first, real_range(first)).to_8bit(rgb)

    return [
        PointCloud(cloud.xyz if scales == SAME else cloud.xyz * scales, colours(cloud.rgb))
        for cloud in clouds
    ]


def _projections(clouds: Sequence[PointCloud], view: View) -> tuple[list[Projection], int]:
    """Also how many of their pixels, each way, make one of the picture's."""
    camera = frame(clouds[0].xyz, view)
    if (voxel := _voxel_side(clouds[0].xyz)) is None:
        return [project(cloud.xyz, camera, _radius(cloud, camera)) for cloud in clouds], 1
    # A hole of one voxel must show, so no point outgrows its cube and no pixel outgrows a voxel.
    fineness = min(math.ceil(camera.pixel / voxel), SIZES[1] // view.size)
    width, height = camera.width * fineness, camera.height * fineness
    camera = replace(camera, pixel=camera.pixel / fineness, width=width, height=height)
    half = _SEAM * np.abs(camera.axes[:2]).sum(axis=1).max() / 2  # of a voxel's outline
    largest = _LARGEST_DISC * max(width, height) * camera.pixel
    halves = [min(half * _cube_side(cloud.xyz, voxel), largest) for cloud in clouds]
    pairs = zip(clouds, halves, strict=True)
    return [project(cloud.xyz, camera, radius, square=True) for cloud, radius in pairs], fineness


def _voxel_side(xyz: np.ndarray) -> float | None:
    """The step of the grid on which the points form a surface, if they do."""
    gaps = np.concatenate([np.diff(np.unique(axis)) for axis in bulk(sample(xyz)).T])
    if len(xyz) <= _FEW or not len(gaps):
        return None
    side = float(np.quantile(gaps, 0.5, method="lower"))
    on_grid = np.abs(gaps / side - np.rint(gaps / side).clip(1)).max() < _OFF_GRID
    return side if on_grid and spacing(xyz) <= _SOLID * side else None


def _cube_side(xyz: np.ndarray, voxel: float) -> float:
    """One voxel, or the step of the coarser grid that a codec has left the points on."""
    if len(xyz) <= _FEW or spacing(xyz) <= _SOLID * voxel:
        return voxel
    xyz = xyz[np.unique(row_hashes(xyz.T), return_index=True)[1]]
    gaps = KDTree(np.ascontiguousarray(xyz, np.float64)).query(sample(xyz), k=2)[0][:, 1]
    return max(float(np.median(gaps)), voxel)


def _radius(cloud: PointCloud, camera: Camera) -> float:
    side = max(camera.width, camera.height) * camera.pixel
    covering = COVER * spacing(cloud.xyz) if len(cloud) > _FEW else 0
    return min(covering, _LARGEST_DISC * side) or _DOT * side


def _coloured(cloud: PointCloud, projection: Projection) -> Image.Image:
    """A cloud's own colours exactly, or else its shape by light and shade."""
    if cloud.rgb is None or (cloud.rgb == cloud.rgb[0]).all():
        colours = _shade(projection)[:, :, None] * _CLAY
    else:
        colours = cloud.rgb[projection.rows]
    return _picture(colours, projection.covered)


def _shade(projection: Projection) -> np.ndarray:
    """(H, W) brightness: diffuse light on the depth's slope, darkened beside whatever is nearer."""
    covered, nearness = projection.covered, projection.nearness
    shown = np.count_nonzero(np.diff(np.sort(projection.rows, axis=None)))
    step = round(2 * np.sqrt(covered.sum() / max(shown, 1)))  # spans a few points
    padded = np.pad(np.where(covered, nearness, np.nan), step or 1, constant_values=np.nan)
    height, width = covered.shape
    slope, shadow = np.zeros((2, height, width), np.float32), np.zeros((height, width), np.float32)
    for down, right in np.ndindex(3, 3):
        other = padded[down * step :, right * step :][:height, :width]
        rise = np.nan_to_num(other - nearness) / (step or 1)
        shadow += np.clip(rise - 1.5, 0, 4)
        slope += np.multiply.outer((right - 1, down - 1), np.clip(rise, -3, 3) / 6)
    facing = _LIGHT[2] - _LIGHT[0] * slope[0] - _LIGHT[1] * slope[1]
    facing /= np.sqrt(1 + (slope**2).sum(axis=0))
    return (0.3 + 0.7 * facing.clip(0, 1)) * np.exp(-shadow / 24)


def _distances(cloud: PointCloud, projection: Projection, other: PointCloud) -> np.ndarray:
    """(H, W) the distance from the point that each pixel shows to the other cloud."""
    rows, pixels = np.unique(projection.rows, return_inverse=True)
    tree = KDTree(np.ascontiguousarray(other.xyz, np.float64))
    distances = tree.query(cloud.xyz[rows].astype(np.float64))[0]
    return np.where(projection.covered, distances[pixels], 0)


def _heat(shares: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(_HEAT))
    return np.stack([np.interp(shares, stops, channel) for channel in _HEAT.T], axis=-1)


def _picture(colours: np.ndarray, covered: np.ndarray) -> Image.Image:
    return Image.fromarray(np.where(covered[:, :, None], colours, _PAPER).astype(np.uint8))


def _font(panel: Image.Image) -> tuple[ImageFont.FreeTypeFont | ImageFont.ImageFont, int]:
    """The lettering for panels of this size, and the height of a line of it."""
    size = max(9, max(panel.size) // 40)
    return ImageFont.load_default(size), size * 3 // 2


def _sheet(panels: Sequence[Image.Image], labels: Sequence[str], footer: int = 0) -> Image.Image:
    """The panels in a row under their labels, with `footer` lines of room below."""
    width, height = panels[0].size
    font, line = _font(panels[0])
    gap = line // 3
    size = (width + gap) * len(panels) - gap, height + (1 + footer) * line + gap
    sheet = Image.new("RGB", size, _PAPER)
    draw = ImageDraw.Draw(sheet)
    for place, (panel, label) in enumerate(zip(panels, labels, strict=True)):
        left = place * (width + gap)
        sheet.paste(panel, (left, line + gap))
        text = "".join(letter if letter.isprintable() else "?" for letter in label[-200:])
        while len(text) > 4 and draw.textlength(text, font) > width:
            text = "..." + text[4:]  # file names differ most at their ends
        draw.text((left + width / 2, (line + gap) / 2), text, _INK, font, anchor="mm")
    return sheet


def _draw_scale(sheet: Image.Image, panel: Image.Image, top: float) -> None:
    """The legend, in the footer under the last panel."""
    font, line = _font(panel)
    draw = ImageDraw.Draw(sheet)
    length = panel.width * 7 // 10
    left, middle = sheet.width - (panel.width + length) // 2, sheet.height - line
    if not top:
        draw.text((left + length / 2, middle), "0 at every point shown", _INK, font, anchor="mm")
        return
    bar = np.tile(_heat(np.linspace(0, 1, length)), (line // 2, 1, 1))
    sheet.paste(Image.fromarray(bar.astype(np.uint8)), (left, middle - line * 2 // 3))
    for share, text in ((0, "0"), (0.5, f"{top / 2:g}"), (1, f"{top:g}+")):
        draw.text((left + share * length, middle), text, _INK, font, anchor="mt")
