"""Setting things aside on disk, so that memory does not grow with a cloud."""

import io
import pickle
import tempfile
import weakref
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

from pcenhance.errors import OutputError

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """Numbered lists in a temporary file. It has no name, so it goes however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="pcenhance-")  # noqa: SIM115
        self._offsets: dict[int, array[int]] = defaultdict(lambda: array("q"))
        weakref.finalize(self, self._file.close)

    def add(self, item: Item, key: int = 0) -> None:
        try:
            self._offsets[key].append(self._file.seek(0, io.SEEK_END))
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise OutputError(
                f"cannot write a temporary file: {error.strerror}; set TMPDIR to a folder with room"
            ) from error

    def keys(self) -> list[int]:
        return sorted(self._offsets)

    def items(self, key: int = 0) -> Iterator[Item]:
        for offset in self._offsets.get(key, ()):
            self._file.seek(offset)
            yield pickle.load(self._file)

    def __iter__(self) -> Iterator[Item]:
        return self.items()
