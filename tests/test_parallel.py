import threading

import numpy as np
import pytest

from pcenhance.parallel import InOrder, each_slice, side_by_side


def test_slices_can_nest_without_waiting_for_each_other():
    seen = np.zeros((8, 10), int)

    def outer(rows):
        each_slice(range(0, 10, 3), 2, lambda columns: np.add.at(seen, (rows, columns), 1))

    each_slice(range(8), 2, outer)
    assert (seen == 1).all()


def test_an_error_on_another_thread_is_raised_here():
    failed = threading.Event()

    def work(rows):
        if threading.current_thread() is threading.main_thread():
            failed.wait()
        else:
            failed.set()
            raise KeyError

    with pytest.raises(KeyError):
        each_slice(range(100), 2, work)


def test_work_in_order_waits_for_earlier_rows():
    ready = []
    follower = InOrder(ready.append)
    for start in (10, 30, 0, 20):
        follower.finished(slice(start, start + 10))
    assert ready == [20, 40]


def test_work_in_order_reaches_the_last_row_on_many_threads():
    for _ in range(50):
        ready = []
        each_slice(range(0, 1000, 7), 4, InOrder(ready.append).finished)
        assert ready == sorted(ready) and ready[-1] == 1000


@pytest.mark.parametrize("threads", [1, 2])
def test_side_by_side_uses_a_second_thread_only_if_it_may(threads):
    here, beside = side_by_side(threading.get_ident, threading.get_ident, threads)
    assert here == threading.get_ident() and len({here, beside}) == threads
