import signal
import threading
import weakref

import numpy as np
import pytest

from embedding_lib.messages.errors import InputError
from tests.backends.engines import backend_named, embedded, on_both


@on_both
def test_tasks_see_shared_arrays_and_results_come_in_order(name, request):
    backend = backend_named(name, request)
    arrays = [np.arange(20) ** 2]
    original = weakref.ref(arrays[0])
    with backend.share(arrays) as shared:
        assert arrays == []
        squares = backend.run_tasks("squaring", lambda at: int(shared()[0][at]), range(20))
    assert squares == [number**2 for number in range(20)]
    assert original() is None


@on_both
def test_the_first_piece_of_work_that_fails_gives_the_error(name, request):
    def check(number):
        if number >= 3:
            raise InputError(f"piece {number}")

    with pytest.raises(InputError, match="piece 3"):
        backend_named(name, request).run_tasks("checking", check, range(9))


def test_no_task_starts_after_an_error():
    started = []
    both_running = threading.Barrier(2, timeout=30)

    def fail(number):
        started.append(number)
        both_running.wait()
        raise ValueError

    with pytest.raises(ValueError):
        embedded().run_tasks("failing", fail, range(100))
    assert sorted(started) == [0, 1]


def test_ctrl_c_cancels_the_waiting_tasks_and_waits_for_the_running_ones():
    started = []
    finished = []

    def work(number):
        started.append(number)
        if number == 5:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.Event().wait(0.01)
        finished.append(number)

    with pytest.raises(KeyboardInterrupt):
        embedded().run_tasks("working", work, range(3000))
    assert sorted(started) == sorted(finished)
    assert len(started) < 3000
