from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import pcenhance
from pcenhance.nn.weights import Model
from pcenhance.sample import sample_cloud

CLOUD = sample_cloud(48)


def test_positions_serve_wherever_a_cloud_does(tmp_path):
    xyz = CLOUD.xyz.copy()
    xyz.flags.writeable = False
    cloud = pcenhance.PointCloud(CLOUD.xyz)
    pcenhance.write(tmp_path / "bare.ply", xyz)
    assert np.array_equal(pcenhance.read(tmp_path / "bare.ply").xyz, xyz)
    assert pcenhance.encode(xyz) == pcenhance.encode(cloud)
    dense = pcenhance.upsample(xyz, 1.5)
    assert np.array_equal(dense.xyz, pcenhance.upsample(cloud, 1.5).xyz)
    assert pcenhance.evaluate(xyz, dense.xyz) == pcenhance.evaluate(cloud, dense)


@pytest.mark.parametrize(("wrong", "cause"), [("in.ply", "read"), (np.zeros((9, 6)), "N, 3")])
def test_what_is_no_cloud_is_refused(wrong, cause):
    with pytest.raises(pcenhance.PcenhanceError, match=cause):
        pcenhance.encode(wrong)


def test_threads_get_the_results_of_single_calls(codec, tmp_path, monkeypatch):
    def everything(index, toolkit):
        path = tmp_path / f"{index}.ply"
        pcenhance.write(path, CLOUD.take(slice(100 * index, None)), force=True)
        cloud = pcenhance.read(path)
        data = pcenhance.encode(cloud, codec=codec, qp=22 + 6 * index, toolkit=toolkit)
        decoded = pcenhance.decode(data, toolkit=toolkit)
        dense = pcenhance.upsample(cloud.take(slice(200)), 2, seed=index)
        return data, decoded.rgb.tobytes(), dense.xyz.tobytes(), pcenhance.evaluate(cloud, decoded)

    def blas_threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    alone = [everything(index, None) for index in range(3)]
    before, loaded, load = blas_threads(), [], Model.load
    monkeypatch.setattr(Model, "load", lambda path: loaded.append(path) or load(path))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(everything, range(3), [pcenhance.Toolkit(threads=2)] * 3)) == alone
    assert len(loaded) == len(set(loaded)) > 0
    assert blas_threads() == before
