"""What a stream written by TMC13 itself holds, from its headers alone.

G-PCC has no checksum, and `tmc3` gives grey points for a missing attribute and merges joined
files without a word. So all that the headers can show to be wrong is refused here.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from pcenhance.codecs.tmc13 import parameters, units
from pcenhance.codecs.tmc13.bits import Bits
from pcenhance.codecs.tmc13.parameters import COLOUR, AttributeCoding, Sequence, Transform
from pcenhance.codecs.tmc13.stored import COUNT_BYTES
from pcenhance.codecs.tmc13.units import Kind, Unit
from pcenhance.errors import StreamError, Tmc13Error
from pcenhance.limits import MAX_POINTS
from pcenhance.stream.fields import damaged

_SHORTEST_SEQUENCE = 7  # bytes


@dataclass(frozen=True)
class Channel:
    """One attribute, over all the slices."""

    size: int
    """In bytes."""
    qp: int | None
    """None if it is lossless."""
    searches: bool
    """Whether its transform searches for neighbours, which can be slow."""
    plain_raht: bool
    """Whether it is 8-bit BT.709 through RAHT at that one QP."""


@dataclass(frozen=True)
class Survey:
    slices: tuple[int, ...]
    """The points in each, in the order that `tmc3` writes them."""
    scale: Fraction
    """Cells for each voxel of the source."""
    voxel_size: Fraction
    """In the output's units."""
    exact_cells: bool
    """Whether the points are the source's cells, and not a further approximation of them."""
    geometry_bytes: int
    channels: Mapping[str, Channel]

    @property
    def points(self) -> int:
        return sum(self.slices)

    @property
    def lossless(self) -> bool:
        """Whether it keeps the voxels that `tmc3` read, and all their values."""
        lossy = any(channel.qp is not None for channel in self.channels.values())
        return self.exact_cells and self.scale == 1 and not lossy


def recognises(data: bytes) -> bool:
    """Whether `data` starts with a short sequence parameter set, whose reserved bits are zero."""
    if len(data) < 8 or any(data[:4]) or data[4] < _SHORTEST_SEQUENCE:
        return False
    return not int.from_bytes(data[5:8]) & 0x7FFFFC


def survey(data: bytes) -> Survey:
    try:
        parts = units.split(data)
    except Tmc13Error:
        raise damaged("it ends inside a G-PCC unit") from None
    if any(unit.kind > max(Kind) for unit in parts):
        raise damaged("a G-PCC unit is of an unknown type")
    sequence = parameters.parse_sequence(parts[0].payload)
    starts = [index for index, unit in enumerate(parts) if unit.kind == Kind.GEOMETRY]
    if not starts:
        raise damaged("it has no G-PCC geometry")
    slices = tuple(int.from_bytes(parts[at].payload[-COUNT_BYTES:]) + 1 for at in starts)
    if sum(slices) > MAX_POINTS:
        raise StreamError(
            f"the stream claims {sum(slices):,} points, more than the limit of {MAX_POINTS:,}"
        )
    _check_one_frame(parts[starts[0] :], sequence)
    geometry_sets = [unit.payload for unit in parts[: starts[0]] if unit.kind == Kind.GPS]
    if not geometry_sets:
        raise damaged("it has no G-PCC geometry parameters")
    # The output's unit is the source's voxel, unless it is a metre or is wider than a cell. Then
    # the sequence's grid stands in for the source's.
    scale, voxel_size = sequence.unit_scale / sequence.cell_width, Fraction(1)
    if sequence.metres or scale > 1:
        scale, voxel_size = 1 / sequence.cell_width, 1 / sequence.unit_scale
    return Survey(
        slices=slices,
        scale=scale,
        voxel_size=voxel_size,
        exact_cells=all(map(parameters.codes_cells, geometry_sets)),
        geometry_bytes=sum(parts[at].size for at in starts),
        channels=_channels(parts, sequence),
    )


def _slice_header(unit: Unit, sequence: Sequence) -> tuple[int, int]:
    """A geometry unit's slice number, and the low bits of its frame number."""
    bits = Bits(unit.payload[:32])
    bits.fixed(7)  # parameter set, reserved
    number, _ = bits.number(), bits.fixed(sequence.tag_bits)
    return number, bits.fixed(sequence.frame_bits)


def _check_one_frame(parts: list[Unit], sequence: Sequence) -> None:
    """`parts` start at the first slice. Joined files all count from 0, but each has its own SPS."""
    frames = {_slice_header(unit, sequence)[1] for unit in parts if unit.kind == Kind.GEOMETRY}
    if len(frames) > 1 or any(unit.kind == Kind.SPS for unit in parts):
        raise StreamError(
            "the G-PCC stream holds several frames, and only one can be decoded: tmc3 writes them "
            "all with --reconstructedDataPath=frame%04d.ply"
        )


def _channels(parts: list[Unit], sequence: Sequence) -> dict[str, Channel]:
    codings: dict[int, AttributeCoding] = {}
    used: dict[int, list[tuple[AttributeCoding | None, bool]]] = {}
    sizes: Counter[int] = Counter()
    missing: set[int] = set()
    current = None
    for unit in parts:
        if unit.kind == Kind.APS:
            parsed = parameters.parse_attribute_coding(unit.payload)
            codings[parsed.identifier] = parsed
        elif unit.kind == Kind.GEOMETRY:
            if missing:
                break
            current, _ = _slice_header(unit, sequence)
            missing = set(range(len(sequence.attributes)))
        elif unit.kind in (Kind.ATTRIBUTE, Kind.CONSTANT_ATTRIBUTE):
            bits, coded = Bits(unit.payload[:64]), unit.kind == Kind.ATTRIBUTE
            coding, _ = codings.get(bits.fixed(4)), bits.fixed(3 * coded)
            index, owner = bits.number(), bits.number()
            if index not in missing or owner != current or (coded and coding is None):
                raise damaged("a G-PCC attribute does not belong to its slice")
            missing.remove(index)
            sizes[index] += unit.size
            used.setdefault(index, []).append((coding, coded and _at_one_qp(bits, coding)))
    if missing:
        raise damaged(f"a G-PCC slice lacks its {sequence.attributes[min(missing)].name}")
    channels = {}
    for index, attribute in enumerate(sequence.attributes):
        kinds = {coding for coding, _ in used[index] if coding}
        lossy = [coding.qp for coding in kinds if not coding.keeps(attribute)]
        usual = (attribute.name, attribute.bit_depth, attribute.matrix)
        channels[attribute.name] = Channel(
            size=sizes[index],
            qp=max(lossy, default=None),
            searches=any(coding.transform != Transform.RAHT for coding in kinds),
            plain_raht=usual == (COLOUR, 8, parameters.BT709)
            and len(kinds) == 1
            and all(even for _, even in used[index]),
        )
    return channels


def _at_one_qp(header: Bits, coding: AttributeCoding | None) -> bool:
    """Whether the rest of an attribute header is RAHT's, with no offset to the QP."""
    if coding is None or not coding.ordinary_raht:
        return False
    if coding.slice_qps and (header.number() or header.number()):
        return False
    return not (header.flag() or header.number())  # offsets for layers, then for regions
