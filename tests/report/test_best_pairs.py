import math

from pcenhance.report.best_pairs import QPS, SCALES, search, upper_hull


def model(scale, qp):
    """Scaling and quantising each add an error, and both save bytes."""
    step = 2 ** ((qp - 4) / 6)
    size = 40 + float(scale) ** 2 * (2e4 + 6e5 / step**1.5)
    return round(size), 10 * math.log10(255**2 / (3 / float(scale) - 2.9 + step**1.3 / 8))


def test_the_search_finds_the_whole_grids_hull_in_under_half_its_points():
    tried = []
    found = search(lambda *pair: tried.append(pair) or model(*pair))
    grid = {(scale, qp): model(scale, qp) for scale in SCALES for qp in QPS}
    assert found == upper_hull(grid)
    assert len({scale for scale, _ in found}) > 3
    assert len(set(tried)) == len(tried) < len(grid) / 2


def test_the_hull_drops_beaten_sagging_and_perfect_points():
    figures = [(1, 10), (1, 9), (2, 11), (3, 20), (4, 19), (5, 22), (9, math.inf)]
    assert upper_hull(dict(enumerate(figures))) == [0, 3, 5]


def test_a_cloud_that_every_pair_copies_has_no_hull():
    assert search(lambda scale, qp: (100, math.inf)) == []
