import contextvars
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from cosmos_demo.run import ComputeThread

VISITOR = contextvars.ContextVar("visitor")


def from_a_new_thread(work):
    with ThreadPoolExecutor(1) as caller:
        return caller.submit(work).result()


def test_calls_share_one_thread_and_keep_their_context_and_their_errors():
    compute = ComputeThread()

    def ask(name):
        VISITOR.set(name)
        return compute.call(lambda: (threading.current_thread(), VISITOR.get()))

    thread, first = from_a_new_thread(lambda: ask("a"))
    with pytest.raises(ZeroDivisionError):
        from_a_new_thread(lambda: compute.call(lambda: 1 / 0))
    assert (first, from_a_new_thread(lambda: ask("b"))) == ("a", (thread, "b"))


def test_the_thread_ends_with_its_owner_though_the_last_call_named_it():
    class Owner:
        def __init__(self):
            self.compute = ComputeThread()

        def thread(self):
            return self.compute.call(lambda: self and threading.current_thread())

    owner = Owner()
    thread, alive = from_a_new_thread(owner.thread), weakref.ref(owner)
    del owner
    gc.collect()
    thread.join(30)
    assert (alive(), thread.is_alive()) == (None, False)
