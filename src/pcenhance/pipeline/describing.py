"""What a stream says about itself, without decoding it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pcenhance.codecs.tmc13.parameters import COLOUR
from pcenhance.codecs.tmc13.survey import Survey
from pcenhance.stream.contents import POSITION, Box, Chunk, Fidelity, Header
from pcenhance.stream.fields import squeezed
from pcenhance.stream.tool import Product


@dataclass(frozen=True)
class Description:
    format_version: int | None
    """None for plain G-PCC."""
    codec: str
    """`builtin`, `tmc13`, or `g-pcc` for a stream written by TMC13 itself."""
    lossless: bool
    fidelity: str
    """`exact`, `unordered`, `rounded` or `resampled`: see `stream.contents.Fidelity`."""
    points: int
    """Decoded points. For plain G-PCC, those coded, to which decoding may add."""
    tiles: int
    """Chunks of either kind."""
    scale: str
    qp: float | None
    voxel_size: tuple[float, float, float]
    """Like the two before it, that of the largest tile of voxels."""
    position_type: str
    colour_type: str | None
    identities: Mapping[str, str]
    """Of the models, and any `tmc3`, that the stream needs."""
    total_bytes: int
    section_bytes: Mapping[str, int]
    """They add up to `total_bytes`."""
    property_bytes: Mapping[str, int]
    """The parts of `section_bytes["properties"]`."""
    column_bits: Mapping[str, float]
    """For each decoded point."""
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """The lowest and highest coordinates. Format 1 and G-PCC do not say."""
    tools: Mapping[str, int] = field(default_factory=dict)
    """The number of chunks that use each."""
    max_error: float | None = None
    """The stream's stated distance: see `stream.contents.Promise`."""
    max_error_in_metres: bool = False
    precisions: Mapping[str, float] = field(default_factory=dict)
    normal_degrees: float | None = None

    @property
    def chunks(self) -> int:
        return self.tiles


class Tally:
    """Adds up a stream's chunks as they go by."""

    def __init__(self) -> None:
        self.points = self._chunks = self._largest = 0
        self.costs: Counter[Product | None] = Counter()
        self._tools: Counter[str] = Counter()
        self._identities: dict[str, bytes] = {}
        self._facts: dict[str, Any] = {}
        self._box: Box | None = None

    def add(self, chunk: Chunk) -> None:
        facts: dict[str, Any] = {}
        for tool in chunk.plan.tools:
            self._tools[tool.name] += 1
            self.costs.update(tool.costs())
            self._identities |= tool.identities()
            facts |= tool.facts()
        if facts and chunk.extent.points > self._largest:
            self._facts, self._largest = facts, chunk.extent.points
        self.points, self._chunks = self.points + chunk.extent.points, self._chunks + 1
        if (box := chunk.extent.box) is not None:
            self._box = Box.union([box, self._box or box])

    def description(self, header: Header, version: int, size: int) -> Description:
        columns, promise = header.columns, header.promise
        spent = [self.costs[place] for place in range(len(columns))]
        properties = {c.name: cost for c, cost in zip(columns, spent, strict=True) if c.width == 1}
        records = b"".join(header.metadata.values())
        sections = {
            "geometry": spent[POSITION],
            "colour": spent[1] if header.coloured else 0,
            "properties": sum(properties.values()),
            "previews": self.costs[None],
        }
        rest = size - sum(sections.values())
        sections["metadata"] = min(
            len(squeezed(records) if records and version > 1 else records), rest
        )
        sections["headers"] = rest - sections["metadata"]
        fields = [name for column in columns for name in column.fields]
        own_step = header.lattice.scale if header.lattice else (1.0, 1.0, 1.0)
        return Description(
            format_version=version,
            codec="tmc13" if "tmc13" in self._identities else "builtin",
            lossless=promise.lossless,
            fidelity=Fidelity(promise.fidelity).name.lower(),
            points=self.points,
            tiles=self._chunks,
            scale=str(self._facts.get("scale", 1)),
            qp=self._facts.get("qp"),
            voxel_size=self._facts.get("voxel_size", own_step),
            position_type=columns[POSITION].dtype.name,
            colour_type=columns[1].dtype.name if header.coloured else None,
            identities={name: value.hex() for name, value in self._identities.items()},
            total_bytes=size,
            section_bytes=sections,
            property_bytes=properties,
            column_bits={c.name: 8 * n / self.points for c, n in zip(columns, spent, strict=True)},
            bounds=None if self._box is None else (self._box.low, self._box.high),
            tools=dict(self._tools),
            max_error=promise.distance,
            max_error_in_metres=promise.metres is not None,
            precisions={fields[place]: step for place, step in promise.steps.items()},
            normal_degrees=self._facts.get("normal_degrees"),
        )


def describe_gpcc(about: Survey, size: int) -> Description:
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
        fidelity="unordered" if about.lossless else "resampled",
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
        column_bits={
            name: 8 * size / about.points
            for name, size in ({"xyz": sections["geometry"], "rgb": sections["colour"]}).items()
            if size
        }
        | {name: 8 * size / about.points for name, size in properties.items()},
    )
