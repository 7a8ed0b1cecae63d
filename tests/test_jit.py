import os
import shutil
import subprocess
import sys
from pathlib import Path

import pcenhance

USER = """
from pcenhance.jit import kernel
from pcenhance.amounts import AMOUNT

@kernel
def add(value):
    return value + AMOUNT
"""
RUN = """
from pcenhance import compiling, user
compiling.when_compiling(lambda: print("announced"))
print(user.add(1), "compiled" if user.add.stats.cache_misses else "loaded")
"""


def test_processes_compile_once_and_again_only_when_an_imported_file_changes(tmp_path):
    (package := tmp_path / "pcenhance").mkdir()
    for name in ("__init__", "compiling", "errors", "jit"):
        shutil.copy(Path(pcenhance.__file__).with_name(f"{name}.py"), package)
    (package / "user.py").write_text(USER)
    (package / "amounts.py").write_text("AMOUNT = 1")

    def run(processes):
        env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        words = [sys.executable, "-c", RUN]
        children = [
            subprocess.Popen(words, env=env, stdout=subprocess.PIPE) for _ in range(processes)
        ]
        return [child.communicate()[0].decode().split() for child in children]

    assert sorted(words[-2:] for words in run(2)) == [["2", "compiled"], ["2", "loaded"]]
    assert run(1) == [["2", "loaded"]]
    (package / "amounts.py").write_text("AMOUNT = 10")
    assert run(1) == [["announced", "11", "compiled"]]
