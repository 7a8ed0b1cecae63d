"""Tables of numbers as text: XYZ, PTS, CSV and TXT."""

from pcenhance.io.text.reader import read_parts
from pcenhance.io.text.writer import write

__all__ = ["read_parts", "write"]
