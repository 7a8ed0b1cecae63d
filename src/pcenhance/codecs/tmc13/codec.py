"""The base codec. Only slice payloads are stored; `tmc3` writes all else again when decoding.

`tmc3` cannot code colour without geometry. So colour is coded beside a carrier, a throwaway
encoding of the voxels, and the decoder makes the carrier again and splices the two.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from pcenhance.codecs.tmc13 import flags, process, stored, units
from pcenhance.codecs.tmc13.exchange import Points
from pcenhance.codecs.tmc13.pieces import Piece, colour_pieces, from_corner, ordered_colours
from pcenhance.codecs.tmc13.units import GEOMETRY_ONLY, WITH_COLOUR, Kind
from pcenhance.errors import StreamError, Tmc13Error
from pcenhance.grid import morton
from pcenhance.stream.fields import Reader, sized

# Voxels for each occupied parent. Between these, and in small clouds, either mode may win.
_PLANAR_BELOW = 1.15
_SOLID_ABOVE = 2.0
_SMALL_CLOUD = 5_000

_ONE_POINT = Points(np.zeros((1, 3)), np.zeros((1, 3), np.uint8))


class Tmc13Codec:
    """A `codecs.base.Codec` that drives `program`. Any number of threads may share one.

    With `threads` above 1, runs that do not depend on each other overlap.
    """

    name = "tmc13"

    def __init__(self, program: Path, *, threads: int = 1) -> None:
        self._program = program.absolute()
        self._threads = threads
        self._templates: dict[flags.Flags, dict[int, bytes]] = {}

    @cached_property
    def identity(self) -> bytes:
        """A digest of how the program codes a fixed cloud. Raises if it does not work."""
        voxels, rgb = _probe_cloud()
        source = Points(morton.to_xyz(voxels), rgb)
        digest = hashlib.sha256()
        for planar, qp in (False, 28), (True, None):
            options = flags.stored_geometry(planar) + flags.colour(qp)
            with process.encode(self._program, source, options, reconstruct=True) as run:
                digest.update(units.join(units.one_slice(run.stream(), WITH_COLOUR).items()))
                digest.update(ordered_colours(voxels, run.points()).tobytes())
        return digest.digest()[:2]

    def encode_geometry(self, voxels: np.ndarray) -> bytes:
        xyz, origin = from_corner(voxels)
        modes = _planar_modes(voxels)
        jobs = (process.encode(self._program, Points(xyz), flags.stored_geometry(m)) for m in modes)
        with self._running(jobs) as runs:
            payloads = [units.one_slice(run.stream(), GEOMETRY_ONLY)[Kind.GEOMETRY] for run in runs]
        planar, payload = min(zip(modes, payloads, strict=True), key=lambda pair: len(pair[1]))
        corner = int(morton.to_keys(origin[None])[0])
        return stored.pack_geometry(stored.Geometry(planar, corner, payload), len(voxels))

    def decode_geometry(self, data: bytes, count: int, coarser: int = 0) -> np.ndarray:
        geometry = stored.unpack_geometry(data, count)
        template = self._template(flags.stored_geometry(geometry.planar), GEOMETRY_ONLY)
        with self._decoding(template | {Kind.GEOMETRY: geometry.payload}, count) as run:
            points = run.points()
        xyz = points.xyz + morton.to_xyz(np.array([geometry.origin]))
        if len(xyz) == count and xyz.min() >= 0 and xyz.max() < morton.EXTENT:
            voxels = morton.voxel_set(xyz)
            if len(voxels) == count:
                voxels >>= 3 * coarser
                return voxels[morton.run_starts(voxels)]
        raise StreamError(f"the TMC13 geometry does not hold the {count} voxels it should")

    def encode_colour(
        self, voxels: np.ndarray, rgb: np.ndarray, qp: float | None
    ) -> tuple[bytes, np.ndarray]:
        whole, contrast = _split_qp(qp)
        _, header = self._colour_template(whole)
        options, pieces = flags.CARRIER + flags.colour(whole), colour_pieces(voxels, qp)
        source = _with_contrast(rgb, contrast)
        jobs = (
            process.encode(
                self._program, Points(piece.xyz, source[piece.rows]), options, reconstruct=True
            )
            for piece in pieces
        )
        with self._running(jobs) as runs:
            payloads = [units.one_slice(run.stream(), WITH_COLOUR)[Kind.ATTRIBUTE] for run in runs]
            decoded = _joined_colours(pieces, runs)
        if qp is None and not np.array_equal(decoded, rgb):
            raise Tmc13Error("tmc3 changed colours that it was told to keep exactly")
        *firsts, last = (stored.trim(payload, header) for payload in payloads)
        return b"".join([*map(sized, firsts), last]), _with_contrast(decoded, 1 / contrast)

    def decode_colour(self, data: bytes, voxels: np.ndarray, qp: float | None) -> np.ndarray:
        whole, contrast = _split_qp(qp)
        pieces, reader = colour_pieces(voxels, qp), Reader(data)
        parts = [*(reader.sized() for _ in pieces[1:]), reader.rest()]
        if not all(parts):
            raise StreamError("the TMC13 colour data are empty")
        jobs = (process.encode(self._program, Points(p.xyz), flags.CARRIER) for p in pieces)
        with self._running(jobs) as runs:
            template, header = self._colour_template(whole)
            carriers = [units.one_slice(run.stream(), GEOMETRY_ONLY)[Kind.GEOMETRY] for run in runs]
        spliced = (
            template | {Kind.GEOMETRY: carrier, Kind.ATTRIBUTE: header + part}
            for carrier, part in zip(carriers, parts, strict=True)
        )
        with self._running(self._decoding(payloads, len(voxels)) for payloads in spliced) as runs:
            return _with_contrast(_joined_colours(pieces, runs), 1 / contrast)

    @contextmanager
    def _running(
        self, jobs: Iterable[AbstractContextManager[process.Run]]
    ) -> Iterator[list[process.Run]]:
        """Side by side if there are threads to spare, and otherwise one after another."""
        with ExitStack() as stack:
            runs = []
            for job in jobs:
                runs.append(stack.enter_context(job))
                if self._threads < 2:
                    runs[-1].wait()
            yield runs

    def _decoding(
        self, payloads: dict[int, bytes], count: int
    ) -> AbstractContextManager[process.Run]:
        return process.decode(self._program, units.join(payloads.items()), count)

    def _template(self, options: flags.Flags, layout: tuple[Kind, ...]) -> dict[int, bytes]:
        """The units of a one-point cloud, whose parameter sets serve any cloud."""
        # Two threads may both miss; they then store equal values.
        if options not in self._templates:
            with process.encode(self._program, _ONE_POINT, options) as run:
                self._templates[options] = units.one_slice(run.stream(), layout)
        return self._templates[options]

    def _colour_template(self, qp: int | None) -> tuple[dict[int, bytes], bytes]:
        """Also the fixed start of an attribute payload: in RAHT's case its whole header."""
        template = self._template(flags.CARRIER + flags.colour(qp), WITH_COLOUR)
        return template, template[Kind.ATTRIBUTE][: 1 if qp is None else 2]


def _split_qp(qp: float | None) -> tuple[int | None, Fraction]:
    """`tmc3` takes whole QPs. Lowering the contrast first stands in for the rest."""
    if qp is None:
        return None, Fraction(1)
    return int(qp), 1 - Fraction(qp % 1) * Fraction(7, 64)  # about 2^(-part / 6)


def _with_contrast(rgb: np.ndarray, gain: Fraction) -> np.ndarray:
    if gain == 1:
        return rgb
    levels = [min(max(128 + round((level - 128) * gain), 0), 255) for level in range(256)]
    return np.array(levels, np.uint8)[rgb]


def _planar_modes(voxels: np.ndarray) -> tuple[bool, ...]:
    """The settings of planar mode that are worth a run."""
    density = len(voxels) / len(morton.run_starts(voxels >> 3))
    if len(voxels) < _SMALL_CLOUD or _PLANAR_BELOW <= density <= _SOLID_ABOVE:
        return False, True
    return (density < _PLANAR_BELOW,)


def _joined_colours(pieces: list[Piece], runs: list[process.Run]) -> np.ndarray:
    parts = zip(pieces, runs, strict=True)
    return np.concatenate([piece.colours_in(run.points()) for piece, run in parts])


def _probe_cloud() -> tuple[np.ndarray, np.ndarray]:
    """A curved sheet with a noisy gradient, and stray points for the sparse coding tools."""
    # Arithmetic only, since NumPy's generators may change between releases.
    index = np.arange(24 * 24)
    u, v = np.divmod(index, 24)
    sheet = np.stack([u, v, (u * u + u * v) // 48], axis=1)
    strays = index[:96, None] ** 2 * [37, 59, 83] % [251, 241, 239]
    voxels = morton.voxel_set(np.concatenate([sheet, strays]))
    noise = voxels[:, None] ** 2 % [29, 31, 37]
    return voxels, ((morton.to_xyz(voxels) * 7 + noise) % 256).astype(np.uint8)
