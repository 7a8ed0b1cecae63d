import json
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import pcenhance
from pcenhance import PointCloud
from pcenhance.cli import info
from pcenhance.codecs.tmc13 import flags, plain
from pcenhance.codecs.tmc13.survey import survey
from pcenhance.errors import StreamError
from pcenhance.pipeline.decoder import gpcc

HALF = "--positionQuantizationScale=0.5"
RAHT = " ".join(flags.colour(34))
LOSSLESS = " ".join(flags.colour(None))
REFLECTANCE = "--transformType=1 --qp=4 --bitdepth=16 --attribute=reflectance"
SLICES = "--partitionMethod=4 --sliceMaxPoints=900 --sliceMinPoints=300"


@pytest.fixture
def encode(tmc3, tmp_path):
    def encode(cloud, options):
        pcenhance.write(tmp_path / "in.ply", cloud, force=True)
        files = "--mode=0 --uncompressedDataPath=in.ply --compressedStreamPath=out.bin"
        words = [tmc3, *files.split(), *options.split()]
        subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / "out.bin").read_bytes()

    return encode


@pytest.fixture
def both(encode, tmc3, toolkit):
    """What tmc3 and pcenhance decode a cloud's plain stream to."""

    def both(cloud, options):
        data = encode(cloud, options)
        return plain.decode(tmc3, data, survey(data)), pcenhance.decode(data, toolkit=toolkit)

    return both


def gains(cloud, theirs, ours):
    before, after = (pcenhance.evaluate(cloud, each, d2=False) for each in (theirs, ours))
    return after.d1_psnr - before.d1_psnr, (after.y_psnr or 0) - (before.y_psnr or 0)


@pytest.mark.parametrize(
    ("options", "notes"),
    [
        (f"{HALF} {RAHT}", ["geometry enhanced by PoGE", "colour enhanced by PoAE"]),
        (
            f"{HALF} --qp=34 --attribute=color",
            ["geometry enhanced", "no PoAE: it needs 8-bit RAHT"],
        ),
        (LOSSLESS, ["no PoGE: the positions were not scaled", "no PoAE: the colour is lossless"]),
        (" ".join(flags.colour(10)), ["no PoGE", "no PoAE: the QP is under 22"]),
        (" ".join(flags.trisoup_geometry(2, False)), ["not enhanced"]),
    ],
)
def test_the_notes_say_which_stages_ran(encode, cloud, toolkit, options, notes):
    found = gpcc.decode(encode(cloud, options), toolkit, lambda done: None).notes
    assert [said[: len(note)] for said, note in zip(found, notes, strict=True)] == notes


def distinct(cloud):
    return len(np.unique(cloud.xyz, axis=0)) == len(cloud)


@pytest.mark.parametrize(
    "options",
    [
        HALF,
        "--positionQuantizationScale=0.75",
        "--positionQuantizationScale=0.3",
        "--codingScale=0.25",
        "--sequenceScale=0.5 --codingScale=0.25",
        f"{HALF} --geomTreeType=1",
        f"{HALF} --geometry_axis_order=4",
        f"{HALF} {SLICES}",
        f"{HALF} --tileSize=24",
    ],
)
def test_a_solid_cloud_gains(both, cloud, options):
    theirs, ours = both(cloud, f"{options} {RAHT}")
    d1, y = gains(cloud, theirs, ours)
    assert d1 > 3
    assert y > 0
    assert distinct(ours)
    assert ours.xyz.min() >= 0


@pytest.mark.parametrize("scale", [0.5, 0.75])
@pytest.mark.parametrize("shift", [-48, -1000, 1 << 20])
def test_it_gains_as_much_anywhere(both, cloud, scale, shift):
    options = f"--positionQuantizationScale={scale}"
    near, moved = PointCloud(cloud.xyz), PointCloud(cloud.xyz + np.float32(shift))
    theirs, ours = both(moved, options)
    assert gains(moved, theirs, ours)[0] > gains(near, *both(near, options))[0] - 1
    assert distinct(ours)


def test_tiles_leave_no_seams(both, cloud, monkeypatch):
    whole = gains(cloud, *both(cloud, f"{HALF} {RAHT}"))
    monkeypatch.setattr(gpcc, "TILE_POINTS", 3000)
    theirs, ours = both(cloud, f"{HALF} {RAHT}")
    assert gains(cloud, theirs, ours) == pytest.approx(whole, abs=0.3)
    assert distinct(ours)


def test_a_scale_under_an_eighth_gains(both):
    directions = np.random.default_rng(0).normal(size=(30_000, 3))
    ball = np.rint(directions * 120 / np.linalg.norm(directions, axis=1)[:, None] + 150)
    ball = PointCloud(ball.astype(np.float32))
    assert gains(ball, *both(ball, "--positionQuantizationScale=0.0625"))[0] > 5


def test_metres_come_back_as_metres(both, cloud):
    metres = PointCloud(cloud.xyz / 1024)
    assert (
        gains(metres, *both(metres, "--srcUnit=metre --inputScale=1024 --codingScale=0.5"))[0] > 3
    )


def test_reflectance_follows_its_cell(both, cloud):
    values = (cloud.xyz[:, 0] * 600).astype(np.uint16)
    source = PointCloud(cloud.xyz, cloud.rgb, {"reflectance": values})
    theirs, ours = both(source, f"{HALF} {RAHT} {REFLECTANCE}")
    assert len(ours) > 2 * len(theirs)
    by_cell = dict(zip(map(tuple, theirs.xyz / 2), theirs.properties["reflectance"], strict=True))
    expected = [by_cell[tuple(cell)] for cell in np.floor(ours.xyz / 2 + 0.5)]
    assert ours.properties["reflectance"].tolist() == expected


@pytest.mark.parametrize("options", ["", SLICES])
def test_at_scale_one_only_colour_changes(both, cloud, options):
    theirs, ours = both(cloud, f"{options} {RAHT}")
    assert np.array_equal(ours.xyz, theirs.xyz)
    assert gains(cloud, theirs, ours)[1] > 0.05


def test_lossless_stays_lossless(both, cloud, rows_of):
    assert rows_of(both(cloud, LOSSLESS)[1]) == rows_of(
        PointCloud(cloud.xyz.astype(float), cloud.rgb)
    )


@pytest.mark.parametrize(
    "options",
    [
        "--positionQuantizationScale=2",
        "--sequenceScale=4 --codingScale=1",
        "--sequenceScale=4 --codingScale=2",
        f"{HALF} --mergeDuplicatedPoints=0 {RAHT}",
        f"{HALF} --trisoupNodeSizeLog2=2 {RAHT}",
        f"--positionQuantisationEnabled=1 --positionBaseQp=8 {RAHT}",
        "--transformType=2 --qp=34 --levelOfDetailCount=8 --bitdepth=8 --attribute=color",
    ],
)
def test_otherwise_the_output_is_that_of_tmc3(both, cloud, rows_of, options):
    theirs, ours = both(cloud, options)
    assert rows_of(ours) == rows_of(theirs)


def test_sparse_and_far_clouds_keep_their_points(both, cloud):
    thinned = cloud.xyz[np.random.default_rng(0).random(len(cloud)) < 0.2]
    for xyz in thinned, cloud.xyz + np.float32(1 << 23):
        theirs, ours = both(PointCloud(xyz), "--positionQuantizationScale=0.875")
        assert np.array_equal(ours.xyz, theirs.xyz)


def test_two_frames_are_refused(encode, cloud):
    with pytest.raises(StreamError, match="several frames"):
        pcenhance.decode(encode(cloud, f"{HALF} --frameCount=2"))


def test_info_reads_it(encode, cloud, tmp_path):
    encode(cloud, f"{HALF} {SLICES} {RAHT}")
    path, runner = str(tmp_path / "out.bin"), CliRunner()
    assert "scale 1/2, QP 34" in runner.invoke(info.command, [path]).output
    facts = json.loads(runner.invoke(info.command, [path, "--json"]).output)
    assert facts["codec"] == "g-pcc"
    assert facts["tiles"] > 1
