"""The Point Cloud Library's PCD."""

from pcenhance.io.pcd.reader import read_parts
from pcenhance.io.pcd.writer import write

__all__ = ["read_parts", "write"]
