"""Streams that reach every constant of format 1's decoder, and streams just past its limits."""

import runpy
from pathlib import Path

import pytest

from pcenhance import PcenhanceError, Toolkit, decode

HERE = Path(__file__).parent
FOLDER = HERE / "format1-full"
digest = runpy.run_path(str(HERE / "digest.py"))["digest"]


def streams(folder):
    paths = sorted(FOLDER.glob(f"{folder}/*.bin"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem.rsplit("-", 1)[0])


def assert_decodes(path, toolkit):
    assert digest(decode(path.read_bytes(), toolkit=toolkit)) == path.stem.split("-")[-1]


@streams("shipped")
def test_a_stream_decodes_to_its_cloud(path, toolkit, request):
    if path.name.startswith("tmc13"):
        request.getfixturevalue("tmc3")
        if toolkit.codec("tmc13").identity.hex() != "b53c":
            pytest.skip("this tmc3 behaves unlike v23.0-rc2")
    assert_decodes(path, toolkit)


@streams("own*")
def test_a_stream_decodes_with_a_users_own_weights(path):
    """These are random, so that attention and the coarser levels all have an effect."""
    assert_decodes(path, Toolkit(device="cpu", weights=path.parent.glob("*.safetensors")))


@streams("refused")
def test_an_impossible_stream_is_refused(path, toolkit):
    with pytest.raises(PcenhanceError, match="stream") as caught:
        decode(path.read_bytes(), toolkit=toolkit)
    assert "\n" not in str(caught.value)
