import numpy as np

from pcenhance.enhance import poae, poae_network
from pcenhance.grid.merging import merge


def coded(cloud, toolkit, codec, qp):
    merged = merge(cloud.xyz - cloud.xyz.min(axis=0))
    truth = merged.mean_colours(cloud.rgb)
    return merged.voxels, truth, toolkit.codec(codec).encode_colour(merged.voxels, truth, qp)[1]


def test_grey_has_no_chroma():
    assert poae_network.to_yuv(np.uint8([[100] * 3])).tolist() == [[100 * poae_network.UNITS, 0, 0]]


def test_it_brings_each_codecs_colours_nearer_the_truth(cloud, toolkit, codec):
    ops, (voxels, truth, decoded) = toolkit.network("poae"), coded(cloud, toolkit, codec, 40)
    strengths = poae.choose_strengths(ops, voxels, decoded, 40, codec, truth)
    enhanced = poae.enhance(ops, voxels, decoded, 40, codec, strengths)
    before, after = (((rgb - truth.astype(int)) ** 2).mean() for rgb in (decoded, enhanced))
    assert after < 0.99 * before


def test_it_is_turned_off_where_the_colours_are_already_right(cloud, toolkit):
    voxels, _, decoded = coded(cloud, toolkit, "builtin", 40)
    ops = toolkit.network("poae")
    assert poae.choose_strengths(ops, voxels, decoded, 40, "builtin", decoded) == poae.OFF
