import multiprocessing
import os
import signal
import sys


def killed_at(moment, work):
    """Run `work` in a fork that gets `kill -9` at the first audit event that is that `moment`."""

    def doomed():
        sys.addaudithook(lambda *event: moment(*event) and os.kill(os.getpid(), signal.SIGKILL))
        work()

    fork = multiprocessing.get_context("fork").Process(target=doomed, daemon=True)
    fork.start()
    fork.join(120)
    code = fork.exitcode
    fork.kill()  # One that hung would keep the whole test run from ending.
    assert code == -signal.SIGKILL
