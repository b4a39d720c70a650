import functools
import gc
import os
import signal
import sys

# Before torch is imported: several threads on busy cores are far slower than one.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# They need real servers, so they run only when named, as `make test-servers` does.
collect_ignore = ["servers"]
pytest_plugins = ["tests.support.fixtures", "tests.support.browser", "tests.support.serving"]


@functools.cache
def _freeze_objects(modules_imported):
    """Every unload collects garbage, and would walk all the libraries' objects each time."""
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    # Again whenever a test has imported many more modules, which the libraries do lazily.
    _freeze_objects(len(sys.modules) // 100)
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU")


def pytest_runtest_teardown():
    # Run as root, the AV1 encoder moves its caller to real-time scheduling for good. Every later
    # thread and browser would inherit that, and starve whatever else is running.
    if hasattr(os, "sched_setscheduler"):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
