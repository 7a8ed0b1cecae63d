"""Reading LAS and LAZ."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from pcenhance.cloud import Lattice, PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns
from pcenhance.io.columns import Columns
from pcenhance.io.las.layout import Extra, Layout, pack

_START = struct.Struct("<4s92xII")  # signature, offset to the points, number of records
_RECORD_BYTES = 54
_EXTENDED_RECORD = struct.Struct("<2x16sHQ32x")  # user, record number, length
_WKT = 2112
_EXTRA_BYTES = ("LASF_Spec", 4)
_INTERNAL_WAVEFORMS = 0b10  # a global-encoding bit; the waveforms are left out


def read(path: Path) -> PointCloud:
    """Read world coordinates, every other dimension, and the layout to write them back in."""
    size = path.stat().st_size
    with path.open("rb") as file:
        try:
            _check_start(file, size)
            reader = laspy.LasReader(file, False, laspy.LazBackend.Lazrs, read_evlrs=False)
            _check_points(file, reader.header, size)
            crs, others = _read_records(file, reader.header, size)
            layout = _layout(reader.header, crs)
            file.seek(reader.header.offset_to_point_data)
            with np.errstate(
                over="ignore", invalid="ignore"
            ):  # a wild scale fails PointCloud's check
                cloud = _read_points(reader, layout)
        except (
            laspy.LaspyException,
            lazrs.LazrsError,
            struct.error,
            OverflowError,
            ValueError,
        ) as error:
            raise InputError(f"it is truncated or damaged ({error!r})") from error
    return replace(cloud, left_out={"other LAS records": others}) if others else cloud


def _check_start(file: BinaryIO, size: int) -> None:
    signature, points_at, records = _START.unpack(
        file.read(_START.size).ljust(_START.size, b"\xff")
    )
    if signature != b"LASF":
        raise InputError("it is not a LAS file: it does not start with 'LASF'")
    if not records * _RECORD_BYTES < points_at <= size:
        raise InputError("it is truncated: too short for the header it declares")
    file.seek(0)


def _check_points(file: BinaryIO, header: laspy.LasHeader, size: int) -> None:
    count, fields = header.point_count, len(header.point_format.dimensions)
    start = header.offset_to_point_data
    if not header.are_points_compressed:
        end = min(size, header.start_of_first_evlr) if header.number_of_evlrs else size
        columns.check_claim(count, fields, count * header.point_format.size, end - start)
        return
    columns.check_claim(count, fields, 8, size - start)
    laszip = header.vlrs[header.vlrs.index("LasZipVlr")].record_data
    compressor, chunk_size = struct.unpack_from("<H10xI", laszip)
    if compressor == 1:  # the oldest kind has no chunks
        return
    file.seek(start)
    (table_at,) = struct.unpack("<q", file.read(8))
    if table_at == -1:  # the writer could not seek, and left the offset at the end
        file.seek(size - 8)
        (table_at,) = struct.unpack("<q", file.read(8))
    columns.check_claim(count, fields, max(table_at, 0) + 8, size)
    file.seek(max(table_at, 0))
    (chunks,) = struct.unpack("<4xI", file.read(8))
    columns.check_claim(count, fields, chunks, size)
    columns.check_claim(count, fields, count, chunks * chunk_size)


def _read_records(
    file: BinaryIO, header: laspy.LasHeader, size: int
) -> tuple[dict[int, bytes], int]:
    """The coordinate-system records, and the number of records that are left out."""
    crs: dict[int, bytes] = {}
    others = 0
    for vlr in header.vlrs:
        key = (vlr.user_id, vlr.record_id)
        if vlr.user_id == "LASF_Projection":
            crs[vlr.record_id] = vlr.record_data_bytes()
        elif key == ("liblas", _WKT):
            crs.setdefault(_WKT, vlr.record_data_bytes())
        elif key != _EXTRA_BYTES and vlr.user_id != "laszip encoded":
            others += 1
    # laspy would load each extended record whole, and waveforms run to gigabytes.
    at = header.start_of_first_evlr
    for _ in range(header.number_of_evlrs):
        file.seek(min(at, size))
        user, record, length = _EXTENDED_RECORD.unpack(file.read(_EXTENDED_RECORD.size))
        at += _EXTENDED_RECORD.size + length
        if at > size:
            raise InputError("it is truncated: it ends inside an extended record")
        if user.split(b"\0")[0] == b"LASF_Projection":
            crs[record] = file.read(length)
        else:
            others += 1
    return crs, others


def _layout(header: laspy.LasHeader, crs: dict[int, bytes]) -> Layout:
    # laspy leaves the no-data values out of its dimensions.
    no_data = {
        entry.format_name(): entry.no_data.tolist()
        for vlr in header.vlrs.get("ExtraBytesVlr")
        for entry in vlr.extra_bytes_structs
        if entry.data_type and entry.no_data is not None
    }
    extras = {}
    for dimension in header.point_format.extra_dimensions:
        for index, name in enumerate(columns.numbered(dimension.name, dimension.num_elements)):
            extras[name] = Extra(
                dimension.dtype.base.str[1:],
                dimension.description,
                float(dimension.scales[index]) if dimension.is_scaled else 1.0,
                float(dimension.offsets[index]) if dimension.is_scaled else 0.0,
                no_data[dimension.name][index] if dimension.name in no_data else None,
            )
    return Layout(
        max(header.version.minor, 1),  # laspy cannot write 1.0, whose rows 1.1 shares
        header.point_format.id,
        Lattice(tuple(header.scales), tuple(header.offsets)),
        header.global_encoding.value & ~_INTERNAL_WAVEFORMS,
        header.file_source_id,
        getattr(header, "gps_time_offset", 0),
        crs,
        extras,
    )


def _read_points(reader: laspy.LasReader, layout: Layout) -> PointCloud:
    count = reader.header.point_count
    coloured = "red" in reader.header.point_format.standard_dimension_names
    xyz = np.empty((count, 3))
    rgb = np.empty((count, 3), np.uint16) if coloured else None
    properties: Columns = {}
    for rows in columns.blocks(count):
        block = _dimensions(reader.read_points(columns.BLOCK_ROWS), layout)
        xyz[rows] = layout.lattice.positions(np.column_stack([block.pop(name) for name in "XYZ"]))
        if rgb is not None:
            rgb[rows] = np.column_stack([block.pop(name) for name in columns.RGB])
        properties = properties or {name: np.empty(count, v.dtype) for name, v in block.items()}
        for name, values in block.items():
            properties[name][rows] = values
    return PointCloud(xyz, rgb, properties, pack(layout), lattice=layout.lattice)


def _dimensions(points: laspy.PackedPointRecord, layout: Layout) -> Columns:
    block: Columns = {}
    for dimension in points.point_format.dimensions:
        if dimension.is_standard:
            block[dimension.name] = np.asarray(points[dimension.name])
        else:
            names = columns.numbered(dimension.name, dimension.num_elements)
            stored = points.array[dimension.name].reshape(len(points), -1).T
            values = (layout.extras[n].values(s) for n, s in zip(names, stored, strict=True))
            columns.add(block, names, values)
    return block
