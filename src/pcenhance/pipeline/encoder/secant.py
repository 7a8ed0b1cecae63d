"""Searching for the setting that gives a size, when each try is costly."""

import math

_MARGIN = 0.05  # of a bracket's width: a guess any nearer to an end teaches little


class Secant:
    """For a size whose logarithm rises with the setting, roughly in a straight line."""

    def __init__(self, slope: float, low: float, high: float) -> None:
        """`slope` is the expected one, which tries then correct."""
        self.slope, self._low, self._high = slope, low, high
        self._tried: dict[float, float] = {}

    def after(self, setting: float, excess: float) -> float:
        """What to try next, given that `setting` gave `excess` times the size wanted."""
        self._tried[setting] = math.log(excess)
        under = max((at for at, error in self._tried.items() if error <= 0), default=None)
        over = min((at for at, error in self._tried.items() if error > 0), default=None)
        if under is not None and over is not None:
            rise = self._tried[over] - self._tried[under]
            self.slope = rise / abs(over - under)
            return under + (over - under) * min(
                max(-self._tried[under] / rise, _MARGIN), 1 - _MARGIN
            )
        nearest, *others = sorted(self._tried, reverse=over is None)
        if others:
            seen = (self._tried[nearest] - self._tried[others[0]]) / (nearest - others[0])
            self.slope = max(seen, self.slope / 4)
        return min(max(nearest - self._tried[nearest] / self.slope, self._low), self._high)
