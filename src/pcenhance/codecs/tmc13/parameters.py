"""G-PCC's parameter sets, read only as far as enhancing a stream needs.

Remarks give the standard's names for the fields that are passed over.
"""

from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction

from pcenhance.codecs.tmc13.bits import Bits
from pcenhance.errors import StreamError
from pcenhance.limits import MIN_QP
from pcenhance.stream.fields import damaged

COLOUR, REFLECTANCE = "colour", "reflectance"
RGB, BT709, YCGCO = 0, 1, 8
"""Colour matrices, by their code points in ITU-T H.273."""
_LABELS = {(0, 3): COLOUR, (1, 1): REFLECTANCE}  # by label and number of components
_CICP = 2
_MAX_SCALE_BITS = 30


class Transform(IntEnum):
    RAHT = 0
    PREDICTING = 1
    LIFTING = 2
    RAW = 3


@dataclass(frozen=True)
class Attribute:
    name: str
    bit_depth: int
    matrix: int


@dataclass(frozen=True)
class Sequence:
    frame_bits: int
    tag_bits: int
    unit_scale: Fraction
    """Sequence coordinates in one unit of the output."""
    metres: bool
    cell_width: Fraction
    """In sequence coordinates."""
    attributes: tuple[Attribute, ...]


@dataclass(frozen=True)
class AttributeCoding:
    identifier: int
    transform: Transform
    qp: int
    slice_qps: bool
    """Whether a slice's header holds offsets to the QP."""
    haar: bool = False
    ordinary_raht: bool = False
    """RAHT within one frame, on Cartesian positions."""

    def keeps(self, attribute: Attribute) -> bool:
        """Whether the attribute's values come back exactly."""
        reversible = self.haar or self.transform == Transform.PREDICTING
        whole = self.transform == Transform.RAW or (reversible and self.qp == MIN_QP)
        return whole and attribute.matrix in (RGB, YCGCO)


def parse_sequence(payload: bytes) -> Sequence:
    bits = Bits(payload)
    bits.fixed(24 + 8 + 4)  # profile, level, identifier
    frame_bits, tag_bits = bits.fixed(5), bits.fixed(5)
    if width := bits.number():
        bits.fixed(3 * (width + 1))  # seq_origin_xyz, with signs
        bits.number()  # seq_origin_log2_scale
    bits.fixed(3 * bits.number())  # seq_bbox_size
    unit_scale = Fraction(bits.number() + 1, bits.number() + 1)
    metres = bits.flag()
    exponent, precision = bits.number(), bits.number()
    if max(exponent, precision) > _MAX_SCALE_BITS:
        raise damaged("its G-PCC scale is impossible")
    cell_width = (1 + Fraction(bits.fixed(precision), 1 << precision)) * (1 << exponent)
    attributes = tuple(_attribute(bits) for _ in range(bits.number()))
    if len({attribute.name for attribute in attributes}) < len(attributes):
        raise _unwritable()
    return Sequence(frame_bits, tag_bits, unit_scale, metres, cell_width, attributes)


def codes_cells(payload: bytes) -> bool:
    """Whether a geometry parameter set codes the scaled points as they are.

    Trisoup and in-tree quantisation do not, and the angular mode for LiDAR need not.
    """
    bits = Bits(payload)
    bits.fixed(8)  # identifiers
    if not bits.flag():
        bits.number()  # slice_geom_origin_scale
    bits.flag()  # unique points
    if octree := not bits.flag():
        bits.flag()  # point count list
        if direct := bits.fixed(2):
            bits.flag()  # joint coding of two points
        bits.flag()  # coded axis list
        if bits.fixed(3):  # neighbour window
            bits.flag()
            bits.number()
        bits.flag()  # bitwise coding
        if bits.flag():  # planar mode
            bits.skip_numbers(3)
            bits.fixed(5 * (direct == 1))
    if bits.flag() or bits.flag():  # angular mode, then in-tree quantisation
        return False
    return not (octree and bits.flag() and bits.flag())  # the extension starts with trisoup


def parse_attribute_coding(payload: bytes) -> AttributeCoding:
    bits = Bits(payload)
    identifier, _, kind = bits.fixed(4), bits.fixed(4), bits.number()
    if kind > max(Transform):
        raise damaged("its G-PCC attribute transform is unknown")
    qp, _, slice_qps = bits.number() + MIN_QP, bits.number(), bits.flag()
    haar = ordinary = False
    if kind == Transform.RAHT:
        bits.skip_numbers(2 * bits.flag())  # prediction thresholds
        if not bits.flag():  # spherical coordinates
            haar, between_frames = (bits.flag(), bits.flag()) if bits.flag() else (False, False)
            ordinary = not (haar or between_frames)
    return AttributeCoding(identifier, Transform(kind), qp, slice_qps, haar, ordinary)


def _attribute(bits: Bits) -> Attribute:
    components, _, bit_depth = bits.number() + 1, bits.number(), bits.number() + 1
    name = _LABELS.get((bits.number(), components)) if bits.flag() else None
    if name is None:
        raise _unwritable()
    matrix, count = RGB, bits.number()
    bits.align()
    for _ in range(count):
        kind, size = bits.fixed(8), bits.fixed(8)
        value = Bits(bits.fixed(8 * size).to_bytes(size))
        if kind == _CICP:
            value.skip_numbers(2)  # primaries, transfer
            matrix = value.number()
    return Attribute(name, bit_depth, matrix if name == COLOUR else RGB)


def _unwritable() -> StreamError:
    return StreamError(
        "the G-PCC stream is damaged, or has attributes besides one colour and one reflectance, "
        "which tmc3 cannot write"
    )
