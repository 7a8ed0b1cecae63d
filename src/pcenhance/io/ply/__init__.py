"""The Polygon File Format."""

from pcenhance.io.ply.reader import read_parts
from pcenhance.io.ply.writer import write

__all__ = ["read_parts", "write"]
