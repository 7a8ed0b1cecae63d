"""Checking an installation."""

import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from pcenhance.codecs.tmc13 import locate
from pcenhance.errors import ModelError, PcenhanceError, StreamError, Tmc13Error
from pcenhance.nn import gpu, reference
from pcenhance.nn.ops import LIMIT
from pcenhance.pipeline.decoder.opening import open_stream
from pcenhance.pipeline.encoder.encoding import encode
from pcenhance.pipeline.encoder.task import Task
from pcenhance.pipeline.progress import Progress
from pcenhance.pipeline.settings import Settings
from pcenhance.pipeline.source import Source
from pcenhance.pipeline.toolkit import ALL_KINDS, KINDS, Toolkit
from pcenhance.sample import sample_cloud


@dataclass(frozen=True)
class Finding:
    ok: bool
    text: str


def check_up(toolkit: Toolkit, progress: Progress) -> dict[str, Finding]:
    checks: dict[str, Callable[[Toolkit], str]] = {
        "device": _device,
        "models": _models,
        "exactness": _exactness,
        "builtin": lambda toolkit: _round_trip(toolkit, "builtin"),
        "tmc13": _tmc13,
    }
    findings = {}
    for index, (name, check) in enumerate(checks.items()):
        progress(index / len(checks))
        try:
            findings[name] = Finding(True, check(toolkit))
        except PcenhanceError as error:
            findings[name] = Finding(False, str(error))
    return findings


def _device(toolkit: Toolkit) -> str:
    found = f"{toolkit.device.name}, {toolkit.threads} threads"
    if gpu.has_driver() and find_spec("torch") is None:
        return f'{found}; there is an NVIDIA driver, but a GPU needs: pip install ".[cuda]"'
    return found


def _models(toolkit: Toolkit) -> str:
    return ", ".join(f"{kind} {toolkit.identity(kind).hex()}" for kind in ALL_KINDS)


def _exactness(toolkit: Toolkit) -> str:
    """Every layer, on the inputs that give its largest sums, against int64."""
    count = 0
    for kind in KINDS:
        ops = toolkit.network(kind)
        for name, layer in ops.model.layers.items():
            x = np.sign(layer.weight.T).astype(np.int64) * LIMIT
            x = np.concatenate([x, np.random.default_rng(0).integers(-99, 99, x.shape)])
            if not np.array_equal(reference.run_layer(ops, name, x), reference.linear(layer, x)):
                raise ModelError(f"{kind}'s layer {name} is not exact on {toolkit.device.name}")
            count += 1
    return f"all {count} layers match 64-bit integer arithmetic"


def _round_trip(toolkit: Toolkit, codec: str) -> str:
    cloud, file = sample_cloud(64), io.BytesIO()
    encode(Task(Source.of(cloud), Settings(codec=codec), toolkit), file)
    data = file.getvalue()
    if abs(len(open_stream(io.BytesIO(data), toolkit).read()) / len(cloud) - 1) > 0.16:
        raise StreamError(f"the {codec} codec lost points of the sample")
    # Of the body: a CRC over a whole stream, which ends with one, is a constant.
    return f"works; the sample's stream has the CRC {zlib.crc32(data[:-4]):08x}"


def _tmc13(toolkit: Toolkit) -> str:
    default = "auto uses it" if locate.configured(toolkit.tmc3) else "only on PATH, so not auto's"
    try:
        program = locate.find(toolkit.tmc3)
    except Tmc13Error:
        return "not found; it is optional, and needed only for --codec tmc13 and its streams"
    identity = toolkit.codec("tmc13").identity.hex()
    return f"{program} ({default}) behaves as {identity} and {_round_trip(toolkit, 'tmc13')}"
