import pytest

from pcenhance import machine
from pcenhance.batch import sizing
from pcenhance.batch.jobs import Encode, Upsample
from pcenhance.batch.tools import Tools


@pytest.mark.parametrize(
    ("files", "jobs", "threads", "gigabytes", "shares"),
    [
        (20, None, None, 64, (8, 1)),
        (20, None, None, 4, (2, 4)),
        (20, None, None, 1, (1, 8)),
        (2, None, None, 64, (2, 4)),
        (20, 3, None, 1, (3, 2)),
        (20, None, 4, 64, (4, 1)),
        (20, 12, None, 64, (12, 1)),
    ],
)
def test_cores_are_shared_as_memory_allows(
    monkeypatch, tmp_path, files, jobs, threads, gigabytes, shares
):
    monkeypatch.setattr(sizing, "usable_cores", lambda: 8)
    monkeypatch.setattr(sizing, "free_memory", lambda: gigabytes * 10**9)
    job = Encode(tools=Tools(threads=threads))
    assert sizing.share_cores(job, [tmp_path / "missing.ply"] * files, jobs) == shares


@pytest.mark.parametrize(
    "files",
    [
        {
            "own": "0::/job/step",
            "job/cpu.max": "150000 100000",
            "job/memory.max": "5000",
            "job/step/cpu.max": "max 100000",
            "job/step/memory.max": "max",
        },
        {
            "own": "4:memory:/unmounted\n2:cpu,cpuacct:/job",
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
            "cpu/job/cpu.cfs_quota_us": "200000",
            "cpu/job/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "5000",
        },
    ],
)
def test_a_containers_limits_count(monkeypatch, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "available_cores", lambda: 64)
    assert (sizing.usable_cores(), sizing.free_memory()) == (2, 5000)


def test_a_batch_opens_at_most_one_cuda_context(monkeypatch, tmp_path):
    monkeypatch.setattr(sizing, "free_memory", lambda: 64 * 10**9)
    files, auto = [tmp_path / "missing.ply"] * 20, Tools(threads=8)
    assert sizing.share_cores(Encode(tools=Tools(device="cuda", threads=8)), files, None) == (1, 8)
    assert sizing.share_cores(Upsample(tools=auto, ratio=4), files, None) == (8, 1)
    assert sizing.share_cores(Encode(tools=auto), files, None) == (8, 1)
    assert sizing.with_device(Encode(tools=auto), 8).tools.device == "cpu"
    assert sizing.with_device(Encode(tools=auto), 1).tools.device == "auto"
