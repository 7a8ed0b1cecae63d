"""The tools that code a tile's colours at 8 bits, enhance them, and give them their own range."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pcenhance.colours import ColourRange
from pcenhance.limits import MAX_QP, MIN_QP, QP_STEPS
from pcenhance.stream.contents import COLOUR, Header
from pcenhance.stream.fields import Reader, damaged, doubles, number, sized
from pcenhance.stream.tool import IDENTITY_BYTES, Product, Stage, Tool, Work
from pcenhance.tools.cells import TMC13_IDENTITY_BYTES

USUAL_RANGES = (ColourRange(0, 255), ColourRange(0, 1), ColourRange(0, 65535))
_EIGHTH = 64  # the eighths go above the whole part, so that a whole QP takes one byte


def pack_qp(qp: float | None) -> bytes:
    return number(0 if qp is None else int(qp) + _EIGHTH * int(qp % 1 * QP_STEPS))


def parse_qp(reader: Reader, *, may_be_lossless: bool = False) -> float | None:
    eighths, whole = divmod(reader.number("QP", _EIGHTH * QP_STEPS - 1), _EIGHTH)
    qp = whole + eighths / QP_STEPS if eighths else whole
    if not (MIN_QP <= qp <= MAX_QP or (may_be_lossless and not qp)):
        raise damaged("its QP is impossible")
    return qp or None


@dataclass(frozen=True, eq=False)
class Colour(Tool):
    codec: ClassVar[str]
    kind: ClassVar[str]
    """Of the model or program that `identity` names."""
    identity_bytes: ClassVar[int]
    needs, gives = (Stage.VOXELS,), (Stage.RGB8,)

    qp: float | None
    """None is lossless."""
    identity: bytes
    data: bytes

    def pack(self) -> bytes:
        return pack_qp(self.qp) + self.identity + sized(self.data)

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        qp = parse_qp(reader, may_be_lossless=True)
        return cls(qp, reader.take(cls.identity_bytes), reader.sized())

    def run(self, work: Work) -> None:
        codec = work.models.codec_of_stream(self.kind, self.identity)
        work.rgb8 = codec.decode_colour(self.data, work.voxels, self.qp)
        work.checked.append(work.rgb8)

    def costs(self) -> Mapping[Product | None, int]:
        return {COLOUR: len(self.data)}

    def facts(self) -> Mapping[str, Any]:
        return {"qp": self.qp}

    def identities(self) -> Mapping[str, bytes]:
        return {self.kind: self.identity}


class BuiltinColour(Colour):
    number, name, codec, kind, identity_bytes = 9, "colour", "builtin", "colour", IDENTITY_BYTES


class Tmc13Colour(Colour):
    number, name, codec, kind = 10, "tmc13 colour", "tmc13", "tmc13"
    identity_bytes = TMC13_IDENTITY_BYTES


@dataclass(frozen=True, eq=False)
class Poae(Tool):
    """See `enhance.poae`."""

    number, name = 11, "poae"
    needs, gives = (Stage.VOXELS, Stage.RGB8), (Stage.RGB8,)

    strengths: tuple[int, int]
    identity: bytes

    def pack(self) -> bytes:
        return bytes([self.strengths[0] << 4 | self.strengths[1]]) + self.identity

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        return cls(divmod(reader.take(1)[0], 16), reader.take(IDENTITY_BYTES))

    def run(self, work: Work) -> None:
        from pcenhance.enhance import poae

        coder = next(tool for tool in work.done if isinstance(tool, Colour))
        if coder.qp is None:
            raise damaged("it names an enhancement that cannot apply")
        ops = work.models.network_of_stream(self.name, self.identity)
        work.rgb8 = poae.enhance(ops, work.voxels, work.rgb8, coder.qp, coder.codec, self.strengths)

    def identities(self) -> Mapping[str, bytes]:
        return {self.name: self.identity}


@dataclass(frozen=True, eq=False)
class Levels(Tool):
    """From 8 bits to the source's range and type."""

    number, name = 12, "levels"
    needs, gives = (Stage.RGB8,), (COLOUR,)

    range: ColourRange

    def pack(self) -> bytes:
        if self.range in USUAL_RANGES:
            return number(USUAL_RANGES.index(self.range))
        return number(len(USUAL_RANGES)) + doubles(self.range.low, self.range.high)

    @classmethod
    def parse(cls, reader: Reader, header: Header) -> Self:
        if not header.coloured:
            raise damaged("a chunk has colour, and the stream has none")
        if (kind := reader.number("range of colour", len(USUAL_RANGES))) < len(USUAL_RANGES):
            return cls(USUAL_RANGES[kind])
        low, high = reader.doubles(2)
        if not 0 < 256 * (high - low) < math.inf:
            raise damaged("its range of colour is impossible")
        return cls(ColourRange(low, high))

    def run(self, work: Work) -> None:
        work.values[COLOUR] = self.range.from_8bit(work.rgb8, work.header.columns[COLOUR].dtype)
