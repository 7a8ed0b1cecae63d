"""Payloads that `add_golden.py` once wrote. They freeze the format and the shipped weights."""

from pathlib import Path

import numpy as np
import pytest

from pcenhance.codecs import rows

GOLDEN = sorted(Path(__file__).with_name("golden").glob("*.npz"))


def test_there_are_goldens():
    assert len(GOLDEN) >= 8


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem.split("-")[0])
def test_a_golden_decodes_as_it_did(tables, path):
    _, count, digest = path.stem.split("-")
    with np.load(path) as stored:
        payloads = [stored[name].tobytes() for name in stored if name.startswith("arr_")]
        table = {name: stored[name] for name in stored if not name.startswith("arr_")}
    given = [values for values in table.values() if len(values)]
    found = rows.decode(tables.model, tables.columns(table), payloads, int(count), given=given)
    assert tables.digest(found).startswith(digest)
