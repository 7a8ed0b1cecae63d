from dataclasses import replace

import numpy as np
import pytest

from pcenhance import io
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError, OutputError


def sweep(count, width):
    """All positive, so that only its structure tells its width."""
    rng = np.random.default_rng(0)
    rows = np.cumsum(rng.uniform(0, 0.1, (count, width)), axis=0) + 9 * np.arange(width)
    if width == 5:
        rows[:, 4] = np.arange(count) % 32
    return rows.astype("<f4")


@pytest.mark.parametrize("count", [1, 5, 8, 20, 33])
@pytest.mark.parametrize(("width", "names"), [(4, "intensity"), (5, "intensity,ring")])
def test_kitti_and_nuscenes_are_told_apart_and_come_back(read, count, width, names):
    rows = sweep(count, width)
    cloud = read(".bin", rows.tobytes())
    assert np.array_equal(np.column_stack([cloud.xyz, *cloud.properties.values()]), rows)
    assert cloud.notes == (f"columns taken as x,y,z,{names}",) and cloud.measured
    assert io.to_bytes(cloud, ".bin") == rows.tobytes()


@pytest.mark.parametrize(
    "data",
    [np.random.default_rng(0).bytes(1600), sweep(9, 4).tobytes()[:-1]]
    + [sweep(40, width).tobytes() for width in (3, 6)],
    ids=["noise", "cut", "3 columns", "6 columns"],
)
def test_other_layouts_are_refused(read, data):
    with pytest.raises(InputError, match=r"not a KITTI or nuScenes sweep.*--columns"):
        read(".bin", data)


def test_a_stream_is_no_sweep(read):
    with pytest.raises(InputError, match="it is a stream"):
        read(".bin", b"PCE\2" + bytes(12))


def test_named_columns():
    rows = sweep(40, 6)
    cloud = io.from_bytes(rows.tobytes(), ".bin", columns="t,X,Y,Z,_,speed")
    assert np.array_equal(cloud.xyz, rows[:, 1:4]) and list(cloud.properties) == ["t", "speed"]
    assert not cloud.notes and cloud.left_out == {"skipped columns": 1}
    assert io.to_bytes(cloud, ".bin") == np.delete(rows, 4, axis=1).tobytes()


def test_the_name_chooses_the_layout_and_losses_are_told(tmp_path):
    cloud = PointCloud([[1, 2, 3]], None, {"ring": [7], "Intensity": [9]})
    assert io.write(tmp_path / "a.bin", cloud) == ["a sweep has no column for ring"]
    assert io.write(tmp_path / "a.pcd.bin", cloud) == []
    assert np.fromfile(tmp_path / "a.bin", "<f4").tolist() == [1, 2, 3, 9]
    assert np.fromfile(tmp_path / "a.pcd.bin", "<f4").tolist() == [1, 2, 3, 9, 7]
    with pytest.raises(OutputError, match="would move points"):
        io.to_bytes(replace(cloud, xyz=[[5e6 + 0.2, 0, 0]]), ".bin")
