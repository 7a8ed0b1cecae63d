from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from pcenhance import PointCloud, decode, describe, encode, evaluate
from pcenhance.grid import tiles
from pcenhance.grid.voxelising import choose_grid
from pcenhance.pipeline.draft import Job


def refined(cloud, toolkit, scale):
    grid = choose_grid(cloud, None, lossless=False)
    job = Job(cloud, grid, toolkit.codec("builtin"), toolkit, "all", refines=True)
    return job.draft(Fraction(scale)).finish(None)


@pytest.mark.parametrize("tile_points", [tiles.TILE_POINTS, 3000])
@pytest.mark.parametrize("shift", [0, -41])
def test_coding_every_bit_gives_the_cloud_back(
    cloud, toolkit, rows_of, monkeypatch, tile_points, shift
):
    monkeypatch.setattr(tiles, "TILE_POINTS", tile_points)
    bare = PointCloud(cloud.xyz - cloud.xyz.min(axis=0) + shift)
    data = refined(bare, toolkit, "999/1000")
    assert describe(data).scale == "1/2"
    assert rows_of(decode(data)) == rows_of(bare)


def test_more_doubt_buys_less_error(cloud, toolkit):
    bare = PointCloud(cloud.xyz)
    streams = [refined(bare, toolkit, scale) for scale in ("1/2", "2/3", "7/8", "19/20")]
    assert all(len(low) < len(high) for low, high in pairwise(streams))
    errors = [evaluate(bare, decode(data), d2=False).d1_mse for data in streams]
    assert all(low > 1.1 * high for low, high in pairwise(errors))


def test_it_beats_the_scale_that_it_stands_in_for(cloud, codec):
    ours, plain = (
        encode(cloud.xyz, codec=codec, **how) for how in ({"quality": 8}, {"scale": "7/8"})
    )
    assert list(describe(ours).identities) == [codec, "refinement"]
    assert len(ours) < len(plain)
    assert evaluate(cloud, decode(ours)).d1_psnr > evaluate(cloud, decode(plain)).d1_psnr - 1


def test_a_sparse_cloud_keeps_the_scale(cloud):
    sparse = cloud.take(np.random.default_rng(0).random(len(cloud)) < 0.2)
    assert describe(encode(sparse, quality=7)).scale == "2/3"
