"""Streams of released formats, which every later release must decode to the same clouds."""

import runpy
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from pcenhance import Toolkit, decode, describe
from pcenhance.nn.weights import Model
from pcenhance.pipeline import toolkit as toolkits

HERE = Path(__file__).parent
STREAMS = sorted(HERE.glob("*/*.bin"))
digest = runpy.run_path(str(HERE / "digest.py"))["digest"]


def shipped(kind):
    return [Model.load(path) for path in toolkits._SHIPPED.glob(f"{kind}*.safetensors")]


def assert_decodes(path, toolkit):
    assert digest(decode(path.read_bytes(), toolkit=toolkit)) == path.stem.split("-")[-1]


@pytest.mark.parametrize("path", STREAMS, ids=lambda path: f"{path.parent.name}/{path.name[:-37]}")
def test_a_golden_stream_decodes_to_its_cloud(path, toolkit, request):
    about = describe(path.read_bytes())
    if about.codec == "tmc13":
        request.getfixturevalue("tmc3")
        if toolkit.codec("tmc13").identity.hex() != about.identities["tmc13"]:
            pytest.skip("this tmc3 behaves unlike v23.0-rc2")
    assert_decodes(path, toolkit)


def test_they_cover_every_tool_of_format_1_and_its_models():
    abouts = [describe(path.read_bytes()) for path in STREAMS]
    assert {tool for about in abouts for tool in about.tools} == {
        *("grid", "octree", "tmc13", "halo", "middles", "poge", "refinement"),
        *("colour", "tmc13 colour", "poae", "levels", "differences"),
    }
    for kind in ("poge", "poae", "refinement"):
        used = {about.identities.get(kind) for about in abouts if about.codec == "builtin"}
        assert used - {None} == {model.identity.hex() for model in shipped(kind)}
    assert Toolkit().codec("builtin").identity.hex() in {a.identities.get("octree") for a in abouts}


def test_no_two_shipped_models_share_an_identity():
    ids = {kind: [int.from_bytes(m.identity) for m in shipped(kind)] for kind in toolkits.KINDS}
    pairs = [octree ^ colour for octree, colour in product(ids["octree"], ids["colour"])]
    for found in (*ids.values(), pairs):
        assert len(set(found)) == len(found) > 0


def test_new_models_can_join(tmp_path, monkeypatch):
    shutil.copytree(toolkits._SHIPPED, tmp_path, dirs_exist_ok=True)
    for kind in toolkits.KINDS:
        path = tmp_path / f"{kind}.safetensors"
        model = Model.load(path)
        path.rename(tmp_path / f"{kind}-{model.identity.hex()}.safetensors")
        path.write_bytes(
            replace(model, tables={**model.tables, "x": model.tables["softmax"]}).to_bytes()
        )
    monkeypatch.setattr(toolkits, "_SHIPPED", tmp_path)
    for path in HERE.glob("*/builtin-quality[17]-*.bin"):
        assert_decodes(path, Toolkit())
