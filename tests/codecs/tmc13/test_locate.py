import subprocess
import sys
from pathlib import Path

import pytest

from pcenhance.codecs.tmc13 import locate
from pcenhance.errors import Tmc13Error


@pytest.fixture(autouse=True)
def nothing_set_up(tmp_path, monkeypatch):
    monkeypatch.delenv(locate.VARIABLE, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(locate, "_SOURCE_FOLDER", tmp_path / "checkout/src")
    monkeypatch.chdir(tmp_path)


def install(name, mode=0o755):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    return path


def test_each_source_overrides_the_last(monkeypatch):
    install("third_party/tmc13/tmc3")  # under the working directory, which does not count
    with pytest.raises(Tmc13Error, match="PCENHANCE_TMC3"):
        locate.find(None)
    on_path = install("bin/tmc3")
    in_checkout = install("checkout/third_party/tmc13/tmc3")
    assert (locate.configured(None), locate.find(None)) == (None, on_path)
    install("checkout/pyproject.toml")
    assert locate.find(None) == in_checkout
    monkeypatch.setenv(locate.VARIABLE, "from_variable")
    assert install("from_variable") == locate.find(None)
    assert install("explicit") == locate.find(Path("explicit"))


@pytest.mark.parametrize("name", ["absent", "bin", "plain_file"])
def test_a_bad_setting_does_not_fall_through(monkeypatch, name):
    install("bin/tmc3")
    install("plain_file", 0o644)
    with pytest.raises(Tmc13Error, match="--tmc3 points at"):
        locate.find(Path(name))
    monkeypatch.setenv(locate.VARIABLE, name)
    with pytest.raises(Tmc13Error, match="PCENHANCE_TMC3 points at"):
        locate.find(None)


def test_importing_it_does_not_load_numba():
    code = "import sys, pcenhance.codecs.tmc13.locate; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
