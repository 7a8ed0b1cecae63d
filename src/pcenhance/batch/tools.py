"""What a job runs on, in a form that can be sent to another process."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pcenhance
from pcenhance.batch.ends import Contents, in_memory


@dataclass(frozen=True, kw_only=True)
class Tools:
    """The arguments of a `Toolkit`. In a batch, `threads` is what all its files share."""

    device: str = "auto"
    threads: int | None = None
    tmc3: Path | None = None
    weights: tuple[Path | Contents, ...] = ()

    @cached_property
    def toolkit(self) -> "pcenhance.Toolkit":
        with self.weight_files() as weights:
            return pcenhance.Toolkit(
                device=self.device, threads=self.threads, tmc3=self.tmc3, weights=weights
            )

    @contextmanager
    def weight_files(self) -> Iterator[list[Path]]:
        with ExitStack() as stack:

            def spool(contents: Contents) -> Path:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="pcenhance-"))
                path = Path(folder, Path(contents.name).name)
                path.write_bytes(contents.data)
                return path

            yield [each if isinstance(each, Path) else spool(each) for each in self.weights]

    def portable(self) -> "Tools":
        """For workers that have neither our files nor our working folder."""
        tmc3 = None if self.tmc3 is None else self.tmc3.absolute()
        return replace(self, tmc3=tmc3, weights=tuple(map(in_memory, self.weights)))
