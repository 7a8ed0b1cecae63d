import numpy as np
import pytest

from pcenhance.codecs.builtin.colour import lms
from pcenhance.grid import morton


@pytest.mark.parametrize(("spacing", "height"), [(1, 0), (8, 3), (4096, 12)])
def test_a_ramp_is_learned_at_any_spacing(spacing, height):
    voxels = morton.voxel_set(np.indices((100, 100, 1)).reshape(3, -1).T * spacing)
    xyz = morton.to_xyz(voxels)
    rgb = (xyz // spacing @ [[2, 1, 0], [0, 1, 2], [0, 0, 0]]).astype(np.uint8)
    table, found = lms.neighbourhood(voxels)
    residuals = np.zeros(rgb.shape, np.int16)
    lms.run(xyz, table, found, rgb, residuals, False)
    assert found == height
    assert np.count_nonzero(residuals[5000:]) < 0.1 * residuals[5000:].size
