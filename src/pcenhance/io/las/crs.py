"""The units of a LAS file's coordinate system, from its GeoTIFF keys or its well-known text."""

import math
import re
import struct

import numpy as np

from pcenhance.io.las.envelope import Envelope

USER = b"LASF_Projection"
KEYS, _WKT = 34735, 2112  # record numbers

_DEGREE = 111_700.0  # metres, at most
_MODEL, _ELLIPSOIDAL, _PROJECTED, _LINEAR_UNIT = 1024, 2048, 3072, 3076  # GeoTIFF keys
_VERTICAL, _VERTICAL_UNIT = 4096, 4099
_GEOGRAPHIC = 2  # a model
_LENGTHS = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}  # by EPSG code
_TOKEN = re.compile(
    r'(\w+)\s*[\[(]\s*(?:"[^"]*"\s*,\s*(\d*\.?\d+(?:[eE][-+]?\d+)?))?|"[^"]*"|[\])]'
)
_KINDS = {
    "flat": ("PROJCS", "PROJCRS", "PROJECTEDCRS", "LOCAL_CS", "ENGCRS", "GEOCCS"),
    "round": ("GEOGCS", "GEOGCRS", "GEODCRS"),
    "up": ("VERT_CS", "VERTCS", "VERTCRS"),
}

Units = tuple[float, float]
"""Metres in a unit across, and in one up."""


def metres(envelope: Envelope) -> tuple[float, float, float] | None:
    """The most that a unit on each axis can be. Where two records disagree, that is the larger."""
    texts = envelope.find(USER, _WKT) or envelope.find(b"liblas", _WKT)
    found = [_of_text(text.decode(errors="replace")) for text in texts]
    keyed = [_keys(data) for data in envelope.find(USER, KEYS)]
    # Keys that state no unit give only a bound, which the text can better.
    found += [_of_keys(keys) for keys in keyed if _LINEAR_UNIT in keys or not any(found)]
    known = [units for units in found if units and all(0 < unit < math.inf for unit in units)]
    if not known:
        return None
    across, up = map(max, zip(*known, strict=True))
    return across, across, up


def recounted(directory: bytes) -> bytes:
    """A key directory whose count leaves out the empty keys at its end, which GDAL rejects."""
    ids = _entries(directory)[1:, 0]
    count = len(np.trim_zeros(ids, "b"))
    return (
        directory[:6] + struct.pack("<H", count) + directory[8:] if count < len(ids) else directory
    )


def _entries(directory: bytes) -> np.ndarray:
    """(1 + keys, 4): the heading, then each key's id, place, count and value."""
    return np.frombuffer(directory, "<u2", min(len(directory) // 8, 1 << 16) * 4).reshape(-1, 4)


def _keys(directory: bytes) -> dict[int, int]:
    return {key: value for key, place, _, value in _entries(directory)[1:].tolist() if place == 0}


def _of_keys(keys: dict[int, int]) -> Units | None:
    """A system given only by its EPSG code is in metres or in feet, so metres are a bound."""
    model = keys.get(_MODEL) or (_GEOGRAPHIC if _ELLIPSOIDAL in keys else None)
    if model == _GEOGRAPHIC and _PROJECTED not in keys and _LINEAR_UNIT not in keys:
        across, up = _DEGREE, 1.0
    elif _LINEAR_UNIT in keys or _PROJECTED in keys:
        across = _LENGTHS.get(keys.get(_LINEAR_UNIT, 9001), 0.0)
        up = 1.0 if _VERTICAL in keys else across
    else:
        return None
    return across, _LENGTHS.get(keys[_VERTICAL_UNIT], 0.0) if _VERTICAL_UNIT in keys else up


def _of_text(text: str) -> Units | None:
    units: dict[str, float] = {}
    path: list[str] = []
    for token in _TOKEN.finditer(text):
        if token[1]:
            word = token[1].upper()
            owner = next((each for each in path[-2:][::-1] if each != "AXIS"), "")
            kind = next((kind for kind, words in _KINDS.items() if owner in words), None)
            if kind and token[2] and word in ("UNIT", "LENGTHUNIT", "ANGLEUNIT"):
                units.setdefault(kind, float(token[2]))
                if kind == "round" and word == "LENGTHUNIT" and units[kind] == float(token[2]):
                    units.setdefault("flat", units[kind])  # its origin is the Earth's centre
            path.append(word)
        elif token[0] in "])":
            del path[-1:]
    if "flat" in units:
        return units["flat"], units.get("up", units["flat"])
    if "round" in units:  # the unit is given in radians
        return round(math.degrees(units["round"]), 6) * _DEGREE, units.get("up", 1.0)
    return None
