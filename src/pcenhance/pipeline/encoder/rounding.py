"""Rounding values within stated errors. The row coder then keeps the result exactly."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from pcenhance.cloud import Lattice, PointCloud
from pcenhance.colours import nearest_in_type
from pcenhance.errors import InputError
from pcenhance.grid.choosing import has_decimals
from pcenhance.grid.units import DEGREES_FROM, axis_scales
from pcenhance.grid.voxelising import INTEGERS
from pcenhance.io import no_data
from pcenhance.pipeline.closeness import Distances, differences
from pcenhance.pipeline.encoder.exact import Lattices
from pcenhance.pipeline.settings import Settings
from pcenhance.roles import RGB, XYZ
from pcenhance.stream.contents import Fidelity, Promise, columns_of

_MARGIN = 1 - 2.0**-20  # so that no way of measuring an error finds it over the bound
_MOST_DECIMALS = 7


@dataclass(frozen=True)
class Rounding:
    distance: float | None = None
    """The furthest that a point may move."""
    metres: tuple[float, ...] | None = None
    """If that is in metres, the length of each axis's unit."""
    steps: Mapping[str, float] = field(default_factory=dict)
    """By field: twice the error that a value may have."""

    @classmethod
    def asked(cls, settings: Settings, cloud: PointCloud) -> "Rounding":
        """`cloud` may be the first part of one."""
        fields, steps = _field_names(cloud), dict[str, float]()
        for name, step in settings.precisions().items():
            names = {"xyz": XYZ, "rgb": RGB}.get(name, (name,))
            if not set(names) <= set(fields):
                known = ", ".join(column.name for column in columns_of(cloud))
                raise InputError(f"the cloud has no {name!r}: it has {known}")
            steps |= dict.fromkeys(names, step)
        if (bound := settings.error_bound()) is None:
            return cls(steps=steps)
        if steps.keys() & set(XYZ):
            raise InputError("give positions only one of --max-error and --precision")
        distance, in_metres = bound
        if in_metres and cloud.metres is None:
            raise InputError(
                "the file does not say its units: give --max-error as a bare number in them"
            )
        if not in_metres and max(axis_scales(cloud)) > DEGREES_FROM:
            cure = "it a unit, as in 5cm" if cloud.metres else "--precision for x, y and z instead"
            raise InputError(
                f"x and y seem to be degrees, so a bare --max-error has no one unit: give {cure}"
            )
        return cls(distance, cloud.metres if in_metres else None, steps)

    def promise(self, cloud: PointCloud) -> Promise:
        names = enumerate(_field_names(cloud))
        steps = {place: self.steps[name] for place, name in names if name in self.steps}
        return Promise(Fidelity.ROUNDED, self.distance, self.metres, steps)

    def apply(self, cloud: PointCloud) -> tuple[PointCloud, Lattices]:
        """The rounded points, and the lattices that they lie on. Gaps are not changed."""
        lattices: dict[str, tuple[float, float]] = {}
        markers = no_data(cloud) if self.steps else {}

        def stepped(name: str, values: np.ndarray) -> np.ndarray:
            if name not in self.steps or not len(values):
                return values
            rounded, lattices[name] = _to_step(values, self.steps[name] / 2)
            if (marker := markers.get(name)) is None:
                return rounded
            return np.where((values == marker) | (rounded == marker), values, rounded)

        xyz, rgb = cloud.xyz, cloud.rgb
        if len(cloud) and (self.distance or self.steps.keys() & set(XYZ)):
            xyz = self._positions(cloud, lattices)
        if rgb is not None and self.steps.keys() & set(RGB):
            rgb = np.stack(list(map(stepped, RGB, rgb.T)), axis=1)
        properties = {name: stepped(name, values) for name, values in cloud.properties.items()}
        return replace(cloud, xyz=xyz, rgb=rgb, properties=properties), lattices

    def moves(self, xyz: np.ndarray, rounded: np.ndarray) -> Distances:
        """In the unit of the bound."""
        offsets = differences(xyz, rounded) * (self.metres or 1)
        return Distances.of(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))

    def _positions(self, cloud: PointCloud, lattices: dict[str, tuple[float, float]]) -> np.ndarray:
        xyz, weights = cloud.xyz, np.array(self.metres or (1, 1, 1))
        errors = np.array([self.steps.get(name, 0) / 2 for name in XYZ])
        if self.distance:
            errors = self.distance * _MARGIN / math.sqrt(3) / weights
        own, decimals = _own_lattice(cloud)
        if own is None:
            axes = []
            for name, values, error in zip(XYZ, xyz.T, errors, strict=True):
                rounded, lattices[name] = _to_step(values, error)
                axes.append(rounded)
            return np.stack(axes, axis=1)
        steps = np.abs(own.scale)
        if self.distance:  # odd multiples, since an even one has the same error as the next
            halves = _best_halves(steps * weights, self.distance * _MARGIN)
            multiples, errors = 2 * halves + 1, (halves + 0.25) * steps
        else:
            multiples = np.maximum(np.floor(2 * errors * _MARGIN / steps + 1e-3), 1)
        with np.errstate(over="ignore", invalid="ignore"):
            ints = np.floor(own.nearest(xyz) / multiples + 0.5) * multiples
            exact = ints / 10.0**decimals if decimals else own.positions(ints)
            rounded = nearest_in_type(np.nan_to_num(exact), xyz.dtype)
            offsets = differences(rounded, xyz)
            fits = np.asarray((offsets <= errors).all(axis=1)) & _within_reach(ints, cloud)
            if self.distance:
                fits &= ((offsets * weights) ** 2).sum(axis=1) <= self.distance**2
        return np.where(fits[:, None], rounded, xyz)


def _field_names(cloud: PointCloud) -> list[str]:
    return [name for column in columns_of(cloud) for name in column.fields]


def _own_lattice(cloud: PointCloud) -> tuple[Lattice | None, int]:
    """The one that positions lie on and should stay on, and its decimals if they were text."""
    if cloud.lattice is not None:
        return cloud.lattice, 0
    if has_decimals(cloud.xyz, 0):
        return INTEGERS, 0
    for decimals in range(1, _MOST_DECIMALS + 1 if cloud.xyz.itemsize == 8 else 0):
        if has_decimals(cloud.xyz, decimals):
            return Lattice((10.0**-decimals,) * 3, (0, 0, 0)), decimals
    return None, 0


def _within_reach(ints: np.ndarray, cloud: PointCloud) -> np.ndarray | bool:
    """A LAS file's coordinates must still fit in 32 bits."""
    return cloud.lattice is None or (np.abs(ints) < 2**31).all(axis=1)


def _best_halves(steps: np.ndarray, distance: float) -> np.ndarray:
    """The steps that a point may move on each axis, for the largest cells within a distance."""
    most = np.minimum(np.floor(distance / steps), 2.0**50)
    even = np.minimum(np.floor(distance / math.sqrt(3) / steps), most)
    best, volume = np.zeros(3), 1.0
    for last in range(3):  # two axes near an even share, and the last takes what is left
        for change in product(range(-2, 3), repeat=2):
            halves = (even + np.insert(change, last, 0)).clip(0, most)
            halves[last] = 0
            if (room := 1 - ((halves * steps / distance) ** 2).sum()) >= 0:
                halves[last] = min(math.floor(math.sqrt(room) * distance / steps[last]), most[last])
                if (size := float((2 * halves + 1).prod())) > volume:
                    best, volume = halves, size
    return best


def _to_step(values: np.ndarray, error: float) -> tuple[np.ndarray, tuple[float, float]]:
    """Values on the widest lattice within `error` of them, and that lattice.

    Those that their type cannot hold so near, and NaN and infinities, stay as they are.
    """
    step = 2 * error
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if values.dtype.kind != "f":
            step = max(np.floor(step), 1)
        elif len(sizes := np.sort(np.abs(values[np.isfinite(values)]))):
            grain = float(np.spacing(sizes[len(sizes) * 999 // 1000]))
            # A round step is worth keeping, if few values then miss the bound by a last bit.
            step = step if step > 4096 * grain else step - 2 * grain
            if not step > 2 * grain:
                return values, (1.0, 0.0)
        exact = np.floor(values / np.float64(step) + 0.5) * step
        rounded = nearest_in_type(np.nan_to_num(exact), values.dtype)
        return np.where(differences(rounded, values) <= error, rounded, values), (float(step), 0.0)
