"""Ask about many clips, and tell a clip that fails from a server that does."""

import random
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

from cosmos_demo.answers.schema import InvalidAnswer
from cosmos_demo.errors import Outage, UserError
from cosmos_demo.events import Note
from cosmos_demo.results.batch_file import BatchFile
from cosmos_demo.run import ChildStop, check
from cosmos_demo.workflows.ask import AskRequest, AskWorkflow
from cosmos_demo.workflows.batch_plan import BatchPlan
from cosmos_demo.workflows.outcome import Outcome

_POLL_SECONDS = 0.2
_OUTAGES_IN_A_ROW = 5
_TRIES = 3
_CHECK_TOKENS = 16

Row = dict[str, Any]


class Batch:
    """One run over the items of `plan` that have no row yet.

    An `Outage` may be the fault of the server or machine, or of one clip. So its clip is put off
    until the others are done, and is then asked alone, right after a request that worked.

    `on_note` is called once for each distinct note, by one thread at a time.
    """

    def __init__(
        self,
        ask_workflow: AskWorkflow,
        plan: BatchPlan,
        file: BatchFile,
        stop: threading.Event,
        on_note: Callable[[str], None],
    ) -> None:
        self._ask_workflow, self._plan = ask_workflow, plan
        self._file, self._stop = file, stop
        self._on_note, self._noting, self._noted = on_note, threading.Lock(), set[str]()
        self._answered = [name for name in plan.items if file.failed.get(name) is False]
        self._last_outage: Outage | None = None
        self._failed_in_this_run: set[str] = set()
        self._outages_in_a_row = 0
        self._last_worked = False

    @property
    def left(self) -> list[str]:
        return [name for name in self._plan.items if name not in self._file.failed]

    @property
    def _seems_down(self) -> bool:
        return self._outages_in_a_row >= _OUTAGES_IN_A_ROW

    def run(self, at_once: int) -> Generator[str, None, None]:
        """Gives each name once its row is written. Raises `Outage` if any is left without."""
        yield from self._ask_new_clips(at_once)
        yield from self._ask_failed_clips()
        if (left := self.left) and (outage := self._last_outage):
            first = self._plan.items[left[0]].title
            more = f" and {len(left) - 1:,} more" if left[1:] else ""
            raise Outage(
                f"No row was written for {first}{more}. {outage.problem}",
                f"{outage.remedy} The same command goes on.",
            )

    def _ask_new_clips(self, at_once: int) -> Generator[str, None, None]:
        """A local model computes one at a time, so the second of `at_once` is decoded meanwhile."""
        waiting = [name for name in reversed(self.left) if name not in self._file.outages]
        running: dict[Future[Row], str] = {}
        ending, in_order = ChildStop(self._stop), True
        with ThreadPoolExecutor(at_once) as threads:
            try:
                while True:
                    # Clips that fail tend to be neighbours, and must not use up a run.
                    if in_order and self._file.outages:
                        random.Random().shuffle(waiting)
                        in_order = False
                    # Failures come sooner than answers, so those under way are waited for.
                    if self._seems_down and not running:
                        self._still_works()
                    while waiting and len(running) < at_once and not self._seems_down:
                        name = waiting.pop()
                        running[threads.submit(self._row, name, ChildStop(ending))] = name
                    if not running:
                        return
                    finished, _ = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
                    for future in finished:
                        name = running.pop(future)
                        try:
                            self._write(name, future.result())
                        except Outage as outage:
                            self._count(name, outage)
                        else:
                            yield name
            finally:
                ending.set()

    def _ask_failed_clips(self) -> Generator[str, None, None]:
        """One at a time, since a clip that crashes a server takes the others down with it."""
        waiting = deque(sorted(self.left, key=lambda name: self._file.outages[name]))
        while waiting and not self._seems_down:
            name = waiting.popleft()
            if self._answered and not (self._last_worked or self._still_works()):
                return
            if not (others_work := self._last_worked) and name in self._failed_in_this_run:
                continue  # Failing again would tell nothing new.
            try:
                row = self._row(name, ChildStop(self._stop))
            except Outage as outage:
                self._count(name, outage)
                if not others_work:
                    continue
                if (tries := self._file.outages[name]) < _TRIES:
                    waiting.append(name)
                    continue
                row = {"error": f"It failed {tries} times, while other clips worked. {outage}"}
            self._write(name, row)
            yield name

    def _still_works(self) -> bool:
        """Ask briefly about a clip that has been answered before. The reply is not kept."""
        if not self._answered:
            return False
        try:
            row = self._row(
                random.Random().choice(self._answered), ChildStop(self._stop), brief=True
            )
        except Outage as outage:
            self._last_outage = outage
            return False
        if "error" in row:
            self._last_outage = Outage(f"A clip that worked before now fails. {row['error']}")
            return False
        self._last_worked, self._outages_in_a_row = True, 0
        return True

    def _write(self, name: str, row: Row) -> None:
        self._file.add(name, row)
        # A file that cannot be read never reached the model, and so says nothing about it.
        if "error" not in row or "invalid_answer" in row:
            self._answered.append(name)
            self._last_worked, self._outages_in_a_row = True, 0

    def _count(self, name: str, outage: Outage) -> None:
        self._file.outages[name] += 1
        self._failed_in_this_run.add(name)
        self._last_outage, self._last_worked = outage, False
        self._outages_in_a_row += 1

    def _note_once(self, text: str) -> None:
        with self._noting:
            if text not in self._noted:
                self._noted.add(text)
                self._on_note(text)

    def _row(self, name: str, stop: threading.Event, *, brief: bool = False) -> Row:
        try:
            request = self._plan.request(name)
            outcome = Outcome(request := _briefly(request) if brief else request)
            for event in self._ask_workflow.ask(request, stop):
                outcome.apply(event)
                if isinstance(event, Note):
                    self._note_once(event.text)
            check(stop)
            if request.options.schema:
                self._plan.template.check_data(outcome.data)
        except InvalidAnswer as error:
            return {"error": str(error), "invalid_answer": outcome.answer}
        except UserError as error:
            # A fault of the machine's or the server's would mark every remaining clip as bad.
            if isinstance(error, Outage):
                raise
            return {"error": str(error)}
        return outcome.record()


def _briefly(request: AskRequest) -> AskRequest:
    """With no schema, which a reply of so few tokens could not fit."""
    tokens = min(request.options.max_tokens or _CHECK_TOKENS, _CHECK_TOKENS)
    options = replace(request.options, max_tokens=tokens, schema=None)
    return replace(request, scan=False, options=options)
