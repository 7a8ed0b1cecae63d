"""The largest clouds and settings accepted, checked before a header is believed."""

from pcenhance.errors import InputError

MAX_POINTS = 500_000_000
MAX_PROPERTIES = 1024
"""Per point, besides position and colour."""
MIN_QP, MAX_QP = 4, 51
QP_STEPS = 8
"""A QP is a whole number of eighths."""
MAX_DENOMINATOR = 1024
"""Of a scale."""


def check_size(points: int, properties: int = 0) -> None:
    """Refuse a cloud that is over a limit."""
    if points > MAX_POINTS:
        raise InputError(f"{points:,} points are more than the limit of {MAX_POINTS:,}")
    if properties > MAX_PROPERTIES:
        raise InputError(f"{properties:,} properties are more than the limit of {MAX_PROPERTIES:,}")
