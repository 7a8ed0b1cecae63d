"""What a benchmark keeps between runs: a file for each thing, so that processes can share it."""

import hashlib
import io
from pathlib import Path
from typing import TypeVar

from PIL import Image

from pcenhance.errors import OutputError
from pcenhance.io import atomic_output
from pcenhance.report.results import Cloud, Given, Point, from_json, to_json

FOLDER = "measured"
T = TypeVar("T")


class Store:
    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER
        self.lock = self.folder / "pcenhance-bench.lock"
        self._marker = self.folder / "pcenhance-bench"

    def exists(self) -> bool:
        return self._marker.exists()

    def create(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._marker.touch()
        except OSError as error:
            raise OutputError(f"cannot make the folder {self.folder}: {error.strerror}") from error

    def point(self, key: str) -> Point | None:
        return _load(Point, self._path("point", key, "json"))

    def keep_point(self, key: str, point: Point) -> None:
        _save(self._path("point", key, "json"), to_json(point))

    def clouds(self) -> list[Cloud]:
        return self._all(Cloud)

    def given(self) -> list[Given]:
        return self._all(Given)

    def keep(self, source: Path, content: Cloud | Given) -> None:
        """It takes the place of whatever that file held before."""
        kind, key = type(content).__name__.lower(), str(source.parent.resolve() / source.name)
        _save(self._path(kind, key, "json"), to_json(content))

    def picture(self, key: str) -> bytes | None:
        """As JPEG."""
        path = self._path("picture", key, "jpg")
        return path.read_bytes() if path.is_file() else None

    def keep_picture(self, key: str, picture: Image.Image) -> None:
        data = io.BytesIO()
        picture.save(data, "JPEG", quality=88, subsampling=0)
        _save(self._path("picture", key, "jpg"), data.getvalue())

    def _all(self, kind: type[T]) -> list[T]:
        paths = sorted(self.folder.glob(f"{kind.__name__.lower()}-*.json"))
        return [found for path in paths if (found := _load(kind, path)) is not None]

    def _path(self, kind: str, key: str, suffix: str) -> Path:
        name = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32]
        return self.folder / f"{kind}-{name}.{suffix}"


def _load(kind: type[T], path: Path) -> T | None:
    """A file that a crash has damaged counts as absent, and is measured again."""
    try:
        return from_json(kind, path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _save(path: Path, data: bytes) -> None:
    with atomic_output(path, force=True) as file:
        file.write(data)
