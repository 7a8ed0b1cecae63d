"""Starting a training run from a weights file."""

from collections.abc import Sequence
from pathlib import Path

import torch

import pcenhance
from pcenhance.errors import InputError, ModelError
from pcenhance.nn.trainable import TrainableOps
from pcenhance.nn.weights import Model
from pcenhance.training.exact_task import ExactTask
from pcenhance.training.guarded import floats, lifted
from pcenhance.training.loop import Task
from pcenhance.upsampling.network import load_model

SHIPPED = "shipped"


def sort_weights(model: str, given: Sequence[str]) -> tuple[Path | None, list[Path]]:
    """The file to start from, and that of the colour codec that PoAE learns to mend."""
    starts, others = [], []
    for name in given:
        path = Path(name)
        if name == SHIPPED:
            path = Path(pcenhance.__file__).with_name("weights") / f"{model}.safetensors"
        if model == "upsample":
            load_model(path)  # now, and not after the data is prepared
        if model == "upsample" or (kind := Model.load(path).kind) == model:
            starts.append(path)
        elif model == "poae" and kind == "colour":
            others.append(path)
        else:
            raise InputError(f"{path} holds {kind} weights, of no use in training {model}")
    if len(starts) > 1:
        raise InputError(
            f"training starts from one {model} file, and --weights gives {len(starts)}"
        )
    return next(iter(starts), None), others


def load(task: Task, path: Path) -> None:
    """Give the task a file's shape and weights."""
    ops, model = task.network, Model.load(path)
    assert isinstance(ops, TrainableOps)
    if isinstance(task, ExactTask):
        kind = type(task.shape)
        try:
            task.shape = kind.parse(model.shape) if hasattr(kind, "parse") else kind(**model.shape)
        except (KeyError, TypeError) as error:
            raise ModelError(f"{path} does not hold the shape of a {model.kind} model") from error
    for name, layer in lifted(model.layers, -1).items():
        (weight, bias), linear = floats(layer), torch.nn.Linear(*layer.weight.shape)
        linear.weight.data = torch.tensor(weight.T, dtype=torch.float32).contiguous()
        linear.bias.data = torch.tensor(bias, dtype=torch.float32)
        ops.layers[name.replace(".", "/")] = linear.to(ops.device)
