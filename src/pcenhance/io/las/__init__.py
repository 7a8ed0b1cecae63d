"""LAS and LAZ. laspy knows the point formats, and lazrs compresses them.

Headers and records are handled here as bytes, since laspy rewrites what it parses.
"""

from pcenhance.io.las.reader import read_parts
from pcenhance.io.las.writer import write

__all__ = ["read_parts", "write"]
