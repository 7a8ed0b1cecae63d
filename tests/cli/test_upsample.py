import json

import laspy
import numpy as np
import pytest
from click.testing import CliRunner
from laspy.vlrs.known import WktCoordinateSystemVlr

from pcenhance import io
from pcenhance.cli.upsample import command
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError

XYZ = np.random.default_rng(0).random((100, 3), np.float32) * np.float32([1, 1, 0])


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_output_is_named_after_the_ratio_and_not_replaced(tmp_path):
    io.write(tmp_path / "flat.ply", PointCloud(XYZ, np.full((100, 3), 77, np.uint8)))
    assert "250 points from 100" in run(tmp_path / "flat.ply", "--ratio", 2.5)
    result = io.read(tmp_path / "flat_x2.5.ply")
    assert (len(result), result.xyz.dtype, set(result.rgb.flat)) == (250, np.float32, {77})
    with pytest.raises(OutputError):
        run(tmp_path / "flat.ply", "--ratio", 2.5)


def test_a_format_that_cannot_be_written_becomes_ply(tmp_path):
    np.savez(tmp_path / "flat.npz", xyz=XYZ)
    facts = json.loads(run(tmp_path / "flat.npz", "--json"))
    assert (facts["output"], facts["points"]) == (str(tmp_path / "flat_x4.ply"), 400)


def test_an_output_may_follow_the_input(tmp_path):
    io.write(tmp_path / "flat.ply", PointCloud(XYZ))
    assert run(tmp_path / "flat.ply", tmp_path / "dense.xyz", "--quiet") == ""
    assert len(io.read(tmp_path / "dense.xyz")) == 400


def test_a_spacing_names_the_output_and_the_input_is_marked(tmp_path):
    io.write(tmp_path / "flat.las", PointCloud(XYZ * 10))
    run(tmp_path / "flat.las", "--spacing", 0.5, "--keep-input")
    source, result = io.read(tmp_path / "flat.las"), io.read(tmp_path / "flat_s0.5.las")
    assert 300 < len(result) < 550
    assert np.array_equal(result.xyz[result.properties["original"] == 1], source.xyz)


def test_a_coordinate_system_survives_or_its_loss_is_noted(tmp_path):
    las = laspy.LasData(laspy.LasHeader(version="1.4", point_format=6))
    las.vlrs.append(WktCoordinateSystemVlr(wkt := 'PROJCS["ours",UNIT["metre",1]]'))
    las.xyz = XYZ * 10
    las.write(tmp_path / "a.laz")
    assert "coordinate system" not in run(tmp_path / "a.laz", "--keep-input")
    assert laspy.read(tmp_path / "a_x4.laz").vlrs.get("WktCoordinateSystemVlr")[0].string == wkt
    assert "coordinate system is not kept" in run(tmp_path / "a.laz", tmp_path / "a.ply")


def test_a_bad_ratio_is_refused_before_reading(tmp_path):
    with pytest.raises(InputError, match="ratio"):
        run(tmp_path / "absent.ply", "--ratio", 1)
