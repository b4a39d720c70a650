"""A reasoner that Edge-LLM serves, held in the pool like any other."""

from contextlib import suppress
from dataclasses import dataclass

from cosmos_demo.backends.base import Unusable
from cosmos_demo.backends.edge_llm.check import check_answers
from cosmos_demo.backends.edge_llm.process import DidNotStart, Process
from cosmos_demo.backends.edge_llm.store import clearing_killed_builds, record_answers, stored_check
from cosmos_demo.backends.server.chat import Chat
from cosmos_demo.backends.server.dialects import EDGE_LLM
from cosmos_demo.backends.server.faults import Fault
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import Outage, UserError
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.reasoners.job import PrefillJob, ReasonJob
from cosmos_demo.run import RunContext


def start_server(model: Reasoner, load: LoadRequest) -> "LoadedEdgeLlm":
    """Raises `Unusable` if it does not start, or answers wrongly."""
    with clearing_killed_builds():
        return _start(model, load)


def _start(model: Reasoner, load: LoadRequest) -> "LoadedEdgeLlm":
    assert load.hardware.edge_llm is not None
    process = Process(load.hardware.edge_llm, model, load.folder)
    chat = Chat(process.connection, EDGE_LLM, model, load.plan, load.hardware.device_name)
    try:
        process.wait_until_ready(load.run)
        stored = stored_check(load.folder, load.hardware)
        if stored.state() != "passed":
            status = check_answers(chat.answer, model.family, load.run)
            # On a full disk it still serves, and is checked again at the next start.
            with suppress(UserError):
                record_answers(stored, status.state == "passed", status.reason)
            if status.state == "failed":
                raise Unusable(status.reason)
    except BaseException as error:
        process.end()
        if isinstance(error, DidNotStart | Fault):
            raise Unusable(error.problem, temporary=True) from None
        raise
    return LoadedEdgeLlm(process, chat)


@dataclass
class LoadedEdgeLlm:
    process: Process
    chat: Chat

    def run(self, job: PrefillJob, run: RunContext) -> None:
        if not isinstance(job, ReasonJob):
            return  # It keeps nothing between requests.
        try:
            self.chat.answer(job, run)
        except Fault as fault:
            if not isinstance(fault, Outage) or 400 <= fault.status < 500:
                raise
            # A server that has stalled or lost its GPU is no better than one that has died.
            said = self.process.last_log_lines()
            self.process.end()
            raise Outage(
                f"TensorRT Edge-LLM stopped working. {said}".strip(),
                "Try again: it is restarted for the next question.",
            ) from None

    def held_bytes(self) -> int:
        return self.chat.plan.footprint.resident if self.is_running() else 0

    def drop_caches(self) -> None: ...

    def is_running(self) -> bool:
        return self.process.is_running()

    def close(self) -> None:
        self.process.end()
