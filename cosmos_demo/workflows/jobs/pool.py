"""Work through jobs, several at once, and tell a job that fails from a server that does."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from cosmos_demo.errors import Outage, UserError
from cosmos_demo.events import Event, Progress
from cosmos_demo.run import ChildStop, RunContext
from cosmos_demo.workflows.jobs.plan import Job
from cosmos_demo.workflows.report import progress_text

_POLL_SECONDS = 0.2
_OUTAGES_IN_A_ROW = 3

Made = TypeVar("Made")


def work_through(
    jobs: Sequence[Job],
    work: Callable[[Job, RunContext], Made],
    at_once: int,
    stage: str,
    run: RunContext,
) -> Generator[tuple[Job, Made | UserError], None, None]:
    """Gives each as it ends. After several outages in a row, the rest are not begun."""
    waiting, running = list(reversed(jobs)), dict[Future[Made], Job]()
    ending, outages, ended = ChildStop(run.stop), 0, 0
    latest, shown = dict[str, Progress](), None

    def begin(job: Job) -> Made:
        def keep(event: Event) -> None:
            if isinstance(event, Progress):
                latest[job.name] = event

        return work(job, RunContext(keep, ChildStop(ending)))

    with ThreadPoolExecutor(at_once) as threads:
        try:
            while True:
                while waiting and len(running) < at_once and outages < _OUTAGES_IN_A_ROW:
                    job = waiting.pop()
                    running[threads.submit(begin, job)] = job
                if not running:
                    return
                # Events come from this thread alone, and are those of the oldest job.
                own = latest.get(next(iter(running.values())).name)
                label = f"{stage} {ended + 1:,} of {len(jobs):,}"
                if own and (progress := Progress(label, own.fraction, progress_text(own))) != shown:
                    run.emit(shown := progress)
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    job, ended = running.pop(future), ended + 1
                    try:
                        outcome: Made | UserError = future.result()
                        outages = 0
                    except UserError as error:
                        outcome, outages = error, outages + isinstance(error, Outage)
                    yield job, outcome
        finally:
            ending.set()
