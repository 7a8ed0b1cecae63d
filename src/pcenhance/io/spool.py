"""Blocks of rows set aside for another pass."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Self

from pcenhance.errors import PcenhanceError
from pcenhance.io.columns import Columns, length
from pcenhance.limits import check_size

_MEMORY_BYTES = 1 << 25


class Spool:
    """The first few are held in memory, and more go to a file that has no name."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        self._blocks = 0
        self.count = 0
        """Of rows."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, block: Columns) -> None:
        self._blocks += 1
        self.count += length(block)
        check_size(self.count)
        try:
            pickle.dump(block, self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            raise PcenhanceError(
                f"cannot write a temporary file in {tempfile.gettempdir()} ({error.strerror}): "
                "set TMPDIR to a folder with more room"
            ) from error

    def __iter__(self) -> Iterator[Columns]:
        """One pass at a time."""
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._blocks))
