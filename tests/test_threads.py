import os
import subprocess
import sys

LIMIT_FIRST = """
from threadpoolctl import threadpool_info
from pcenhance.threads import single_threaded_blas

with single_threaded_blas():
    import numpy
    print(max([pool["num_threads"] for pool in threadpool_info()], default=1))
"""


def test_blas_is_limited_in_a_process_that_has_not_loaded_numpy_yet():
    env = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", LIMIT_FIRST], env=env).strip() == b"1"
