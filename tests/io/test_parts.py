"""Reading and writing a part at a time."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from pcenhance import io
from pcenhance.cloud import PointCloud
from pcenhance.errors import OutputError

FORMS = [(s, False) for s in sorted(io.WRITABLE)] + [(".ply", True), (".pcd", True)]


@pytest.fixture
def awkward():
    """Its last rows alone decide the types, the scale and the colour's depth."""
    rng = np.random.default_rng(0)
    xyz = rng.integers(0, 99, (120, 3)).astype(float)
    rgb = rng.integers(0, 256, (120, 3)).astype("u2")
    label = np.arange(120) % 7
    xyz[-1], xyz[30:60], rgb[-2], label[-3] = 0.123, np.nan, 40_001, 2**31
    values = {"intensity": rng.integers(0, 9, 120, "u2"), "classification": label}
    return PointCloud.from_rows(xyz, rgb, values, measured=True)


def cut(cloud, rows):
    xyz, rgb, values = cloud.rows()
    for start in range(0, len(xyz), rows):
        own = slice(start, start + rows)
        kept = {name: column[own] for name, column in values.items()}
        yield cloud.take(slice(0))
        yield PointCloud.from_rows(xyz[own], rgb[own], kept, metadata=cloud.metadata, measured=True)


@pytest.mark.parametrize(("suffix", "ascii"), FORMS)
def test_bytes_do_not_depend_on_the_cuts(awkward, streamed, suffix, ascii):
    whole = io.to_bytes(awkward, suffix, ascii=ascii)
    for rows, count in ((7, None), (50, 120)):
        assert streamed(cut(awkward, rows), suffix, ascii=ascii, count=count)[0] == whole


@pytest.mark.parametrize(("suffix", "ascii"), FORMS)
def test_parts_are_alike_and_make_the_whole(awkward, written, monkeypatch, suffix, ascii):
    path = written(suffix, awkward, ascii=ascii)
    whole = io.read(path)
    monkeypatch.setattr("pcenhance.io.columns.BLOCK_ROWS", 16)
    parts = list(io.read_parts(path, 25))
    assert {part.row_count for part in parts[:-1]} == {25}
    assert len({(p.xyz.dtype, *(v.dtype for v in p.properties.values())) for p in parts}) == 1
    assert all(key.startswith("exact.") for key in whole.metadata.keys() - parts[0].metadata.keys())
    joined = PointCloud.joined(parts)
    np.testing.assert_equal(joined.rows(), whole.rows())
    assert (joined.metadata, joined.notes) == (whole.metadata, whole.notes)
    assert whole.measured == (suffix not in (".ply", ".pcd"))
    if suffix not in (".bin", ".las", ".laz"):
        np.testing.assert_equal(whole.rows(), awkward.rows())


@pytest.mark.parametrize("suffix", [".ply", ".pcd"])
def test_an_image_keeps_its_shape_and_comes_in_whole_lines(awkward, written, suffix):
    path = written(suffix, replace(awkward, width=10))
    parts = list(io.read_parts(path, 35))
    assert [(p.width, p.row_count, len(p)) for p in parts[:2]] == [(10, 30, 30), (10, 30, 0)]
    assert io.read(written(suffix, io.read(path).take(slice(20)))).width == 0


@pytest.mark.parametrize("target", [".las", ".laz", ".ply"])
def test_common_conversions_need_no_copy(cloud, written, streamed, monkeypatch, target):
    source = io.read(written(".las", cloud))
    monkeypatch.setattr("pcenhance.io.table.Spool", None)
    assert streamed(cut(source, 64), target, count=200)[0] == io.to_bytes(source, target)


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd", ".bin", ".xyz"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("pcenhance.io.columns.BLOCK_ROWS", 500)
    monkeypatch.setattr("pcenhance.io.spool._MEMORY_BYTES", 1000)
    monkeypatch.setattr("pcenhance.io.text.writer.GUESS_ROWS", 500)
    monkeypatch.setattr("pcenhance.io.text.reader.GUESS_ROWS", 500)
    part = PointCloud(np.random.default_rng(0).uniform(0, 9, (1000, 3)).round(2))

    def peak(parts):
        tracemalloc.start()
        with (tmp_path / f"a{suffix}").open("wb") as file:
            io.write_parts(file, (part.take(slice(None)) for _ in range(parts)), suffix)
        assert sum(map(len, io.read_parts(file.name, 1000))) == parts * 1000
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # imports
    assert peak(20) < peak(4) + 16_000 * 6  # a row of float32 would be 12 bytes


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [(".ply", b"element vertex 0\n"), (".pcd", b"POINTS 0\n"), (".csv", b"x,y,z,red,")],
)
def test_an_empty_box_gives_a_valid_file(cloud, streamed, suffix, expected):
    assert expected in streamed([cloud.take(slice(0))], suffix)[0]


def test_parts_that_break_their_word(cloud, streamed):
    with pytest.raises(OutputError, match="201 rows were announced, and 200 came"):
        streamed([cloud], ".ply", count=201)
    with pytest.raises(OutputError, match="differ in their columns"):
        streamed([cloud, replace(cloud, rgb=None)], ".ply")
