"""LAS and LAZ, through laspy."""

from pcenhance.io.las.reader import read
from pcenhance.io.las.writer import write

__all__ = ["read", "write"]
