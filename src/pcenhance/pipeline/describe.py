"""What a stream says about itself, without decoding it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from pcenhance.codecs.tmc13.parameters import COLOUR
from pcenhance.codecs.tmc13.survey import Survey, recognises, survey
from pcenhance.stream import container


@dataclass(frozen=True)
class Description:
    format_version: int | None
    """None for plain G-PCC."""
    codec: str
    """`builtin`, `tmc13`, or `g-pcc` for a stream written by TMC13 itself."""
    lossless: bool
    points: int
    """Decoded points. For plain G-PCC, those coded, to which decoding may add."""
    tiles: int
    scale: str
    qp: float | None
    voxel_size: tuple[float, float, float]
    position_type: str
    colour_type: str | None
    identities: Mapping[str, str]
    """Of the codec, and of the enhancement models that the stream uses."""
    total_bytes: int
    section_bytes: Mapping[str, int]
    """They add up to `total_bytes`."""
    property_bytes: Mapping[str, int]
    """The parts of `section_bytes["properties"]`."""


def describe(data: bytes) -> Description:
    if recognises(data):
        return _surveyed(survey(data), len(data))
    stream = container.unpack(data)
    header = stream.header
    names = header.column_names
    first_property = len(names) - len(header.properties)
    sections = Counter({"geometry": 0, "colour": 0, "properties": 0})
    properties = dict.fromkeys(header.properties, 0)
    for tile in stream.tiles:
        geometry = len(tile.geometry) + len(tile.refinement) + len(tile.repeats)
        sections.update(geometry=geometry, colour=len(tile.colour))
        for place, column in tile.columns.items():
            if place >= first_property:
                properties[names[place]] += len(column)
            else:
                sections["geometry" if place < 3 else "colour"] += len(column)
    sections["properties"] = sum(properties.values())
    sections["metadata"] = sum(map(len, header.metadata.values()))
    sections["headers"] = len(data) - sections.total()
    identities = {header.codec: header.codec_identity, **header.models}
    return Description(
        format_version=data[len(container.MAGIC)],
        codec=header.codec,
        lossless=header.lossless,
        points=stream.points,
        tiles=len(stream.tiles),
        scale=str(header.scale),
        qp=header.qp,
        voxel_size=header.grid.lattice.scale,
        position_type=header.position_type.name,
        colour_type=None if header.colour_type is None else header.colour_type.name,
        identities={name: value.hex() for name, value in identities.items()},
        total_bytes=len(data),
        section_bytes=dict(sections),
        property_bytes=properties,
    )


def _surveyed(about: Survey, size: int) -> Description:
    colour, voxel_size = about.channels.get(COLOUR), float(about.voxel_size)
    properties = {name: channel.size for name, channel in about.channels.items() if name != COLOUR}
    sections = {
        "geometry": about.geometry_bytes,
        "colour": colour.size if colour else 0,
        "properties": sum(properties.values()),
        "metadata": 0,
    }
    return Description(
        format_version=None,
        codec="g-pcc",
        lossless=about.lossless,
        points=about.points,
        tiles=len(about.slices),
        scale=str(about.scale),
        qp=colour.qp if colour else None,
        voxel_size=(voxel_size, voxel_size, voxel_size),
        position_type="float64",
        colour_type="uint8" if colour else None,
        identities={},
        total_bytes=size,
        section_bytes=sections | {"headers": size - sum(sections.values())},
        property_bytes=properties,
    )
