"""What coding runs on: the device, the models and the base codecs, each loaded once."""

import threading
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from pcenhance.codecs.base import Codec
from pcenhance.codecs.tmc13 import locate
from pcenhance.errors import InputError, ModelError, StreamError, Tmc13Error
from pcenhance.io.output import PathLike
from pcenhance.nn.devices import Device, open_device
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.weights import Model
from pcenhance.threads import available_cores

KINDS = ("poge", "poae", "refinement", "octree", "colour")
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
            if model.kind not in KINDS or model.kind in self._own:
                raise ModelError(f"{path}: give at most one file for each of {', '.join(KINDS)}")
            self._own[model.kind] = model
        self._loading = threading.RLock()
        self._networks: dict[Model | Path, ExactOps] = {}
        self._codecs: dict[str, Codec] = {}

    @cached_property
    def device(self) -> Device:
        return open_device(self._device_name, self.threads)

    def network(self, kind: str) -> ExactOps:
        """The one that encodes."""
        return self._network(self._own.get(kind) or _SHIPPED / f"{kind}.safetensors")

    def codec(self, name: str) -> Codec:
        """`auto` is TMC13 where it has been set up for this tool, and otherwise `builtin`."""
        if name == "auto":
            name = "tmc13" if locate.configured(self.tmc3) else "builtin"
        with self._loading:
            if name not in self._codecs:
                self._codecs[name] = self._tmc13() if name == "tmc13" else next(self._builtins())
        return self._codecs[name]

    def network_of_stream(self, kind: str, identity: bytes) -> ExactOps:
        for ops in self._every_network(kind):
            if ops.model.identity == identity:
                return ops
        raise _other_weights(f"{kind} weights {identity.hex()}")

    def codec_of_stream(self, name: str, identity: bytes) -> Codec:
        try:
            codec = self.codec(name)
        except Tmc13Error as error:
            raise Tmc13Error(f"this stream needs tmc3 to decode. {error}") from error
        if codec.identity == identity:
            return codec
        if name == "tmc13":
            raise StreamError(
                f"the stream needs a tmc3 that behaves as {identity.hex()}, and this one behaves "
                f"as {codec.identity.hex()}: give the build that encoded it with --tmc3"
            )
        for codec in self._builtins():
            if codec.identity == identity:
                return codec
        raise _other_weights(f"octree and colour weights {identity.hex()}")

    def _tmc13(self) -> Codec:
        from pcenhance.codecs.tmc13.codec import Tmc13Codec

        return Tmc13Codec(locate.find(self.tmc3), threads=self.threads)

    def _builtins(self) -> Iterator[Codec]:
        from pcenhance.codecs.builtin.codec import BuiltinCodec

        for octree in self._every_network("octree"):
            for colour in self._every_network("colour"):
                yield BuiltinCodec(octree, colour)

    def _every_network(self, kind: str) -> Iterator[ExactOps]:
        """The one that encodes, then all shipped ones: those of earlier releases stay."""
        yield self.network(kind)
        yield from map(self._network, sorted(_SHIPPED.glob(f"{kind}*.safetensors")))

    def _network(self, source: Model | Path) -> ExactOps:
        with self._loading:
            if source not in self._networks:
                model = source if isinstance(source, Model) else Model.load(source)
                self._networks[source] = ExactOps(model, self.device)
        return self._networks[source]


def _other_weights(which: str) -> StreamError:
    return StreamError(f"the stream needs the {which}: give those it was encoded with as --weights")
