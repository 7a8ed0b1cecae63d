import io
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from pcenhance import PointCloud, decode, describe, encode, evaluate
from pcenhance.pipeline.encoder.resampling import Resampler
from pcenhance.pipeline.encoder.task import Task
from pcenhance.pipeline.settings import Settings
from pcenhance.pipeline.source import Source


def refined(cloud, toolkit, scale, codec="builtin", refines=True):
    task, file = Task(Source.of(cloud), Settings(codec=codec), toolkit), io.BytesIO()
    coder = Resampler(task, Fraction(scale), "all", refines=refines)
    regions = task.regions(coder.scale)
    coder.write(file, (coder.finish(coder.shape(each, toolkit), 28, toolkit) for each in regions))
    return file.getvalue()


@pytest.mark.parametrize("tile_points", [100_000, 3000])
@pytest.mark.parametrize("shift", [0, -41])
def test_coding_every_bit_gives_the_cloud_back(
    cloud, toolkit, rows_of, cut_into, tile_points, shift
):
    cut_into(tile_points)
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


def test_it_beats_the_scale_that_it_stands_in_for(cloud, toolkit, codec):
    ours = encode(cloud.xyz, codec=codec, quality=8)
    plain = refined(PointCloud(cloud.xyz), toolkit, "7/8", codec, refines=False)
    assert list(describe(ours).identities) == [codec.replace("builtin", "octree"), "refinement"]
    assert len(ours) < len(plain)
    assert evaluate(cloud, decode(ours)).d1_psnr > evaluate(cloud, decode(plain)).d1_psnr - 1


def test_a_sparse_cloud_keeps_the_scale(cloud):
    sparse = cloud.take(np.random.default_rng(0).random(len(cloud)) < 0.2)
    assert describe(encode(sparse, quality=7)).scale == "2/3"
