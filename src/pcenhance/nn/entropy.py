"""Range coding through constriction, with one set of calls for both directions.

A model is written once: it passes the values when encoding and `None` when decoding, and gets the
values back either way. Probabilities are integers over 2^PROBABILITY_BITS, so the floats that
constriction sees are exact.
"""

from typing import Any, Protocol

import constriction
import numpy as np

from pcenhance.errors import StreamError
from pcenhance.nn.tables import PROBABILITY_BITS

_BERNOULLI = constriction.stream.model.Bernoulli(perfect=False)
_UNIFORM = constriction.stream.model.Uniform()


class Coder(Protocol):
    def bits(self, ones: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        """Bits, as int32. `ones` is the probability that each is 1, strictly between 0 and 1."""

    def uniform(self, sizes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        """int32 values, each equally likely to be any number below its size, from 2 to 2^21."""


class Encoder:
    def __init__(self) -> None:
        self._coder = constriction.stream.queue.RangeEncoder()

    def bits(self, ones: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        return self._encode(values, _BERNOULLI, ones * 2.0**-PROBABILITY_BITS)

    def uniform(self, sizes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        return self._encode(values, _UNIFORM, sizes.astype(np.int32))

    def finish(self) -> bytes:
        return self._coder.get_compressed().astype(">u4").tobytes()

    def _encode(self, values: np.ndarray | None, family: Any, parameter: np.ndarray) -> np.ndarray:
        assert values is not None
        symbols = np.ascontiguousarray(values, np.int32)
        self._coder.encode(symbols, family, parameter)
        return symbols


class Decoder:
    def __init__(self, data: bytes) -> None:
        if len(data) % 4:
            raise StreamError("the stream is damaged: a coded section has an impossible length")
        words = np.frombuffer(data, ">u4").astype(np.uint32)
        self._coder = constriction.stream.queue.RangeDecoder(words)

    def bits(self, ones: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return self._decode(_BERNOULLI, ones * 2.0**-PROBABILITY_BITS)

    def uniform(self, sizes: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return self._decode(_UNIFORM, sizes.astype(np.int32))

    def _decode(self, family: Any, parameter: np.ndarray) -> np.ndarray:
        try:
            return self._coder.decode(family, parameter)
        except AssertionError as error:  # how constriction reports words that no encoder wrote
            raise StreamError("the stream is damaged: a coded section does not decode") from error
