"""Pictures of clouds, made with no display."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pykdtree.kdtree import KDTree

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.grid.projection import COVER, Camera, Projection, project, spacing
from pcenhance.grid.units import SAME, axis_scales
from pcenhance.metrics.colour import matching_range, real_range
from pcenhance.report.framing import View, frame

__all__ = ["View", "comparison", "side_by_side"]

_DEFAULT = View()
_PAPER, _INK = (255, 255, 255), (40, 40, 40)
_CLAY = np.array([185, 196, 212])
_LIGHT = np.array([-0.35, -0.45, 0.82])  # right, down and at the viewer
_HEAT = np.array([[222, 226, 232], [250, 205, 90], [235, 110, 45], [175, 25, 70], [50, 10, 80]])
_FEW = 200  # points, which form no surface and are drawn as dots
_DOT, _LARGEST_DISC = 0.01, 0.15  # radii, in longer sides of a panel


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
        return _coloured(reference, *_projections([reference], view))
    unit = "the cloud's units" if axis_scales(reference) == SAME else "the unit of z"
    reference, decoded = _in_common([reference, decoded])
    ours, theirs = _projections([reference, decoded], view)
    errors = np.maximum(
        _distances(reference, ours, decoded), _distances(decoded, theirs, reference)
    )
    covered = ours.covered | theirs.covered
    # Not the largest, or one stray point would leave the rest of the map blank.
    top = float(f"{np.quantile(errors[covered], 0.99) or errors.max():.2g}") if errors.any() else 0
    panels = [_coloured(reference, ours), _coloured(decoded, theirs)]
    panels.append(_picture(_heat(errors / (top or 1)), covered))
    sheet = _sheet(panels, [*labels, f"Distance, in {unit}"], footer=2)
    _draw_scale(sheet, panels[-1], top)
    return sheet


def side_by_side(clouds: Mapping[str, PointCloud], view: View = _DEFAULT) -> Image.Image:
    """A labelled panel for each cloud, all with the first one's camera."""
    if not clouds:
        raise InputError("there is no cloud to draw")
    drawn = _in_common(list(clouds.values()))
    return _sheet(list(map(_coloured, drawn, _projections(drawn, view))), list(clouds))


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


def _projections(clouds: Sequence[PointCloud], view: View) -> list[Projection]:
    camera = frame(clouds[0].xyz, view)
    return [project(cloud.xyz, camera, _radius(cloud, camera)) for cloud in clouds]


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
