"""What coding runs on: the device, the models and the base codecs, each loaded once."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from pcenhance.codecs.base import Codec
from pcenhance.codecs.tmc13 import locate
from pcenhance.errors import InputError, ModelError, Tmc13Error, UnsupportedError
from pcenhance.io.output import PathLike
from pcenhance.nn.devices import Device, open_device
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.weights import Model
from pcenhance.stream.tool import IDENTITY_BYTES
from pcenhance.threads import available_cores

KINDS = ("poge", "poae", "refinement", "octree", "colour")
"""Of the networks that code voxels."""
ALL_KINDS = (*KINDS, "rows")
_SHIPPED = Path(__file__).parent.parent / "weights"


class Toolkit:
    """Share one between calls, from any number of threads, to load the models only once.

    `weights` are files from `pcenhance train`, used in place of the shipped models of their kinds.
    """

    def __init__(
        self,
        *,
        device: str = "auto",
        threads: int | None = None,
        tmc3: PathLike | None = None,
        weights: Iterable[PathLike] = (),
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"the number of threads must be at least 1, not {threads}")
        self.threads = threads or available_cores()
        self._device_name = device
        self.tmc3 = None if tmc3 is None else Path(tmc3)
        self._own: dict[str, Model] = {}
        for path in weights:
            model = Model.load(Path(path))
            if model.kind not in ALL_KINDS or model.kind in self._own:
                kinds = ", ".join(ALL_KINDS)
                raise ModelError(f"{path}: give at most one file for each of {kinds}")
            self._own[model.kind] = model
        self._loading = threading.RLock()
        self._shipped: dict[Path, Model] = {}
        self._networks: dict[Model, ExactOps] = {}
        self._codecs: dict[str, Codec] = {}

    @cached_property
    def device(self) -> Device:
        return open_device(self._device_name, self.threads)

    @cached_property
    def serial(self) -> "Toolkit":
        """The same with one thread, for callers that run several things side by side."""
        other = Toolkit(device=self._device_name, threads=1, tmc3=self.tmc3)
        other._own, other._shipped, other._loading = self._own, self._shipped, self._loading
        return other

    def model(self, kind: str) -> Model:
        """The one that encodes."""
        return self._own.get(kind) or self._load(_SHIPPED / f"{kind}.safetensors")

    def network(self, kind: str) -> ExactOps:
        return self._network(self.model(kind))

    def identity(self, kind: str) -> bytes:
        """What a stream calls the model that encodes, or the program "tmc13"."""
        if kind == "tmc13":
            return self.codec(kind).identity
        return self.model(kind).digest[:IDENTITY_BYTES]

    def codec(self, name: str) -> Codec:
        """`auto` is TMC13 where it has been set up for this tool, and otherwise `builtin`."""
        if name == "auto":
            name = "tmc13" if locate.configured(self.tmc3) else "builtin"
        with self._loading:
            if name not in self._codecs:
                self._codecs[name] = self._tmc13() if name == "tmc13" else self._builtin({})
        return self._codecs[name]

    def model_of_stream(self, kind: str, identity: bytes) -> Model:
        for model in self._every_model(kind):
            if model.digest.startswith(identity):
                return model
        raise _other_weights(f"{kind} weights {identity.hex()}")

    def network_of_stream(self, kind: str, identity: bytes) -> ExactOps:
        return self._network(self.model_of_stream(kind, identity))

    def codec_of_stream(self, kind: str, identity: bytes) -> Codec:
        """The codec that has an "octree" or "colour" model, or that runs "tmc13"."""
        if kind == "tmc13":
            return self._tmc13_of_stream(identity)
        if len(identity) == IDENTITY_BYTES:
            return self._builtin({kind: self.model_of_stream(kind, identity)})
        for octree in self._every_model("octree"):  # format 1 names the two together
            for colour in self._every_model("colour"):
                codec = self._builtin({"octree": octree, "colour": colour})
                if codec.identity == identity:
                    return codec
        raise _other_weights(f"octree and colour weights {identity.hex()}")

    def _tmc13_of_stream(self, identity: bytes) -> Codec:
        try:
            codec = self.codec("tmc13")
        except Tmc13Error as error:
            raise Tmc13Error(f"this stream needs tmc3 to decode. {error}") from error
        if codec.identity != identity:
            raise UnsupportedError(
                f"the stream needs a tmc3 that behaves as {identity.hex()}, and this one behaves "
                f"as {codec.identity.hex()}: give the build that encoded it with --tmc3"
            )
        return codec

    def _tmc13(self) -> Codec:
        from pcenhance.codecs.tmc13.codec import Tmc13Codec

        return Tmc13Codec(locate.find(self.tmc3), threads=self.threads)

    def _builtin(self, models: Mapping[str, Model]) -> Codec:
        from pcenhance.codecs.builtin.codec import BuiltinCodec

        octree, colour = (models.get(kind) or self.model(kind) for kind in ("octree", "colour"))
        return BuiltinCodec(self._network(octree), self._network(colour))

    def _every_model(self, kind: str) -> Iterator[Model]:
        """The one that encodes, then all shipped ones: those of earlier releases stay."""
        yield self.model(kind)
        yield from map(self._load, sorted(_SHIPPED.glob(f"{kind}*.safetensors")))

    def _load(self, path: Path) -> Model:
        with self._loading:
            if path not in self._shipped:
                self._shipped[path] = Model.load(path)
        return self._shipped[path]

    def _network(self, model: Model) -> ExactOps:
        with self._loading:
            if model not in self._networks:
                self._networks[model] = ExactOps(model, self.device)
        return self._networks[model]


@cache
def default_toolkit() -> Toolkit:
    return Toolkit()


def _other_weights(which: str) -> UnsupportedError:
    return UnsupportedError(
        f"the stream needs the {which}: give those it was encoded with as --weights, "
        "or upgrade pcenhance if a later release wrote it"
    )
