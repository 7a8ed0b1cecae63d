"""Weights files: integer layers, stored tables and the network's shape, in safetensors."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from pcenhance.errors import ModelError
from pcenhance.nn.ops import LIMIT, ONE

EXACT_RANGE = 1 << 24
"""float32 holds every integer below this, so sums that stay below it are exact in any order."""
MAX_SHIFT = 20
_PARTS = ("weight", "bias", "shift")


@dataclass(frozen=True, eq=False)
class Layer:
    """Output channel j is `(x · weight[:, j] + bias[j]) / 2^shift[j]`, rounded half to even."""

    weight: np.ndarray  # (in, out) int8
    bias: np.ndarray  # (out,) int32
    shift: np.ndarray  # (out,) uint8

    @classmethod
    def rounded(cls, weight: np.ndarray, bias: np.ndarray) -> "Layer":
        """The nearest exact layer to a float one, each channel at the finest shift that fits."""
        shift = np.full(len(bias), MAX_SHIFT)
        while True:
            whole, offset = np.rint(weight * 2.0**shift), np.rint(bias * ONE * 2.0**shift)
            fits = _fits(whole, offset)
            if fits.all():
                return cls(whole.astype(np.int8), offset.astype(np.int32), shift.astype(np.uint8))
            if not shift[~fits].all():
                raise ModelError("training diverged: a weight is too large for exact arithmetic")
            shift -= ~fits

    def is_exact(self) -> bool:
        return (
            (self.weight.dtype, self.bias.dtype, self.shift.dtype) == (np.int8, np.int32, np.uint8)
            and self.weight.ndim == 2
            and self.bias.shape == self.shift.shape == self.weight.shape[1:]
            and bool((self.shift <= MAX_SHIFT).all())
            and bool(_fits(self.weight.astype(np.int16), self.bias.astype(np.int64)).all())
        )


def _fits(weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    size = np.abs(weight)
    return (size.max(axis=0) <= 127) & (size.sum(axis=0) * LIMIT + np.abs(bias) < EXACT_RANGE)


@dataclass(frozen=True, eq=False)
class Model:
    """A network's whole description, so that a new model is new data and not new code."""

    kind: str
    shape: Mapping[str, Any]
    layers: Mapping[str, Layer]
    tables: Mapping[str, np.ndarray]
    """Integer look-up tables, stored because `exp` and `log` differ between machines."""

    @property
    def identity(self) -> bytes:
        """The two bytes by which format 1 names this model."""
        return self.digest[:2]

    @cached_property
    def digest(self) -> bytes:
        """The SHA-256 of everything that decides the model's results."""
        digest = hashlib.sha256(self._description().encode())
        for name, array in sorted(self._arrays().items()):
            digest.update(name.encode() + array.astype(array.dtype.newbyteorder("<")).tobytes())
        return digest.digest()

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(self._arrays(), {"pcenhance": self._description()})

    @classmethod
    def load(cls, path: Path) -> "Model":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                description = json.loads((file.metadata() or {})["pcenhance"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            names = [name.removesuffix(":weight") for name in arrays if name.endswith(":weight")]
            layers = {
                name: Layer(*(arrays.pop(f"{name}:{part}") for part in _PARTS)) for name in names
            }
            model = cls(description["kind"], description["shape"], layers, arrays)
        except (OSError, safetensors.SafetensorError) as error:
            raise ModelError(f"cannot read the weights {path}: {error}") from error
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} does not hold the weights of a codec model") from error
        for name, layer in layers.items():
            if not layer.is_exact():
                raise ModelError(f"{path}: layer {name} is outside the bounds of exact arithmetic")
        return model

    def _description(self) -> str:
        return json.dumps({"kind": self.kind, "shape": self.shape}, sort_keys=True)

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = dict(self.tables)
        for name, layer in self.layers.items():
            arrays |= {f"{name}:{part}": getattr(layer, part) for part in _PARTS}
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}
