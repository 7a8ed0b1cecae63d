"""Failures that a user can cause or cure. Each message is one line and names the cause."""


class PcenhanceError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(PcenhanceError):
    """A cloud, a file or a setting cannot be used."""


class DeviceError(InputError):
    """The GPU is missing, or has failed."""


class OutputError(PcenhanceError):
    """A result cannot be written."""


class StreamError(PcenhanceError):
    """A stream is damaged, or needs something that this installation lacks."""


class UnsupportedError(StreamError):
    """A stream may be sound, but needs a later release, other weights or another `tmc3`."""


class MismatchError(PcenhanceError):
    """A sound stream is not what it promises of a source."""


class ModelError(PcenhanceError):
    """A weights file is damaged, or is not the one needed."""


class Tmc13Error(PcenhanceError):
    """The `tmc3` program is missing or has failed."""
