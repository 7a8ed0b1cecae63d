"""Normals as directions, predicted from the decoded surface. See `docs/format/normals.md`."""

from pcenhance.codecs.normals.coding import MAX_DEGREES, MIN_DEGREES, decode, encode

__all__ = ["MAX_DEGREES", "MIN_DEGREES", "decode", "encode"]
