"""The server behind `--server`. Requests to it run side by side."""

from dataclasses import dataclass, field

from cosmos_demo.backends.server.address import Address
from cosmos_demo.backends.server.backend import plan_for
from cosmos_demo.backends.server.chat import Chat, Refusals
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.detection import detect_dialect, detect_nim, read_context
from cosmos_demo.backends.server.dialects import OLLAMA, Dialect
from cosmos_demo.backends.server.faults import Fault
from cosmos_demo.backends.server.listing import pick_card, read_cards
from cosmos_demo.backends.server.ollama import fit_to_ollama
from cosmos_demo.catalog.reasoners import Reasoner, Thinking
from cosmos_demo.catalog.served import served_reasoner
from cosmos_demo.errors import Outage
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.run import RunContext


@dataclass
class _Served:
    """What is known about one of the server's models."""

    model: Reasoner
    dialect: Dialect
    # The names that lead here with no new look-up. None is the server's default.
    names: set[str | None] = field(default_factory=set)
    refusals: Refusals = field(default_factory=Refusals)
    said_unknown: bool = False


class ReasonerServer:
    def __init__(self, address: Address, dialect: Dialect | None = None) -> None:
        self._connection = Connection(address)
        self._named_dialect = dialect
        self._served: dict[str, _Served] = {}

    def model(self, name: str | None) -> Reasoner:
        for served in self._served.copy().values():
            if name in served.names:
                return served.model
        connection = self._connection
        try:
            cards = read_cards(connection)
        except Fault as fault:
            if fault.status == 404:
                detect_nim(connection)  # Its generator may list no models.
            raise
        card = pick_card(cards, name, connection.address.label, "--model")
        dialect = detect_dialect(connection, card, self._named_dialect)
        context = read_context(connection, card, dialect)
        model = served_reasoner(card.id, card.names, dialect.name, context)
        served = self._served.setdefault(card.id, _Served(model, dialect))
        served.model, served.dialect = model, dialect
        served.names |= {name, card.id}
        return model

    def run(self, model: Reasoner, job: ReasonJob, run: RunContext) -> None:
        connection, served = self._connection, self._served[model.id]
        dialect = served.dialect
        if model.family.thinking is Thinking.OWN and not served.said_unknown:
            served.said_unknown = True
            run.note(
                f"{model.name} is not a model that this app knows, so it gets a plain prompt. "
                "To use a fine-tune of Cosmos, serve it under a name with reason2 or cosmos3 in it."
            )
        try:
            if dialect is OLLAMA:
                model, job = fit_to_ollama(connection, model, job, run)
            chat = Chat(connection, dialect, model, plan_for(model), dialect.name, served.refusals)
            chat.answer(job, run)
        except Fault as fault:
            # It may come back with another model, context or flags.
            for each in self._served.copy().values():
                each.names = set()
                if isinstance(fault, Outage):
                    each.refusals = Refusals()
            raise
