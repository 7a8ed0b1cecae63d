import errno
import os
import resource

import pytest

from pcenhance import io
from pcenhance.errors import OutputError
from pcenhance.io.output import atomic_output, check_output, remove_leftovers


def test_check_output(tmp_path, monkeypatch):
    old, link = tmp_path / "old", tmp_path / "link"
    old.touch()
    link.symlink_to(old)
    check_output(old, force=True, inputs=[tmp_path / "gone"])
    for path, options, message in [
        (old, {"force": False}, "already exists"),
        (link, {"force": True, "inputs": [old]}, "also an input"),
        (tmp_path, {"force": True}, "is a folder"),
        (tmp_path / "no" / "new", {"force": True}, "there is no folder"),
    ]:
        with pytest.raises(OutputError, match=message):
            check_output(path, **options)
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(OutputError, match="not writable"):
        check_output(tmp_path / "new", force=False)


@pytest.mark.parametrize("hard_links", [True, False])
def test_output_appears_whole_with_normal_permissions(tmp_path, monkeypatch, hard_links):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "no links here")

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    path, usual = tmp_path / "new", tmp_path / "usual"
    usual.touch()
    with atomic_output(path, force=False) as file:
        file.write(b"data")
        assert not path.exists()
    assert path.read_bytes() == b"data"
    assert path.stat().st_mode == usual.stat().st_mode
    assert set(tmp_path.iterdir()) == {path, usual}


def test_a_file_that_appeared_meanwhile_is_kept(tmp_path):
    path = tmp_path / "new"
    with pytest.raises(OutputError, match="already exists"), atomic_output(path, force=False):
        path.write_bytes(b"theirs")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"theirs"]


def test_ctrl_c_keeps_the_old_file(tmp_path):
    path = tmp_path / "old"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_output(path, force=True) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("suffix", [".ply", ".las", ".laz", ".pcd", ".csv"])
def test_no_room_leaves_nothing(tmp_path, cloud, suffix):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        with pytest.raises(OutputError, match="File too large"):
            io.write(tmp_path / f"out{suffix}", cloud)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "data"), [("a.PLY", b"?"), ("a.bin", b"\0\0\x80\x3f" * 4), ("a", b"LASF")]
)
def test_force_does_not_follow_a_link_onto_a_cloud(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    (link := tmp_path / "out.pce").symlink_to(name)
    with (
        pytest.raises(OutputError, match="is a link to the cloud"),
        atomic_output(link, force=True),
    ):
        pass
    assert link.read_bytes() == data


def test_force_follows_a_link_onto_a_stream(tmp_path):
    (tmp_path / "old.bin").write_bytes(b"PCE\2" + bytes(12))
    (link := tmp_path / "out.bin").symlink_to("old.bin")
    with atomic_output(link, force=True) as file:
        file.write(b"new")
    assert link.is_symlink() and (tmp_path / "old.bin").read_bytes() == b"new"


def test_only_the_leftovers_of_the_named_outputs_are_removed(tmp_path):
    theirs, ours = (atomic_output(tmp_path / name, force=False) for name in ("theirs", "ours"))
    with theirs, pytest.raises(OutputError), ours:
        remove_leftovers([tmp_path / "ours"])
    assert [path.name for path in tmp_path.iterdir()] == ["theirs"]
