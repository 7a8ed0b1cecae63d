"""The base codec. Only slice payloads are stored; `tmc3` writes all else again when decoding.

`tmc3` cannot code colour without geometry. So colour is coded beside a carrier, a throwaway
encoding of the voxels, and the decoder makes the carrier again and splices the two.
"""

import hashlib
from contextlib import ExitStack
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from pcenhance.codecs.tmc13 import flags, process, stored, units
from pcenhance.codecs.tmc13.exchange import Points
from pcenhance.codecs.tmc13.units import GEOMETRY_ONLY, WITH_COLOUR, Kind
from pcenhance.errors import InputError, StreamError, Tmc13Error
from pcenhance.grid import morton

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
                digest.update(_colours_of(voxels, run.points(), 0).tobytes())
        return digest.digest()[:2]

    def encode_geometry(self, voxels: np.ndarray) -> bytes:
        xyz, origin = _from_corner(voxels)
        modes = _planar_modes(voxels)
        with ExitStack() as stack:
            runs = []
            for planar in modes:
                job = process.encode(self._program, Points(xyz), flags.stored_geometry(planar))
                runs.append(stack.enter_context(job))
                if self._threads < 2:
                    runs[-1].wait()
            payloads = [units.one_slice(run.stream(), GEOMETRY_ONLY)[Kind.GEOMETRY] for run in runs]
        planar, payload = min(zip(modes, payloads, strict=True), key=lambda pair: len(pair[1]))
        corner = int(morton.to_keys(origin[None])[0])
        return stored.pack_geometry(stored.Geometry(planar, corner, payload), len(voxels))

    def decode_geometry(self, data: bytes, count: int) -> np.ndarray:
        geometry = stored.unpack_geometry(data, count)
        template = self._template(flags.stored_geometry(geometry.planar), GEOMETRY_ONLY)
        points = self._decode(template | {Kind.GEOMETRY: geometry.payload}, count)
        xyz = points.xyz + morton.to_xyz(np.array([geometry.origin]))
        if len(xyz) == count and xyz.min() >= 0 and xyz.max() < morton.EXTENT:
            voxels = morton.voxel_set(xyz)
            if len(voxels) == count:
                return voxels
        raise StreamError(f"the TMC13 geometry does not hold the {count} voxels it should")

    def encode_colour(
        self, voxels: np.ndarray, rgb: np.ndarray, qp: float | None
    ) -> tuple[bytes, np.ndarray]:
        xyz, origin = _from_corner(voxels)
        whole, contrast = _split_qp(qp)
        source = Points(xyz, _with_contrast(rgb, contrast))
        options = flags.CARRIER + flags.colour(whole)
        with process.encode(self._program, source, options, reconstruct=True) as run:
            _, header = self._colour_template(whole)
            payload = units.one_slice(run.stream(), WITH_COLOUR)[Kind.ATTRIBUTE]
            decoded = _colours_of(voxels, run.points(), origin)
        if qp is None and not np.array_equal(decoded, rgb):
            raise Tmc13Error("tmc3 changed colours that it was told to keep exactly")
        return stored.trim(payload, header), _with_contrast(decoded, 1 / contrast)

    def decode_colour(self, data: bytes, voxels: np.ndarray, qp: float | None) -> np.ndarray:
        if not data:
            raise StreamError("the TMC13 colour data are empty")
        xyz, origin = _from_corner(voxels)
        whole, contrast = _split_qp(qp)
        with process.encode(self._program, Points(xyz), flags.CARRIER) as run:
            template, header = self._colour_template(whole)
            carrier = units.one_slice(run.stream(), GEOMETRY_ONLY)[Kind.GEOMETRY]
        spliced = template | {Kind.GEOMETRY: carrier, Kind.ATTRIBUTE: header + data}
        decoded = _colours_of(voxels, self._decode(spliced, len(voxels)), origin)
        return _with_contrast(decoded, 1 / contrast)

    def _decode(self, payloads: dict[int, bytes], count: int) -> Points:
        with process.decode(self._program, units.join(payloads.items()), count) as run:
            return run.points()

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


def _from_corner(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates from the low corner of the bounding box, and that corner."""
    if len(voxels) > stored.MAX_COUNT:
        raise InputError(f"TMC13 codes at most {stored.MAX_COUNT} voxels at once")
    xyz = morton.to_xyz(voxels)
    origin = morton.low_corner(xyz)
    if origin.any():
        xyz -= origin
    return xyz, origin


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


def _colours_of(voxels: np.ndarray, points: Points, origin: np.ndarray | int) -> np.ndarray:
    """The colours of a reconstruction in the order of `voxels`, which it must match exactly."""
    xyz = points.xyz.astype(np.int64)
    xyz += origin
    keys = morton.to_keys(xyz)
    order = np.argsort(keys, kind="stable")  # a merge sort, quick on the octree's long runs
    if points.rgb is None or not np.array_equal(keys[order], voxels):
        raise Tmc13Error("tmc3 did not return a colour for each voxel it was given")
    return points.rgb.take(order, axis=0)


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
