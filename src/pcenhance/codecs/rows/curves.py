"""Stand-ins for `exp` and `log`, made of operations that give the same bits on every machine."""

from pcenhance.codecs.rows.lanes import (
    Lanes,
    bits_of,
    from_bits,
    least,
    magnitude,
    most,
    to_floats,
)
from pcenhance.jit import helper

_MANTISSA_BITS = 23
_ONE_BITS = 127 << _MANTISSA_BITS
_SIGN_BIT = -(1 << 31)
_ROUNDER = 1.5 * 2**_MANTISSA_BITS + 127
"""Adding it to a float32 leaves the nearest integer, plus the exponent's bias, in the low bits."""


@helper
def within(x: Lanes, reach: float) -> Lanes:
    """Clamped to ±reach. NaN becomes -reach."""
    return least(most(x, -reach), reach)


@helper
def bounded(x: float, reach: float) -> float:
    """`within` for one number."""
    above = x if x > -reach else -reach
    return above if above < reach else reach


@helper
def exp2(x: Lanes) -> Lanes:
    """For x within ±126: a parabola through the powers at each integer and half."""
    rounded = x + _ROUNDER
    rest = x - (rounded - _ROUNDER)
    return (1 + rest * (0.70710678 + rest * 0.24264069)) * from_bits(
        bits_of(rounded) << _MANTISSA_BITS
    )


@helper
def log2(x: Lanes) -> Lanes:
    """For positive x: straight lines between the powers of two."""
    return to_floats(bits_of(x) - _ONE_BITS) * 2.0**-_MANTISSA_BITS


@helper
def squash(x: Lanes) -> Lanes:
    """log2(1 + |x|), with the sign of x."""
    return from_bits(bits_of(log2(magnitude(x) + 1)) | bits_of(x) & _SIGN_BIT)


@helper
def inverse_root(x: Lanes) -> Lanes:
    """1 / sqrt(x) to within 4%, for positive x."""
    return from_bits(0x5F3759DF - (bits_of(x) >> 1))
