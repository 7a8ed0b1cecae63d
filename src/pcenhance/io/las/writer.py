"""Writing LAS and LAZ, as the source was laid out or in a layout chosen for the cloud."""

import math
from dataclasses import replace
from typing import BinaryIO

import laspy
import lazrs
import numpy as np
from laspy.point.dims import OLD_LASPY_NAMES, preferred_file_version_for_point_format
from laspy.vlrs.vlrlist import VLRList

from pcenhance.cloud import Lattice, PointCloud, colour_range
from pcenhance.errors import OutputError
from pcenhance.io import columns
from pcenhance.io.columns import RGB, XYZ, Columns
from pcenhance.io.las.layout import TEXT_BYTES, Extra, Layout, unpack

_WITH_COLOUR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_WITHOUT_COLOUR = {coloured: plain for plain, coloured in _WITH_COLOUR.items()} | {8: 6}
_MAX_RECORD_BYTES = 65535
_MAX_EXTRAS = _MAX_RECORD_BYTES // 192  # their descriptions share one record
_MAX_INT = 2**31 - 1
_WKT_FLAG = 0b10000  # a global-encoding bit that point formats from 6 require
_DATE_AT = 90
_FINEST_DIGITS = 30
_MIN_STEPS = 10_000
"""Steps across the middle half of the points, below which rounding would show."""


def write(file: BinaryIO, cloud: PointCloud, suffix: str, ascii: bool) -> None:
    """Write the points, rounded to the file's lattice. Unknown properties become extra bytes."""
    source = unpack(cloud.metadata)
    layout = _layout(cloud, source)
    standard, stored, extras = _place_properties(cloud, layout)
    channels = standard.get("scanner_channel", np.zeros(1))
    if suffix == ".laz" and layout.point_format >= 9 and channels.min() != channels.max():
        # lazrs 0.8 does not get its own waveform fields back once the channel changes.
        raise OutputError("LAZ would damage waveforms from several scanner channels: use .las")
    header = _header(replace(layout, extras=extras))
    gain = 1.0
    if cloud.rgb is not None and not (source and cloud.rgb.dtype == np.uint16):
        gain = 65535 / colour_range(cloud.rgb)
    try:
        backend = laspy.LazBackend.Lazrs
        writer = laspy.LasWriter(file, header, suffix == ".laz", backend, closefd=False)
        for rows in columns.blocks(len(cloud)):
            ints = layout.lattice.nearest(cloud.xyz[rows]).astype(np.int32)
            points = laspy.PackedPointRecord.zeros(len(ints), header.point_format)
            points["X"], points["Y"], points["Z"] = ints.T
            points["return_number"] = points["number_of_returns"] = np.ones(len(ints), np.uint8)
            if cloud.rgb is not None:
                rgb = np.nan_to_num(cloud.rgb[rows] * np.float64(gain)).clip(0, 65535).round()
                points["red"], points["green"], points["blue"] = rgb.astype(np.uint16).T
            for name, values in standard.items():
                points[name] = values[rows]
            for name, values in stored.items():
                points.array[name] = values[rows]
            writer.write_points(points)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)
        writer.close()
    except (laspy.LaspyException, lazrs.LazrsError) as error:
        file.flush()  # lazrs hides the reason for a failed write, which this raises again
        raise OutputError(f"LAS encoding failed ({error})") from error
    file.seek(_DATE_AT)  # laspy insists on a date; zeros mean "unknown" and repeat
    file.write(bytes(4))


def _layout(cloud: PointCloud, source: Layout | None) -> Layout:
    known = [source.lattice if source else None, cloud.lattice]
    bounds = np.array([[axis.min(), axis.max()] for axis in cloud.xyz.T], np.float64).T
    with np.errstate(over="ignore", invalid="ignore"):
        lattice = next((each for each in known if each and _fits(each, bounds)), None)
        lattice = lattice or _decimal_lattice(cloud.xyz, bounds)
    swap = _WITHOUT_COLOUR if cloud.rgb is None else _WITH_COLOUR
    if source:
        point_format = swap.get(source.point_format, source.point_format)
        minor = max(source.minor_version, 2 if point_format in (2, 3) else 1)
        return replace(source, minor_version=minor, point_format=point_format, lattice=lattice)
    candidates = [0, 1, 6] if cloud.rgb is None else [2, 3, 7, 8]
    point_format = max(candidates, key=lambda each: len(_standard(cloud, each)))
    has_extras = len(_standard(cloud, point_format)) < len(cloud.properties)
    minor = 4 if has_extras else int(preferred_file_version_for_point_format(point_format)[-1])
    return Layout(minor, point_format, lattice, _WKT_FLAG if point_format >= 6 else 0)


def _fits(lattice: Lattice, bounds: np.ndarray) -> bool:
    ints = lattice.nearest(bounds)
    return bool(ints.min() >= -_MAX_INT - 1 and ints.max() <= _MAX_INT)


def _decimal_lattice(xyz: np.ndarray, bounds: np.ndarray) -> Lattice:
    """The coarsest power of ten that holds the positions, or else the finest that spans them."""
    centre = (bounds / 2).sum(axis=0)
    finest = None
    for digits in range(_FINEST_DIGITS):
        step = float(f"1e-{digits}")
        lattice = Lattice((step, step, step), tuple(centre.round(digits)))
        if not _fits(lattice, bounds):
            break
        if all(_holds(lattice, xyz[rows]) for rows in columns.blocks(len(xyz))):
            return lattice
        finest = lattice
    sample = xyz[:: math.ceil(len(xyz) / columns.BLOCK_ROWS)]
    spread = np.ptp(np.quantile(sample, [0.25, 0.75], axis=0, method="nearest"), axis=0).max()
    if finest is None or 0 < spread < finest.scale[0] * _MIN_STEPS:
        raise OutputError("the points span too much for LAS's 32-bit coordinates: use .ply")
    return finest


def _holds(lattice: Lattice, xyz: np.ndarray) -> bool:
    rounded = lattice.positions(lattice.nearest(xyz))
    if xyz.itemsize < 8:
        return np.array_equal(rounded.astype(xyz.dtype), xyz)
    # Decimals that were parsed and decimals that were multiplied differ in their last bits.
    return bool((np.abs(rounded - xyz) <= 4 * np.spacing(np.abs(rounded).max(axis=0))).all())


def _standard(cloud: PointCloud, point_format: int) -> Columns:
    """The properties that a dimension of the point format holds exactly."""
    found = {}
    for dimension in laspy.PointFormat(point_format).dimensions:
        name = dimension.name
        if name in cloud.properties and name not in ("X", "Y", "Z", *RGB):
            values = columns.cast_exactly(cloud.properties[name], dimension.dtype or np.uint8)
            if values is not None and (dimension.dtype or values.max() <= dimension.max):
                found[name] = values
    return found


def _place_properties(
    cloud: PointCloud, layout: Layout
) -> tuple[Columns, Columns, dict[str, Extra]]:
    """Standard dimensions, extra bytes as stored, and the extra bytes' descriptions."""
    standard = _standard(cloud, layout.point_format)
    point_format = laspy.PointFormat(layout.point_format)
    taken = {*XYZ, *point_format.dimension_names, *point_format.dtype().names, *OLD_LASPY_NAMES}
    stored, extras = {}, {}
    for name, values in cloud.properties.items():
        if name in standard:
            continue
        key = f"source_{name}" if name in taken else name
        if len(key.encode(errors="replace")) > TEXT_BYTES or not key.isprintable():
            raise OutputError(f"LAS needs a name of up to {TEXT_BYTES} printable bytes for {key!r}")
        if key in stored:
            raise OutputError(f"two properties would both be named {key!r} in LAS")
        stored[key], extras[key] = _as_extra(values, layout.extras.get(name))
    if len(extras) > _MAX_EXTRAS:
        raise OutputError(f"LAS holds {_MAX_EXTRAS} extra properties, not {len(extras)}: use .ply")
    return standard, stored, extras


def _as_extra(values: np.ndarray, extra: Extra | None) -> tuple[np.ndarray, Extra]:
    """Store the values as the source did if that is exact, and otherwise as they are."""
    if extra:
        with np.errstate(all="ignore"):
            stored = (values - extra.offset) / extra.scale if extra.scaled else values
            if extra.scaled and extra.dtype[0] != "f":
                stored = np.rint(stored)
            stored = stored.astype(extra.dtype, copy=False)
            if np.array_equal(extra.values(stored), values, equal_nan=True):
                return stored, extra
    values = columns.without_float16(values)
    return values, Extra(values.dtype.str[1:])


def _header(layout: Layout) -> laspy.LasHeader:
    header = laspy.LasHeader(version=f"1.{layout.minor_version}", point_format=layout.point_format)
    header.generating_software = "pcenhance"
    header.scales, header.offsets = np.array(layout.lattice.scale), np.array(layout.lattice.offset)
    header.global_encoding.value = layout.global_encoding
    header.file_source_id = layout.file_source
    header.gps_time_offset = layout.gps_time_offset
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams(
                name,
                extra.dtype,
                extra.description,
                offsets=np.array([extra.offset]) if extra.scaled else None,
                scales=np.array([extra.scale]) if extra.scaled else None,
                no_data=None if extra.no_data is None else np.array([extra.no_data], extra.dtype),
            )
            for name, extra in layout.extras.items()
        ]
    )
    for vlr in header.vlrs.get("ExtraBytesVlr"):
        for entry in vlr.extra_bytes_structs:  # laspy takes these bounds from one point only
            entry.options &= ~(entry.MIN_BIT_MASK | entry.MAX_BIT_MASK)
    header.evlrs = VLRList()
    for record, data in layout.crs.items():
        records = header.vlrs if len(data) <= _MAX_RECORD_BYTES else header.evlrs
        records.append(laspy.VLR("LASF_Projection", record, "", data))
    return header
