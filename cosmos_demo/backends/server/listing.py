"""What a server says that it serves."""

import threading
from dataclasses import dataclass
from typing import Any

from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.faults import not_understood
from cosmos_demo.backends.server.json_values import as_object, positive
from cosmos_demo.catalog.served import is_cosmos, names_in
from cosmos_demo.errors import Outage

_MOST_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Card:
    id: str
    # From its id, and then from what it was loaded from, for an alias that says nothing.
    names: tuple[str, ...]
    owner: str
    context: int | None


def read_cards(connection: Connection) -> list[Card]:
    asking = connection.retrying(lambda: connection.get("/models"), lambda event: None)
    listed = connection.wait_for(asking, threading.Event())
    rows = listed.get("data") if isinstance(listed, dict) else None
    if not isinstance(rows, list):
        raise not_understood(connection.address)
    cards = [_card(row) for row in rows if isinstance(row, dict) and row.get("id")]
    if not cards:
        raise Outage(f"{connection.address.label} lists no model.", "Wait for it to load one.")
    return cards


def pick_card(cards: list[Card], name: str | None, label: str, flag: str) -> Card:
    if name:
        wanted = name.casefold()
        found = [card for card in cards if card.id.casefold() == wanted]
        found += [card for card in cards if card.id.casefold().endswith(f"/{wanted}")]
        problem = f"{label} has no model called {name!r}."
    else:
        found = cards if len(cards) == 1 else [card for card in cards if is_cosmos(card.names)]
        problem = f"{label} has several models, and none is named Cosmos."
    if not found:
        offered = ", ".join(card.id for card in cards[:_MOST_NAMES_SHOWN])
        raise Outage(problem, f"Give {flag} one of these: {offered}.")
    return found[0]


def _card(row: dict[str, Any]) -> Card:
    # As vLLM and llama.cpp state it.
    context = row.get("max_model_len") or as_object(row.get("meta")).get("n_ctx")
    names = names_in(str(row["id"]), str(row.get("root") or ""))
    return Card(str(row["id"]), names, str(row.get("owned_by")).casefold(), positive(context))
