"""One column's payload, with one set of calls for both directions.

A payload is the length of its fields, the fields, and then the range coder's words. Each call takes
the value when encoding, ignores it when decoding, and returns the value either way.
"""

import math
import struct

from pcenhance.nn.entropy import Coder, Decoder, Encoder
from pcenhance.stream import fields
from pcenhance.stream.fields import damaged


class Channel:
    def __init__(self, payload: bytes | None = None) -> None:
        self._written = bytearray()
        self._reader: fields.Reader | None = None
        self.coder: Coder
        if payload is None:
            self.coder = Encoder()
        else:
            whole = fields.Reader(payload)
            self._reader = fields.Reader(whole.sized())
            self.coder = Decoder(whole.rest())

    @property
    def decoding(self) -> bool:
        return self._reader is not None

    def number(self, value: int, what: str, most: int, least: int = 0) -> int:
        if self._reader is not None:
            return self._reader.number(what, most, least)
        self._written += fields.number(int(value))
        return int(value)

    def signed(self, value: int, what: str, reach: int = 1 << 63) -> int:
        if self._reader is None:
            self._written += fields.signed(int(value))
        elif (value := self._reader.signed(what, reach)) >= 1 << 63:
            raise damaged(f"its {what} is impossible")
        return int(value)

    def real(self, value: float, what: str) -> float:
        """A finite float64. Its bytes are reversed, so that round numbers are short."""
        whole = self.number(int.from_bytes(struct.pack("<d", value)), what, (1 << 64) - 1)
        (value,) = struct.unpack("<d", whole.to_bytes(8))
        if not math.isfinite(value):
            raise damaged(f"its {what} is impossible")
        return value

    def payload(self) -> bytes:
        assert isinstance(self.coder, Encoder)
        return fields.sized(bytes(self._written)) + self.coder.finish()

    def finish(self) -> None:
        if self._reader is not None:
            self._reader.finish()
