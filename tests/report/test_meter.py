import subprocess
import sys

import numpy as np
import pytest

from pcenhance.report.meter import metered

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


def fill(mb):
    return int(np.ones(mb * 10**6, np.uint8)[-1])


def test_each_step_has_its_own_peak():
    (result, large), (_, small) = (
        metered(lambda n=n: fill(n), runs_programs=False) for n in (90, 20)
    )
    assert result == 1
    assert 85 < large.mb < 110
    assert 15 < small.mb < 40


def test_a_child_counts_without_its_parents_memory():
    held = np.ones(150 * 10**6, np.uint8)
    script = "import time; held = b'x' * 40_000_000; time.sleep(0.4)"
    _, cost = metered(
        lambda: subprocess.run([sys.executable, "-S", "-c", script]), runs_programs=True
    )
    assert 40 < cost.mb < 80 < held.nbytes / 1e6
    assert cost.seconds >= 0.4


def test_a_failed_step_stops_the_watcher():
    with pytest.raises(ZeroDivisionError):
        metered(lambda: 1 / 0, runs_programs=True)
