import math

import pytest

from pcenhance.report import analysis, tables
from pcenhance.report.plan import Series
from pcenhance.report.results import Results, from_json, to_json

OURS = Series("builtin", "paper", True)


def curve(factor, gain=0):
    """3 dB for each doubling."""
    return [(factor * 2**n, 30 + 3 * n + gain) for n in range(5)]


def test_each_anchor_gives_its_own_figure(made_up):
    cloud = made_up(
        {
            OURS: curve(100),
            Series("plain", "paper", True): curve(400),
            Series("plain", "best", True): curve(200),
            Series("plain", "paper", False): curve(10),
        }
    )
    assert tables.bd_table([cloud], colour=True).rows[0][1:3] == [
        "−75.0% / +6.00 dB",
        "−50.0% / +3.00 dB",
    ]
    assert tables.bd_table([cloud, made_up({OURS: curve(100)})], colour=True).rows == []


def test_a_long_edge_of_the_hull_is_straight_in_rate(made_up):
    on_the_edge = [(size, 30 + size / 100) for size in (100, 150, 230, 350, 550, 800, 1200, 1600)]
    cloud = made_up({OURS: on_the_edge, Series("plain", "best", True): on_the_edge[::7]})
    assert analysis.delta(cloud, OURS, "y_psnr", "best").rate == pytest.approx(0, abs=0.5)


def test_gains_over_the_ablations(made_up):
    cloud = made_up(
        {
            OURS: curve(200, 2.5),
            Series("builtin", "paper", True, "geometry"): curve(200, 2),
            Series("builtin", "paper", True, "none"): curve(100),
        }
    )
    assert analysis.poae_gain(cloud, "builtin") == pytest.approx(0.5)
    assert analysis.margin(cloud, "builtin", "y_psnr") == pytest.approx(-0.5)
    assert analysis.margin(cloud, "tmc13", "y_psnr") is None


def test_a_perfect_copy_survives_json(made_up):
    results = Results({}, (made_up({OURS: [(5, math.inf)]}),))
    assert b'"d1_psnr":"Infinity"' in to_json(results)
    assert from_json(Results, to_json(results)) == results
