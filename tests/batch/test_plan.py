from pathlib import Path

import numpy as np
import pytest

from pcenhance.batch.jobs import Decode, Encode, Upsample
from pcenhance.batch.plan import plan
from pcenhance.batch.recognise import cloud_name, names_cloud, seems_stream
from pcenhance.errors import InputError, OutputError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "a.PLY": b"ply",
        "b.v2.laz": b"LASF",
        "table.txt": b"x y z\n1.5 -2 3e2\n",
        "sweep.bin": np.ones(8, np.float32).tobytes(),
        "old.bin": b"PCE\1",
        "renamed.dat": b"PCE\1",
        "README.txt": b"frames 1, 2, 3",
        "notes.txt": b"taken on 3 May",
        "photo.jpg": b"",
        "._a.PLY": b"",
        ".pcenhance-0-0.tmp": b"PCE\1",
    }
    Path("in/inner.ply").mkdir(parents=True)
    for name, data in files.items():
        Path("in", name).write_bytes(data)


@pytest.mark.parametrize(
    ("job", "names"),
    [
        (Encode(), "a.bin b.v2.bin sweep.bin table.bin"),
        (Decode(), "old.ply renamed.ply"),
        (Decode(suffix=".laz"), "old.laz renamed.laz"),
        (Upsample(2.5), "a_x2.5.PLY b.v2_x2.5.laz sweep_x2.5.ply table_x2.5.txt"),
    ],
)
def test_a_folder_gives_the_files_of_the_right_kind(job, names):
    work = plan(job, ["in"], "out")
    assert [task.target.path for task in work.tasks] == [Path("out", n) for n in names.split()]
    assert len(work.tasks) + len(work.ignored) == 10  # all but the hidden files
    assert not Path("out").exists()


def test_a_named_file_and_a_broken_link_are_never_ignored():
    Path("in/gone.ply").symlink_to("nowhere")
    sources = [task.source.name for task in plan(Encode(), ["in", "in/photo.jpg"], "out").tasks]
    assert {"gone.ply", "photo.jpg"} <= set(sources)


@pytest.mark.parametrize(
    "inputs",
    [
        ["x/a.ply", "y/a.ply"],
        ["a.ply", "a.las"],
        ["Frame.ply", "frame.ply"],
        ["caf\u00e9.ply", "cafe\u0301.ply"],
        ["in", "in/a.PLY"],
    ],
)
def test_inputs_that_share_an_output_are_refused(inputs):
    with pytest.raises(OutputError, match="both be written"):
        plan(Encode(), inputs, "out", force=True)


def test_an_output_that_is_an_input_is_refused():
    Path("link").symlink_to("in")
    for job, inputs in (Encode(), ["in"]), (Upsample(), ["in/a.ply", "in/a_x4.ply"]):
        with pytest.raises(OutputError, match="replace the input"):
            plan(job, inputs, "link", force=True)


def test_existing_outputs_need_a_decision():
    inputs = ["old.ply", "new.ply"]
    with pytest.raises(OutputError, match="--skip-existing to resume, or --force"):
        plan(Encode(), inputs, "in")
    for options, skips in ({"skip_existing": True}, [True, False]), ({"force": True}, [False] * 2):
        assert [task.skip for task in plan(Encode(), inputs, "in", **options).tasks] == skips


def test_unusable_folders_are_refused():
    with pytest.raises(InputError, match="no clouds"):
        plan(Encode(), ["in/inner.ply"], "out")
    with pytest.raises(OutputError, match="not a folder"):
        plan(Encode(), ["in"], "in/photo.jpg")


def test_streams_and_sweeps_are_never_taken_for_each_other():
    noise = np.random.default_rng(0).bytes(4000)
    Path("in/tmc13.bin").write_bytes(b"\0\0\0\0\x2a" + noise)
    Path("in/six.bin").write_bytes(np.linspace(-9, 9, 66, dtype="<f4").tobytes())
    for name, is_sweep in {"old": False, "tmc13": False, "sweep": True, "six": True}.items():
        path = Path(f"in/{name}.bin")
        assert (names_cloud(path), seems_stream(path)) == (is_sweep, not is_sweep)


def test_a_decoded_copc_file_is_not_named_as_one():
    assert [cloud_name("a.copc", s) for s in (".laz", ".ply")] == ["a.laz", "a.copc.ply"]
