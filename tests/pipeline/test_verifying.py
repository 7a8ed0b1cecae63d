from dataclasses import replace

import numpy as np
import pytest

from pcenhance import encode, verify
from pcenhance.errors import MismatchError
from pcenhance.stream import container
from pcenhance.tools import TABLE

MODES = [{}, {"order": "any"}, {"max_error": 0.05}, {"quality": 6}]


def nudged(values, by=1):
    values = values.copy()
    values[700] += by
    return values


@pytest.mark.parametrize("settings", MODES, ids=str)
def test_any_other_source_is_refused(survey, settings):
    cloud = replace(survey.take(slice(3000)), metadata={"las.crs": b"here"})
    data = encode(cloud, **settings)
    assert verify(data, cloud).compared and not verify(data).compared
    labels = nudged(cloud.properties["classification"])
    for other in [
        cloud.take(slice(2999)),
        replace(cloud, xyz=nudged(cloud.xyz, 0.2)),
        replace(cloud, rgb=nudged(cloud.rgb)),
        replace(cloud, properties={**cloud.properties, "classification": labels}),
        replace(cloud, properties={**cloud.properties, "more": labels}),
        replace(cloud, rgb=None),
        replace(cloud, metadata={"las.crs": b"there"}),
        replace(cloud, left_out={"faces": 3}),
    ]:
        with pytest.raises(MismatchError):
            verify(data, other)


def test_order_counts_only_where_it_was_promised(survey):
    reversed_rows = survey.take(slice(None, None, -1))
    assert verify(encode(survey, order="any"), reversed_rows).fidelity == "unordered"
    with pytest.raises(MismatchError, match="first in row 1"):
        verify(encode(survey), reversed_rows)


def test_what_was_dropped_must_be_named_again(survey):
    data = encode(survey, drop=["intensity"])
    with pytest.raises(MismatchError, match="--drop intensity"):
        verify(data, survey)
    assert verify(data, survey, drop=["intensity"]).fidelity == "exact"


@pytest.mark.parametrize(
    ("settings", "claim"),
    [
        ({"max_error": 0.05}, {"distance": 0.03}),
        ({"precision": {"intensity": 16}}, {"steps": {6: 8}}),
        ({"quality": 6}, {"distance": 0.1}),
        ({"scale": "1/16"}, {"near": True}),
    ],
    ids=str,
)
def test_a_promise_is_measured_and_not_believed(survey, settings, claim):
    stream = container.parse_compact(encode(survey, **settings), TABLE)
    boastful = replace(stream.header, promise=replace(stream.header.promise, **claim))
    with pytest.raises(MismatchError):
        verify(container.pack_compact(boastful, stream.chunks), survey)


def test_the_worst_distance_is_reported(survey):
    assert np.isclose(verify(encode(survey, max_error=0.05), survey).worst, 0.0469, atol=1e-4)
