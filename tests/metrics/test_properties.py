from dataclasses import replace

import numpy as np
import pytest

from pcenhance import PointCloud
from pcenhance.metrics import evaluate
from pcenhance.metrics.properties import Difference

RNG = np.random.default_rng(0)
XYZ = RNG.integers(0, 12, (1000, 3)).astype(np.float64)  # many points share a position
SAME = Difference(1, 0, 0, 0)
CLOUD = PointCloud(
    XYZ,
    properties={
        "id": np.arange(1000, dtype=np.uint64) + np.uint64(1 << 63),
        "class": RNG.integers(-128, 128, 1000).astype(np.int8),
        "height": np.where(XYZ[:, 0] == 3, np.nan, XYZ[:, 2] / 7),
    },
)


def changed(cloud, **columns):
    return replace(cloud, properties={**cloud.properties, **columns})


@pytest.mark.parametrize(
    "copy",
    [CLOUD, CLOUD.take(RNG.permutation(1000)), replace(CLOUD, xyz=XYZ // 4 * 4 + 1.5)],
    ids=["same", "shuffled", "rounded"],
)
def test_the_same_rows_are_compared_with_their_own(copy):
    found = evaluate(CLOUD, copy)
    assert found.row_for_row
    assert found.properties == dict.fromkeys(CLOUD.properties, SAME)


def test_one_changed_value_shows():
    ids, classes, heights = (values.copy() for values in CLOUD.properties.values())
    ids[4] += 1
    classes[classes.argmin()] = 127
    heights[np.isfinite(heights).argmax()] = np.nan
    found = evaluate(CLOUD, changed(CLOUD, id=ids, height=heights, **{"class": classes})).properties
    assert found["id"] == Difference(0.999, 0.001, 0.001**0.5, 1)
    assert found["class"].worst == 127 - int(CLOUD.properties["class"].min())
    assert found["height"] == Difference(0.999, 0, 0, np.inf)


def test_other_points_are_compared_with_the_nearest_both_ways():
    line = np.arange(10.0)[:, None] * [1, 0, 0]
    reference = PointCloud(line, properties={"class": np.uint8([1] * 9 + [5])})
    found = evaluate(reference, reference.take(slice(9)))
    assert not found.row_for_row
    assert (found.properties["class"].equal, found.properties["class"].worst) == (0.9, 4)


def test_any_of_the_tied_nearest_will_do():
    reference = PointCloud([[0, 0, 0], [2, 0, 0]], properties={"class": [1, 2]})
    for middle in 1, 2:
        decoded = PointCloud([[0, 0, 0], [1, 0, 0], [2, 0, 0]], None, {"class": [1, middle, 2]})
        assert evaluate(reference, decoded).properties["class"] == SAME


def test_normals_are_angles_under_any_spelling():
    ones, tilt = np.ones(1000), np.radians(2)
    reference = PointCloud(XYZ, None, {"nx": 0 * ones, "ny": 0 * ones, "nz": ones})
    tilted = {"NormalX": 3 * np.sin(tilt) * ones, "NormalY": 0 * ones}
    found = evaluate(
        reference, PointCloud(XYZ, None, tilted | {"NormalZ": 3 * np.cos(tilt) * ones})
    )
    assert found.properties["nx,ny,nz"].mean == pytest.approx(2)
    assert found.missing == found.added == ()


def test_columns_that_only_one_cloud_has_are_named():
    reference = replace(CLOUD, rgb=XYZ.astype(np.uint8))
    found = evaluate(
        reference, PointCloud(XYZ, None, {"id": CLOUD.properties["id"], "t": XYZ[:, 0]})
    )
    assert (found.missing, found.added) == (("class", "height", "rgb"), ("t",))
