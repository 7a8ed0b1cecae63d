"""What the encoder chose for PoGE, and a stream therefore holds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Choice:
    """How a tile's cells become points through PoGE."""

    density: int
    views: int = 1
    """How many runs of the network are averaged, from 1 to 6."""
    evenness: int = 0
    """0 for plain Top-K. Above that, points go more and more where the network is unsure: voxels
    are ranked by `enhance.covering`, and cubes lose an eighth of their cell's best score a step."""
    block: int = 0
    """Above 0, cubes of 2^block voxels a side are ranked in place of voxels, and each gives a point
    at its centre of probability. That suits clouds too sparse to fill voxels."""
