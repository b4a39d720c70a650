"""The server behind `--server`. Requests to it run side by side."""

from cosmos_demo.backends.server.address import Address
from cosmos_demo.backends.server.backend import plan_for
from cosmos_demo.backends.server.chat import Chat
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.dialects import Dialect
from cosmos_demo.backends.server.faults import Fault
from cosmos_demo.backends.server.listing import detect_dialect, pick_card, read_cards
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.catalog.served import served_reasoner
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.run import RunContext


class ReasonerServer:
    def __init__(self, address: Address, dialect: Dialect | None = None) -> None:
        self._connection = Connection(address)
        self._named_dialect = dialect
        self._dialects: dict[str, Dialect] = {}
        self._models: dict[str | None, Reasoner] = {}

    def model(self, name: str | None) -> Reasoner:
        if known := self._models.get(name):
            return known
        connection = self._connection
        card = pick_card(read_cards(connection), name, connection.address.label, "--model")
        dialect = self._dialects[card.id] = self._named_dialect or detect_dialect(connection, card)
        model = served_reasoner(card.id, card.names, dialect.name, card.context)
        self._models[name] = self._models[card.id] = model
        return model

    def run(self, model: Reasoner, job: ReasonJob, run: RunContext) -> None:
        dialect = self._dialects[model.id]
        try:
            Chat(self._connection, dialect, model, plan_for(model), dialect.name).answer(job, run)
        except Fault:
            self._models = {}  # It may come back with another model.
            raise
