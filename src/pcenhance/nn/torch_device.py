"""Exact networks on a torch device, in practice a GPU.

Integers are held in float32 so that the ordinary matrix product does the work. Every partial sum
stays under 2^24 times a power of two (`weights.Layer` checks it), so no addition rounds. No input
of a product has more than 10 significant bits, so TF32, which keeps 11, rounds nothing either.

Between chains of layers, tensors stay in the host's memory. That bounds what the device must hold,
and loses nothing if it fails.
"""

import threading
from weakref import WeakKeyDictionary

import numpy as np
import torch

from pcenhance.nn.cpu_device import CpuDevice
from pcenhance.nn.gpu import failures_reported
from pcenhance.nn.ops import HEAD_WIDTH, LIMIT, Tensor
from pcenhance.nn.pending import Attended, Gathered, Joined, Linear, Reshaped
from pcenhance.nn.tables import SCORE_BITS, SOFTMAX_BITS
from pcenhance.nn.weights import Layer

_HALF_BITS = SOFTMAX_BITS // 2


class TorchDevice(CpuDevice):
    """The CPU's threads make the features of their slices, and take turns on the device."""

    most_rows = 1 << 16

    def __init__(self, name: str, threads: int = 1) -> None:
        super().__init__(threads)
        self.name, self._turn = name, threading.Lock()
        self._layers: WeakKeyDictionary[Layer, list[torch.Tensor]] = WeakKeyDictionary()

    def store(self, x: Tensor, out: np.ndarray) -> None:
        with self._turn, failures_reported(self.name), torch.autocast(self.name, enabled=False):
            # A host program can make torch multiply float32 in bfloat16.
            dtype = torch.float32 if self._multiplies_exactly() else torch.float64
            result = self._value(x, dtype, {}).to(torch.int16).cpu().numpy()
        out[:] = result

    def _multiplies_exactly(self) -> bool:
        x = torch.full((64, 64), LIMIT, device=self.name, dtype=torch.float32)
        return bool((x @ torch.full_like(x, 127) == 64 * 127 * LIMIT).all())

    def _put(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self.name)

    def _value(self, x: Tensor, dtype: torch.dtype, done: dict[int, torch.Tensor]) -> torch.Tensor:
        def value(part: Tensor) -> torch.Tensor:
            return self._value(part, dtype, done)

        if id(x) in done:
            return done[id(x)]
        match x:
            case Linear():
                weight, bias = (part.to(dtype) for part in self._loaded(x.layer))
                y = (value(x.x) @ weight).add_(bias).round_()
                y = (y if x.add is None else y.add_(value(x.add))).clamp_(x.low, LIMIT)
            case Gathered():
                index = self._put(x.table)
                y = value(x.x)[index].mul_((index >= 0)[..., None]).reshape(x.shape)
            case Attended():
                y = _attend(value(x.qkv), x.patch, self._put(x.softmax))
            case Joined():
                y = torch.cat([value(part) for part in x.parts], dim=1)
            case Reshaped():
                y = value(x.x).reshape(x.shape)
            case _:
                y = self._put(x).to(dtype)
        return done.setdefault(id(x), y)

    def _loaded(self, layer: Layer) -> list[torch.Tensor]:
        if layer not in self._layers:
            # Scaling a whole channel by a power of two changes exponents only.
            scale = np.ldexp(np.float32(1), -layer.shift.astype(np.int32))
            parts = layer.weight, layer.bias
            self._layers[layer] = [self._put(part.astype(np.float32) * scale) for part in parts]
        return self._layers[layer]


def _attend(qkv: torch.Tensor, patch: int, softmax: torch.Tensor) -> torch.Tensor:
    split = qkv.reshape(len(qkv) // patch, patch, 3, -1, HEAD_WIDTH)
    query, key, value = split.permute(2, 0, 3, 1, 4)
    scores = (query @ key.swapaxes(2, 3)).int()  # (patches, heads, n, n)
    below_best = scores.amax(3, keepdim=True) - scores >> SCORE_BITS
    shares = softmax[below_best.clamp_(max=len(softmax) - 1)]
    shares = (shares << SOFTMAX_BITS) // shares.sum(3, keepdim=True, dtype=torch.int32)
    # A share has too many bits for TF32, so each half is multiplied alone.
    high, low = (
        half.to(qkv.dtype) @ value for half in (shares >> _HALF_BITS, shares % 2**_HALF_BITS)
    )
    heads = ((high * 2**_HALF_BITS + low) * 2.0**-SOFTMAX_BITS).round_()
    return heads.swapaxes(1, 2).reshape(len(qkv), -1)
