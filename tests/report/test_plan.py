from fractions import Fraction

from pcenhance.pipeline.settings import LADDER
from pcenhance.pipeline.toolkit import ALL_KINDS
from pcenhance.report.plan import Selection, Series

HALF, ONE = Fraction(1, 2), Fraction(1)


def test_settings_that_cannot_change_a_stream_share_a_recipe():
    def recipes(colour, scale, *stages):
        return {Series("builtin", "paper", colour, stage).recipe(scale, 40) for stage in stages}

    assert len(recipes(False, HALF, "all", "geometry")) == 1
    assert len(recipes(True, ONE, "geometry", "none")) == 1
    assert len(recipes(True, HALF, "all", "geometry", "none")) == 3


def test_a_recipe_names_only_the_models_that_it_uses():
    def models(method, colour, scale, qp):
        return {*Series(method, "paper", colour).recipe(scale, qp).models}

    assert models("builtin", False, HALF, 40) == {"octree", "poge", "rows"}
    assert models("tmc13", True, ONE, 40) == {"poae", "rows"}
    assert models("builtin", True, ONE, None) == {"octree", "colour", "rows"}
    assert Series("plain", "paper", True).recipe(HALF, 40).models == []


def test_the_ladder_is_asked_for_by_quality():
    recipes = Series("tmc13", "ladder", True).recipes().values()
    assert [recipe.quality for recipe in recipes] == list(LADDER)
    assert {kind for recipe in recipes for kind in recipe.models} == {*ALL_KINDS} - {
        "octree",
        "colour",
    }


def test_the_ladder_brings_both_anchors():
    found = Selection(["ladder"], ["builtin", "plain"]).series(coloured=True, voxelised=False)
    assert [(s.method, s.settings, s.colour) for s in found] == [
        ("builtin", "ladder", True),
        ("plain", "paper", True),
        ("plain", "best", True),
    ]


def test_only_the_margin_and_the_whole_take_a_scan_raw():
    for sweeps, voxelised in (["margin", "whole"], True), (["whole"], False):
        every = Selection().series(coloured=True, voxelised=voxelised)
        raw = Selection(sweeps).series(coloured=True, voxelised=voxelised)
        assert [series for series in every if series.raw] == raw
