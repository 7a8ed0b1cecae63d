"""SSPU-FENet's layers, written once for training and for exact inference.

`fem`, `npm` and `projection` make their inputs and read their outputs.
"""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import safetensors

from pcenhance.errors import InputError, ModelError
from pcenhance.io.output import PathLike
from pcenhance.jit import kernel
from pcenhance.machine import usable_cores
from pcenhance.nn.devices import open_device
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import LIMIT, Ops, Tensor
from pcenhance.nn.weights import Model

KIND = "upsample"
SHIPPED = Path(__file__).parent.parent / "weights" / f"{KIND}.safetensors"
WIDTH = 128  # of a point's feature, the paper's C
HIDDEN = 64  # of what is computed for each edge or new point
FINE = 4  # outputs that are lengths or angles are this much larger than what they stand for
_FIRST_MIXED = 2  # earlier rounds gain nothing from mixing


class PointOps(Ops, Protocol):
    """The operations, and two more for neighbourhoods."""

    def pool(self, x: Tensor, count: int) -> Tensor:
        """The greatest of each run of `count` rows: the symmetric function of Eq. 2."""

    def pick(self, x: Tensor, table: np.ndarray, own: Tensor | None = None) -> Tensor:
        """A row of `x` for each entry of the table, plus the row of `own` for that entry's row."""


def fem_round(
    ops: PointOps, index: int, edges: np.ndarray, table: np.ndarray, values: Tensor, sent: Tensor
) -> Tensor:
    """Eq. 2: new features of some points, from their last `values` and what all points `sent`."""
    name = f"fem.{index}"
    heard = ops.pick(sent, table, ops.linear(f"{name}.own", values, HIDDEN)) if index else None
    width = HIDDEN if index else HIDDEN // 2
    x = ops.linear(f"{name}.encode", ops.input(edges), width, relu=True, add=heard)
    x = ops.pool(ops.linear(f"{name}.edge", x, HIDDEN), table.shape[1])
    x = ops.linear(f"{name}.lift", ops.concat([x, values]) if index else x, WIDTH)
    if index < _FIRST_MIXED:
        return x
    return ops.linear(f"{name}.mixed", ops.linear(f"{name}.mix", x, WIDTH, relu=True), WIDTH, add=x)


def message(ops: PointOps, index: int, values: Tensor) -> Tensor:
    return ops.linear(f"fem.{index}.message", values, HIDDEN)


def tilt(ops: PointOps, index: int, values: Tensor) -> Tensor:
    """What a round adds to each unit normal, in the point's axes."""
    return ops.linear(f"fem.{index}.tilt.head", values, 3)


def describe(ops: PointOps, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What a point's copies start from, what it votes with, and its cell's log area (FINE)."""
    area = ops.linear("npm.area.head", ops.linear("npm.area", values, HIDDEN, relu=True), 1)
    return ops.linear("npm.embed", values, HIDDEN), ops.linear("vote.embed", values, HIDDEN), area


def perturb(ops: PointOps, copied: Tensor, parents: np.ndarray, codes: np.ndarray) -> Tensor:
    """Eq. 5: each copy's offset from its place in the disc (FINE). The first layer's weights on
    the noise are Eq. 4's θ."""
    start = ops.pick(copied, parents[:, None])
    x = ops.linear("npm.code", ops.input(codes), HIDDEN, relu=True, add=start)
    return ops.linear("npm.offset.head", ops.linear("npm.offset", x, HIDDEN, relu=True), 3)


def vote(ops: PointOps, voting: Tensor, voters: np.ndarray, inputs: np.ndarray) -> Tensor:
    """For each voter: a tilt and a shift (FINE), the log of its weight, and its doubt."""
    x = ops.linear(
        "vote.encode", ops.input(inputs), HIDDEN, relu=True, add=ops.pick(voting, voters)
    )
    x = ops.linear("vote.second", ops.linear("vote.first", x, HIDDEN, relu=True), HIDDEN, relu=True)
    return ops.linear("vote.head", x, 8)


class ExactPointOps(ExactOps):
    def pool(self, x: Tensor, count: int) -> Tensor:
        return _pooled(self.output(x), count)

    def pick(self, x: Tensor, table: np.ndarray, own: Tensor | None = None) -> Tensor:
        picked = x.take(table.ravel(), axis=0)
        if own is not None:
            _add_own(picked, self.output(own))
        return picked


@kernel
def _pooled(x: np.ndarray, count: int) -> np.ndarray:
    result = np.empty((len(x) // count, HIDDEN), np.int16)
    for row in range(len(result)):
        for column in range(HIDDEN):
            result[row, column] = x[row * count, column]
        for edge in range(np.uint32(row * count + 1), np.uint32((row + 1) * count)):
            for column in range(HIDDEN):
                result[row, column] = max(result[row, column], x[edge, column])
    return result


@kernel
def _add_own(picked: np.ndarray, own: np.ndarray) -> None:
    count = len(picked) // len(own)
    for row in range(len(own)):
        for edge in range(np.uint32(row * count), np.uint32((row + 1) * count)):
            for column in range(HIDDEN):
                total = np.int16(picked[edge, column] + own[row, column])
                picked[edge, column] = min(max(total, np.int16(-LIMIT)), np.int16(LIMIT))


def open_network(weights: PathLike | None, device: str, threads: int | None) -> ExactPointOps:
    if threads is not None and threads < 1:
        raise InputError(f"the number of threads must be at least 1, not {threads}")
    return ExactPointOps(load_model(weights), open_device(device, threads or usable_cores()))


def load_model(weights: PathLike | None = None) -> Model:
    """A weights file is loaded once, and again only when it has changed."""
    path, stamp = SHIPPED if weights is None else Path(weights), None
    with suppress(OSError):  # which loading reports
        status = path.stat()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns
    return _model(path, stamp)


@lru_cache(maxsize=4)
def _model(path: Path, stamp: object) -> Model:
    with suppress(OSError, safetensors.SafetensorError), safetensors.safe_open(path, "numpy") as f:
        if "npm.gain" in f.keys():  # noqa: SIM118
            raise ModelError(
                f"{path} holds an upsampler of pcenhance 0.1, which no longer runs: "
                "train it again with `pcenhance train upsample DATA --weights shipped --out NEW`"
            )
    if (model := Model.load(path)).kind != KIND:
        raise ModelError(f"{path} holds {model.kind} weights, not the weights of an upsampler")
    return model
