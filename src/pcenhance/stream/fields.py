"""Reading and writing the small fields that headers are made of."""

import struct

import zstandard

from pcenhance.errors import InputError, StreamError, UnsupportedError

MAX_SQUEEZED = 1 << 30
"""The most bytes that a compressed field may hold."""
_BEST_RATIO = 1 << 16  # Zstandard cannot reach it


def damaged(cause: str) -> StreamError:
    return StreamError(f"the stream is damaged: {cause}")


def too_new(what: str) -> StreamError:
    """For what only a later release can have written."""
    return UnsupportedError(f"the stream has {what}: upgrade pcenhance to read it")


def number(value: int) -> bytes:
    """Seven bits a byte, lowest first; the top bit says that more follow."""
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def signed(value: int) -> bytes:
    return number(2 * value if value >= 0 else -2 * value - 1)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


def doubles(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}d", *values)


def squeezed(data: bytes) -> bytes:
    """A sized Zstandard frame."""
    if len(data) > MAX_SQUEEZED:
        raise InputError(f"the file's records take more than the limit of {MAX_SQUEEZED:,} bytes")
    return sized(zstandard.compress(data, 15 if len(data) < 1 << 20 else 3))


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def __bool__(self) -> bool:
        """Whether any bytes are left."""
        return self._at < len(self._data)

    def take(self, count: int) -> bytes:
        if count > len(self._data) - self._at:
            raise damaged("a field runs past its end")
        self._at += count
        return self._data[self._at - count : self._at]

    def rest(self) -> bytes:
        return self.take(len(self._data) - self._at)

    def number(self, what: str, most: int, least: int = 0) -> int:
        value = 0
        for shift in range(0, 70, 7):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                if least <= value <= most:
                    return value
                break
        raise damaged(f"its {what} is impossible")

    def signed(self, what: str, reach: int) -> int:
        value = self.number(what, 2 * reach)
        return ~(value >> 1) if value & 1 else value >> 1

    def sized(self) -> bytes:
        return self.take(self.number("length of a field", len(self._data)))

    def doubles(self, count: int) -> tuple[float, ...]:
        return struct.unpack(f"<{count}d", self.take(8 * count))

    def squeezed(self) -> "Reader":
        data = self.sized()
        try:
            if (
                0
                <= zstandard.frame_content_size(data)
                <= min(_BEST_RATIO * len(data), MAX_SQUEEZED)
            ):
                return Reader(zstandard.decompress(data))
        except zstandard.ZstdError as error:
            raise damaged("a field does not decompress") from error
        raise damaged("a compressed field has an impossible length")

    def text(self) -> str:
        try:
            return self.sized().decode()
        except UnicodeDecodeError as error:
            raise damaged("a name is not text") from error

    def finish(self) -> None:
        if self:
            raise damaged("a section is longer than its fields")
