"""The surface that the network sees in a cloud."""

import numpy as np

from pcenhance.nn.ops import LIMIT
from pcenhance.upsampling import fem, network, npm
from pcenhance.upsampling.cells import cell_areas
from pcenhance.upsampling.exact import EXP
from pcenhance.upsampling.network import ExactPointOps
from pcenhance.upsampling.patches import Patches
from pcenhance.upsampling.projection import Ballot
from pcenhance.upsampling.slices import Over, at_once

_SHELTERED, _EXPOSED = 0.25, 1.5  # what the doubt counts for at no exposure, and more at full


class Surface:
    """Lengths are in the units of `patches.xyz`."""

    def __init__(self, ops: ExactPointOps, patches: Patches, over: Over = at_once) -> None:
        self._ops, self.patches = ops, patches
        values, self.normals = fem.features(ops, patches, over)

        def describe(rows: slice) -> tuple[np.ndarray, ...]:
            parts = map(ops.output, network.describe(ops, values[rows]))
            return *parts, npm.deviations(values, patches.neighbours[rows])

        self._copied, self._voting, logs, self.deviations = over(len(patches), describe)
        # The logs are FINE, that is four, times too large.
        guesses = np.sqrt(np.sqrt(EXP[logs[:, 0] + LIMIT])) * np.square(patches.spacing)
        self.areas = cell_areas(patches, self.normals, guesses, over)
        """(N,) how much of the surface is nearest to each input point."""

    def copies(self, parents: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """(M, 3) the new points that the codes name, each in its parent's cell."""
        offsets = self._ops.output(network.perturb(self._ops, self._copied, parents, codes))
        patches = self.patches
        return npm.placed(patches.xyz, patches.spacing, patches.frames, parents, codes, offsets)

    def project(self, xyz: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, ...]:
        """Where (M, 3) positions land on the surface, its unit normals there, and the risk.

        The risk is the doubt, which counts for more past a tip or a border than in a hole.
        """
        ballot = Ballot.of(self.patches, self.normals, xyz, parents)
        votes = network.vote(self._ops, self._voting, ballot.voters, ballot.inputs)
        moves, normals, doubts = ballot.counted(self.patches, self._ops.output(votes))
        xyz = xyz + moves
        return xyz, normals, doubts * (_SHELTERED + _EXPOSED * ballot.exposure(self.patches, xyz))
