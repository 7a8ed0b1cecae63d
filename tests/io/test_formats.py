"""What holds for every format."""

import subprocess
import sys

import numpy as np
import pytest

from pcenhance import io
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError

FORMS = [(s, False) for s in sorted(io.WRITABLE - {".bin"})] + [(".ply", True), (".pcd", True)]


@pytest.mark.parametrize(("suffix", "ascii"), FORMS)
def test_round_trip(cloud, written, monkeypatch, suffix, ascii):
    monkeypatch.setattr("pcenhance.io.columns.BLOCK_ROWS", 64)
    back = io.read(written(suffix, cloud, ascii=ascii))
    is_las = suffix in (".las", ".laz")
    np.testing.assert_allclose(back.xyz, cloud.xyz, rtol=0, atol=1e-8 if is_las else 0)
    assert np.array_equal(back.rgb, cloud.rgb.astype(int) * (257 if is_las else 1))
    for name, values in cloud.properties.items():
        assert np.array_equal(back.properties[name].astype(values.dtype), values)
    for array in (back.xyz, back.rgb, *back.properties.values()):
        assert type(array) is np.ndarray and array.base is None
        assert array.flags.c_contiguous and array.flags.writeable and array.dtype.isnative


@pytest.mark.parametrize(("suffix", "ascii"), [f for f in FORMS if f[1] or f[0][1] in "pl"])
def test_truncation_is_noticed(cloud, written, read, suffix, ascii):
    data = written(suffix, cloud, ascii=ascii).read_bytes()
    for size in (0, 3, 40, 150, len(data) // 2, len(data) - 40):
        with pytest.raises(InputError, match=rf"^cannot read \S*in\{suffix}: [^\n]+$"):
            read(suffix, data[:size])


@pytest.mark.parametrize(("suffix", "ascii"), FORMS)
def test_damage_gives_a_cloud_or_an_input_error(cloud, written, read, suffix, ascii):
    data = np.fromfile(written(suffix, cloud.take(slice(8)), ascii=ascii), np.uint8)
    rng = np.random.default_rng(1)
    for _ in range(60):
        damaged = data.copy()
        damaged[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
        try:
            assert np.isfinite(read(suffix, damaged.tobytes()).xyz).all()
        except InputError as error:
            assert "\n" not in str(error)


def test_unusable_paths(tmp_path, read):
    with pytest.raises(InputError, match=r"gone\.ply: No such file"):
        io.read(tmp_path / "gone.ply")
    with pytest.raises(InputError, match="is a folder"):
        io.read(tmp_path)
    with pytest.raises(InputError, match=r"extension is not one of \.ply"):
        read(".stl", "x")


def test_check_format():
    io.check_format("A.PLY", ascii=True)
    with pytest.raises(OutputError, match="extension"):
        io.check_format("a.obj")
    with pytest.raises(OutputError, match="no ASCII form"):
        io.check_format("a.laz", ascii=True)


@pytest.mark.parametrize(
    ("cloud", "message"),
    [
        (PointCloud(np.empty((0, 3))), "no points"),
        (PointCloud([[0, 0, 0]], properties={"x": [1]}), "name of a position"),
        (PointCloud([[0, 0, 0]], properties={"a b": [1], "a_b": [2]}), "both be named"),
        (PointCloud([[0, 0, 0]], properties={"t": [2**60 + 1]}), "64-bit integers of 't'"),
    ],
)
def test_refused_write_leaves_nothing(tmp_path, cloud, message):
    with pytest.raises(OutputError, match=rf"out\.ply: .*{message}"):
        io.write(tmp_path / "out.ply", cloud)
    assert not list(tmp_path.iterdir())


def test_reading_a_ply_imports_no_other_library(cloud, written):
    code = "import sys; from pcenhance import io; io.read(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, written(".ply", cloud)])
    assert not {b"laspy", b"pypcd4", b"torch", b"numba"} & set(modules.split())
