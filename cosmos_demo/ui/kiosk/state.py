"""One kiosk visitor's job, worked on in the background while the page polls."""

import threading
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from cosmos_demo.errors import Outage, Stopped, UserError
from cosmos_demo.results.prepared import LONGEST_WAIT_SECONDS
from cosmos_demo.ui.kiosk.jobs import Job
from cosmos_demo.ui.kiosk.supervisor import Supervisor
from cosmos_demo.ui.visits import Visit

# Nobody is there to press Stop.
_LONGEST_SECONDS = 3 * LONGEST_WAIT_SECONDS
_SECONDS_TO_STOP = 60


@dataclass
class KioskState:
    lock: threading.Lock = field(default_factory=threading.Lock)
    # The page counts its visitor's choices. This is the last one that was acted on.
    choice: int = 0
    job: Job | None = None

    def view(self) -> dict[str, Any]:
        return self.job.view() if self.job else {}

    def start(self, job: Job | None, supervisor: Supervisor, visit: Visit) -> None:
        """Ends the job before it."""
        self.job, stop = job, visit.begin("kiosk")
        if job:
            arguments = (job, supervisor, visit, stop)
            threading.Thread(target=_supervise, args=arguments, name="kiosk-watch").start()


def _supervise(job: Job, supervisor: Supervisor, visit: Visit, stop: threading.Event) -> None:
    worker = threading.Thread(target=_work, args=(job, supervisor, stop), name="kiosk-work")
    worker.start()
    worker.join(_LONGEST_SECONDS)
    if worker.is_alive():
        job.fail(UserError("That took too long."))
        stop.set()
        worker.join(_SECONDS_TO_STOP)
        (supervisor.restart_app if worker.is_alive() else supervisor.record_failure)()
    if visit.is_forgotten:
        visit.forget()  # Again, since the job may have saved a result as its visitor left.


def _work(job: Job, supervisor: Supervisor, stop: threading.Event) -> None:
    try:
        with closing(job.events(stop)) as events:
            for event in events:
                job.apply(event)
        if not stop.is_set():
            supervisor.record_success()
    except Stopped:
        pass
    except Exception as error:
        job.fail(error)
        if isinstance(error, Outage) or not isinstance(error, UserError):
            supervisor.record_failure()
    finally:
        job.running = False
