"""What a column means, from its name. It decides how the column may be coded and changed."""

import re
from collections.abc import Collection
from enum import IntEnum


class Role(IntEnum):
    """The numbers are part of the stream format."""

    POSITION = 0
    COLOUR = 1
    """Red, green and blue, and further channels such as alpha."""
    NORMAL = 2
    TIME = 3
    LABEL = 4
    """A class, flag, count or id: a value between two of them means nothing."""
    OTHER = 5


XYZ = ("x", "y", "z")
RGB = ("red", "green", "blue")
_ALPHAS = ("alpha", "a", "diffusealpha")
_NORMAL = re.compile(r"n([xyz012])|normals?([xyz012])|([xyz])normal")
_TIME = re.compile(r"t|ts|.*time(s|stamps?)?|time.*|stamps?|epoch|n?secs?|(nano)?seconds")
_TIME_WORDS = {"time", "timestamp", "stamp", "ns", "us", "ms"}
_ID = re.compile(r"(point|pt|vertex|row|unique|original|orig)?(id|idx|index|no|num|number)|[uof]id")
_LABEL_WORDS = re.compile(
    r"ids?|idx|index|class\w*|labels?|category|semantic|instance|segment\w*|flags?|ring|laser|"
    r"channel|returns?|number|count|source|user|synthetic|withheld|overlap|key|edge|row|col|type"
)
_QUANTITY = re.compile(
    r"intensity|reflect(ance|ivity)|refc|amplitude|signal|ambient|nir|(near)?infrared|nearir|"
    r"scanangle(rank)?|range|depth|deviation|pulsewidth|confidence|temperature"
)


def role_of(name: str) -> Role:
    """The role of a property. `nx`, `normal_x` and `NormalX` have the same one."""
    bare = _bare(name)
    if _NORMAL.fullmatch(bare):
        return Role.NORMAL
    if bare in _ALPHAS:
        return Role.COLOUR
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    if _TIME.fullmatch(bare) or _TIME_WORDS.intersection(words):
        return Role.TIME
    if _ID.fullmatch(bare) or any(_LABEL_WORDS.fullmatch(word) for word in words):
        return Role.LABEL
    return Role.OTHER


def identifies(name: str) -> bool:
    """Whether a property is named as a point's own time or id."""
    return role_of(name) is Role.TIME or bool(_ID.fullmatch(_bare(name)))


def is_quantity(name: str) -> bool:
    """Whether a property is named as an amount, even if it is kept in whole numbers."""
    return role_of(name) is Role.COLOUR or bool(_QUANTITY.fullmatch(_bare(name)))


def normal_names(names: Collection[str]) -> tuple[str, str, str] | None:
    """The properties that are the x, y and z of a normal, however they are spelt."""
    found: dict[int, str] = {}
    for name in names:
        if match := _NORMAL.fullmatch(_bare(name)):
            found.setdefault("xyz012".index(match[match.lastindex or 0]) % 3, name)
    return (found[0], found[1], found[2]) if len(found) == 3 else None


def _bare(name: str) -> str:
    """CloudCompare puts `scalar_` before every name."""
    return re.sub(r"^scalar_|[\W_]", "", name.lower())
