"""The server behind `--server`. Requests to it run side by side."""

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


class ReasonerServer:
    def __init__(self, address: Address, dialect: Dialect | None = None) -> None:
        self._connection = Connection(address)
        self._named_dialect = dialect
        self._dialects: dict[str, Dialect] = {}
        self._refusals: dict[str, Refusals] = {}
        self._models: dict[str | None, Reasoner] = {}
        self._said_unknown: set[str] = set()

    def model(self, name: str | None) -> Reasoner:
        if known := self._models.get(name):
            return known
        connection = self._connection
        try:
            cards = read_cards(connection)
        except Fault as fault:
            if fault.status == 404:
                detect_nim(connection)  # Its generator may list no models.
            raise
        card = pick_card(cards, name, connection.address.label, "--model")
        dialect = self._dialects[card.id] = detect_dialect(connection, card, self._named_dialect)
        context = read_context(connection, card, dialect)
        model = served_reasoner(card.id, card.names, dialect.name, context)
        self._models[name] = self._models[card.id] = model
        return model

    def run(self, model: Reasoner, job: ReasonJob, run: RunContext) -> None:
        connection, dialect = self._connection, self._dialects[model.id]
        refusals = self._refusals.setdefault(model.id, Refusals())
        if model.family.thinking is Thinking.OWN and model.id not in self._said_unknown:
            self._said_unknown.add(model.id)
            run.note(
                f"{model.name} is not a model that this app knows, so it gets a plain prompt. "
                "To use a fine-tune of Cosmos, serve it under a name with reason2 or cosmos3 in it."
            )
        try:
            if dialect is OLLAMA:
                model, job = fit_to_ollama(connection, model, job, run)
            chat = Chat(connection, dialect, model, plan_for(model), dialect.name, refusals)
            chat.answer(job, run)
        except Fault as fault:
            # It may come back with another model, context or flags.
            self._models = {}
            if isinstance(fault, Outage):
                self._refusals = {}
            raise
