"""Range coding of whole arrays, with one set of calls for both directions.

A model is written once: it passes the values when encoding and `None` when decoding, and gets the
values back either way. A compiled loop takes the coder itself from `lend`, and calls `range_coder`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pcenhance.errors import StreamError
from pcenhance.jit import kernel
from pcenhance.nn import range_coder
from pcenhance.nn.range_coder import DECODING, FAILED, FIRST_WORD, LOW, POSITION, RANGE

_WORD = 1 << 32
_FULL = (1 << 64) - 1


class Coder:
    """What an `Encoder` and a `Decoder` share."""

    def __init__(self, words: int) -> None:
        self._state = np.zeros(FIRST_WORD + words, np.uint64)
        self._state[RANGE], self._state[POSITION] = _FULL, FIRST_WORD

    @contextmanager
    def lend(self, symbols: int) -> Iterator[np.ndarray]:
        """The array for `range_coder`, with room for that many symbols. Leaving checks it."""
        self._reserve(symbols)
        yield self._state
        if self._state[FAILED]:
            raise self._failure()

    def bits(self, ones: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Bits, as int32. `ones` is the probability that each is 1, as `code_bit` takes it."""
        return self._code(ones, values, uniform=False)

    def uniform(self, sizes: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """int32 values, each equally likely to be any number below its size, from 2 to 2^24."""
        return self._code(sizes, values, uniform=True)

    def _code(self, models: np.ndarray, values: np.ndarray | None, uniform: bool) -> np.ndarray:
        coded = np.zeros(len(models), np.int32) if values is None else values.astype(np.int32)
        with self.lend(len(models)) as coder:
            _code_all(coder, models.astype(np.int32), coded, uniform)
        return coded

    def _reserve(self, symbols: int) -> None:
        """Only an encoder needs room."""

    def _failure(self) -> Exception:
        return StreamError("the stream is damaged: a coded section does not decode")


class Encoder(Coder):
    def __init__(self) -> None:
        super().__init__(0)

    def finish(self) -> bytes:
        """The fewest words that, with zeros after them, lie in the interval."""
        low, width, end = (int(self._state[register]) for register in (LOW, RANGE, POSITION))
        if width == _FULL:
            return b""
        point = low + _WORD - 1
        written = int.from_bytes(self._state[FIRST_WORD:end].astype(">u4").tobytes())
        data = (written * _WORD + point // _WORD).to_bytes(4 * (end - FIRST_WORD + 1))
        return data + bytes(4 * (point // _WORD == (low + width) // _WORD))

    def _reserve(self, symbols: int) -> None:
        used = int(self._state[POSITION])
        if used + symbols > len(self._state):  # a symbol writes one word at most
            grown = np.empty(2 * used + symbols, np.uint64)
            grown[:used] = self._state[:used]
            self._state = grown

    def _failure(self) -> Exception:
        return OverflowError("more symbols were coded than `lend` was told of")


class Decoder(Coder):
    def __init__(self, data: bytes) -> None:
        if len(data) % 4:
            raise StreamError("the stream is damaged: a coded section has an impossible length")
        # A decoder reads one word more than the encoder had to write, and never two.
        words = np.frombuffer(bytes(data) + bytes(4), ">u4")
        super().__init__(len(words[2:]))
        self._state[FIRST_WORD:], self._state[DECODING] = words[2:], 1
        self._state[LOW] = int.from_bytes(words[:2].tobytes()) if data else _FULL


@kernel
def _code_all(coder: np.ndarray, models: np.ndarray, values: np.ndarray, uniform: bool) -> None:
    for at in range(len(values)):
        if uniform:
            values[at] = range_coder.code_uniform(coder, models[at], values[at])
        else:
            values[at] = range_coder.code_bit(coder, models[at], values[at])
