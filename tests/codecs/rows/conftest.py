import hashlib
from pathlib import Path

import numpy as np
import pytest

import pcenhance
from pcenhance.codecs import rows
from pcenhance.nn.weights import Model
from pcenhance.roles import RGB, XYZ, Role, role_of


class Tables:
    """Codes tables given as dictionaries of columns."""

    def __init__(self):
        self.model = Model.load(Path(pcenhance.__file__).parent / "weights" / "rows.safetensors")

    def columns(self, table):
        roles = dict.fromkeys(XYZ, Role.POSITION) | dict.fromkeys(RGB, Role.COLOUR)
        return [rows.Column(n, v.dtype, roles.get(n, role_of(n))) for n, v in table.items()]

    def encode(self, table, **options):
        return rows.encode(self.model, self.columns(table), list(table.values()), **options)

    def decode(self, table, payloads, **options):
        values = list(table.values())
        given = values[: len(values) - len(payloads)]
        columns = self.columns(table)
        return rows.decode(self.model, columns, payloads, len(values[0]), given=given, **options)

    def bits(self, table, **options):
        """Each coded column's bits a row, once it has come back bit for bit."""
        payloads = self.encode(table, **options)
        names = list(table)[len(table) - len(payloads) :]
        for name, back in zip(names, self.decode(table, payloads), strict=True):
            assert back.dtype == table[name].dtype, name
            assert back.tobytes() == table[name].tobytes(), name
        return {n: 8 * len(data) / len(table[n]) for n, data in zip(names, payloads, strict=True)}

    def digest(self, values):
        return hashlib.sha256(b"".join(column.tobytes() for column in values)).hexdigest()


@pytest.fixture(scope="session")
def tables():
    return Tables()


@pytest.fixture(scope="session")
def survey():
    return make_survey()


def make_survey():
    """A zigzag scanner over hills and trees, in integers alone so that it is the same anywhere."""
    rng = np.random.default_rng(5)
    fired = np.flatnonzero(rng.random(6000) > 0.02)
    swept = np.abs(fired % 400 - 200) - 100
    wooded = (swept // 25 + fired // 1500) % 3 == 0
    totals = np.where(wooded, rng.integers(1, 4, len(fired)), 1)
    pulse = np.repeat(np.arange(len(fired)), totals)
    number = np.arange(len(pulse)) - np.repeat(np.cumsum(totals) - totals, totals) + 1
    total, swept, fired = totals[pulse], swept[pulse], fired[pulse]
    above = (total - number) * rng.integers(500, 700, len(pulse))
    z = swept * swept // 20 + fired // 30 + above + rng.integers(3, size=len(pulse))
    across, along = swept * (50_000 - z) // 600, fired * 2 // 5
    red = 100 + swept // 2 + rng.integers(16, size=len(pulse))
    return {
        "x": (4 * across + 3 * along) // 5 * 0.01 + 500_000,
        "y": (4 * along - 3 * across) // 5 * 0.01 + 4_000_000,
        "z": z * 0.01,
        "red": (red * 257).astype("u2"),
        "green": ((red + 20 + rng.integers(2, size=len(pulse))) * 257).astype("u2"),
        "intensity": (200 // total + rng.integers(32, size=len(pulse))).astype("u2"),
        "return_number": number.astype("u1"),
        "number_of_returns": total.astype("u1"),
        "classification": np.where(above > 0, 5, 2).astype("u1"),
        "scan_angle_rank": (swept // 10).astype("i1"),
        "point_source_id": np.where(fired < 3000, 7, 8).astype("u2"),
        "user_data": np.zeros(len(pulse), "u1"),
        "gps_time": (300_000_000_000 + fired * 100 // 7) / 1e6,
    }
