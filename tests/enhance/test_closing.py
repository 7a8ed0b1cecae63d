import numpy as np
import pytest

import pcenhance
from pcenhance.enhance import closing, poge
from pcenhance.errors import StreamError
from pcenhance.nn.ops import LIMIT
from pcenhance.sample import sample_cloud
from pcenhance.tools.closing import ClosedPoge


@pytest.fixture(scope="module")
def fog(toolkit):
    """27 cells of seeded logits, and the voxels of a plain Top-K."""
    corners = np.indices((3, 3, 3)).reshape(3, -1).T * 8
    logits = np.random.default_rng(0).integers(-235, -60, (27, 8, 8, 8)).astype(np.int16)
    logits[14:] -= 50
    candidates = poge.Candidates(corners, logits, toolkit.network("poge").model.tables["sigmoid"])
    return candidates, candidates.ranked(0, 0).first(150)


@pytest.fixture(scope="module")
def surface():
    return sample_cloud(160)


def specified(candidates, chosen):
    """docs/format/closing.md, word for word."""
    flat = candidates.logits.ravel().tolist()
    voxels = list(map(tuple, candidates.positions(np.arange(len(flat)), 0) // poge.SUBSTEPS))
    chances = candidates.sigmoid[candidates.logits.ravel() + LIMIT].tolist()
    likely = {v: chance for v, chance, x in zip(voxels, chances, flat, strict=True) if x >= -220}
    taken, plugs = {voxels[index] for index in chosen}, []

    def is_gap(voxel, axis):
        stretch = [voxel]
        for sign in (-1, 1):
            for step in range(1, 11):
                other = (*voxel[:axis], voxel[axis] + sign * step, *voxel[axis + 1 :])
                if other not in likely:
                    break
                stretch.append(other)
        return taken.isdisjoint(stretch) and sum(map(likely.get, stretch)) >= 5 << 16

    for index in sorted(range(len(flat)), key=lambda index: -flat[index]):
        if flat[index] >= -176 and any(is_gap(voxels[index], axis) for axis in range(3)):
            taken.add(voxels[index])
            plugs.append(index)
    return plugs


def test_plugs_are_those_of_the_specification(fog):
    candidates, chosen = fog
    lines, wanted = closing.Lines.of(candidates), specified(candidates, chosen)
    assert len(wanted) > 100 and lines.plugs(chosen, 10**6).tolist() == wanted
    assert lines.plugs(chosen, 30).tolist() == wanted[:30]


def test_nothing_likely_needs_no_plug(fog):
    empty = poge.Candidates(fog[0].corners, fog[0].logits - 500, fog[0].sigmoid)
    assert not len(closing.Lines.of(empty).plugs(fog[1], 3))


@pytest.mark.parametrize("settings", [{"quality": 1}, {"target_size": 420}])
def test_a_quality_or_a_target_leaves_no_sieve_and_a_rate_stays_literal(surface, toolkit, settings):
    def coded(**settings):
        data = pcenhance.encode(surface, codec="builtin", toolkit=toolkit, **settings)
        decoded = pcenhance.decode(data, toolkit=toolkit)
        return pcenhance.describe(data).tools, pcenhance.evaluate(surface, decoded, d2=False)

    (tools, closed), (plain_tools, plain) = coded(**settings), coded(rate="r01")
    assert "closed poge" in tools and "poge" in plain_tools
    assert closed.see_through <= 0.002 and plain.see_through > 0.01
    assert closed.d1_psnr > plain.d1_psnr - 1.5  # this thin knot is a hard case


def test_a_surface_without_holes_is_not_closed(toolkit):
    xyz = np.indices((70, 70, 70)).reshape(3, -1).T
    ball = xyz[np.abs(np.linalg.norm(xyz - 35, axis=1) - 32) < 0.7]
    assert "poge" in pcenhance.describe(pcenhance.encode(ball, toolkit=toolkit)).tools


@pytest.mark.parametrize(("more", "message"), [(19_000, "more plugs"), (10**6, "impossible")])
def test_a_wrong_count_of_plugs_is_refused(surface, toolkit, monkeypatch, more, message):
    def wrong(tool, plugs):
        return ClosedPoge(tool, plugs + more)

    monkeypatch.setattr("pcenhance.pipeline.encoder.enhancing.ClosedPoge", wrong)
    data = pcenhance.encode(surface.xyz, quality=1, toolkit=toolkit)
    with pytest.raises(StreamError, match=message):
        pcenhance.decode(data, toolkit=toolkit)
