"""Reading the bit fields of G-PCC's headers."""

from pcenhance.stream.fields import damaged

_MAX_PREFIX = 32


class Bits:
    """Fields from the start of a payload, highest bit first."""

    def __init__(self, payload: bytes) -> None:
        self._payload, self._at = payload, 0

    def fixed(self, width: int) -> int:
        first, self._at = self._at // 8, self._at + width
        if self._at > 8 * len(self._payload):
            raise damaged("a G-PCC header ends early")
        covering = int.from_bytes(self._payload[first : -(-self._at // 8)])
        return covering >> -self._at % 8 & (1 << width) - 1

    def flag(self) -> bool:
        return bool(self.fixed(1))

    def number(self) -> int:
        """An Exp-Golomb code. A signed one is as long, and is zero only where this is."""
        for zeros in range(_MAX_PREFIX):
            if self.flag():
                return (1 << zeros) + self.fixed(zeros) - 1
        raise damaged("a number in a G-PCC header is too large")

    def skip_numbers(self, count: int) -> None:
        for _ in range(count):
            self.number()

    def align(self) -> None:
        self._at += -self._at % 8
