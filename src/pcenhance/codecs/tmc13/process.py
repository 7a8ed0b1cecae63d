"""One guarded run of `tmc3`.

Its exit status alone proves little, it can loop for ever, and it expands `%` in file names. So a
run has a private folder with fixed names, a time limit, and outputs that must exist.
"""

import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pcenhance.cloud import PointCloud
from pcenhance.codecs.tmc13 import exchange
from pcenhance.codecs.tmc13.exchange import Points
from pcenhance.codecs.tmc13.flags import Flags
from pcenhance.errors import Tmc13Error

# Over a hundred times what a run usually takes, since the machine may be loaded.
BASE_SECONDS = 60.0
SECONDS_PER_POINT = 5e-4

_INPUT = "input.ply"
_STREAM = "stream.bin"
_OUTPUT = "output.ply"
_ENCODE = ("--mode=0", f"--uncompressedDataPath={_INPUT}", f"--compressedStreamPath={_STREAM}")
_DECODE = ("--mode=1", f"--compressedStreamPath={_STREAM}")
_RECONSTRUCT = (f"--reconstructedDataPath={_OUTPUT}", "--outputBinaryPly=1")
_CAUSE = re.compile(r"error|assertion|what\(\):", re.IGNORECASE)
# glibc puts a whole path and a C++ signature before the words that matter.
_ASSERTION = re.compile(r".*?([^/\s]+:\d+): .*: (Assertion .* failed)\.$")


class Run:
    """A `tmc3` that has been started. Asking for a result waits for it."""

    def __init__(self, child: subprocess.Popen[bytes], folder: Path, count: int) -> None:
        self._child = child
        self._folder = folder
        self._limit = BASE_SECONDS + SECONDS_PER_POINT * count
        self._start = time.perf_counter()
        self._seconds: float | None = None
        self._log = b""

    def ration(self, seconds: int, memory: int) -> None:
        """Limit its CPU time, which a busy machine does not use up, and its bytes. Linux only."""
        if sys.platform == "linux":
            import resource

            for kind, most in (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_AS, memory):
                # It may have ended already, or be under a tighter limit.
                with suppress(OSError, ValueError):
                    resource.prlimit(self._child.pid, kind, (most, resource.getrlimit(kind)[1]))

    def wait(self) -> float:
        """Wait for a clean exit, and return the seconds since the start."""
        if self._seconds is None:
            try:
                self._log = self._child.communicate(timeout=self._limit)[0]
            except subprocess.TimeoutExpired:
                raise Tmc13Error(f"tmc3 did not finish in {self._limit:.0f} s") from None
            self._seconds = time.perf_counter() - self._start
        status = self._child.returncode
        if status < 0:
            raise self._failure(f"was ended by signal {-status} ({signal.strsignal(-status)})")
        if status:
            raise self._failure(f"exited with status {status}")
        return self._seconds

    def stream(self) -> bytes:
        return self._read(_STREAM)

    def cloud(self) -> PointCloud:
        return exchange.parse_output(self._read(_OUTPUT))

    def points(self) -> Points:
        cloud = self.cloud()
        return Points(cloud.xyz, cloud.rgb)

    def _read(self, name: str) -> bytes:
        self.wait()
        if not (self._folder / name).is_file():
            raise self._failure("wrote no output")
        return (self._folder / name).read_bytes()

    def _failure(self, what: str) -> Tmc13Error:
        lines = self._log.decode(errors="replace").splitlines()
        causes = (line.strip() for line in lines if _CAUSE.search(line))
        cause = _ASSERTION.sub(r"\2 (\1)", next(causes, ""))[:200]
        return Tmc13Error(f"tmc3 {what}: {cause}" if cause else f"tmc3 {what}")


@contextmanager
def encode(
    program: Path, source: Points | Path, flags: Flags, *, reconstruct: bool = False
) -> Iterator[Run]:
    """Start encoding points or a PLY file. The run and its files end with the context."""
    with _private_folder() as folder:
        if isinstance(source, Path):
            count = exchange.check_input(source)
            (folder / _INPUT).symlink_to(source.absolute())
        else:
            count = len(source.xyz)
            exchange.write_input(folder / _INPUT, source)
        arguments = (*_ENCODE, *(_RECONSTRUCT if reconstruct else ()), *flags)
        with _start(program, arguments, folder, count) as run:
            yield run


@contextmanager
def decode(program: Path, stream: bytes, count: int) -> Iterator[Run]:
    """Start decoding a stream of at most `count` points."""
    with _private_folder() as folder:
        (folder / _STREAM).write_bytes(stream)
        with _start(program, (*_DECODE, *_RECONSTRUCT), folder, count) as run:
            yield run


@contextmanager
def _private_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="pcenhance-tmc3-") as name:
            yield Path(name)
    except OSError as error:
        raise Tmc13Error(f"cannot exchange files with tmc3: {error}") from error


@contextmanager
def _start(program: Path, arguments: Flags, folder: Path, count: int) -> Iterator[Run]:
    # The child stays in our process group, so that Ctrl-C reaches those of every thread.
    try:
        child = subprocess.Popen(
            [program.absolute(), *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        raise Tmc13Error(f"cannot run {program}: {error.strerror}") from error
    with child, ExitStack() as cleanup:
        cleanup.callback(child.wait)
        cleanup.callback(child.kill)
        yield Run(child, folder, count)
