"""The signal that the app is shutting down."""

import threading

from cosmos_demo.run import ChildStop


class Shutdown:
    """Not an `Event` on purpose: whoever holds a stop flag may set it, which would end the app."""

    def __init__(self) -> None:
        self._requested = threading.Event()

    def request(self) -> None:
        self._requested.set()

    def wait(self, seconds: float) -> bool:
        """True as soon as a shutdown is requested, and false if `seconds` pass first."""
        return self._requested.wait(seconds)

    def stop_flag(self) -> threading.Event:
        """A flag for one piece of work. A shutdown sets it, and setting it stops only that work."""
        return ChildStop(self._requested)
