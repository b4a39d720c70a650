"""Which conversations a visitor has, and which of them each page shows."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import gradio as gr

from cosmos_demo.errors import UserError
from cosmos_demo.results.conversations import ConversationFolder, ConversationStore, Header
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.context import App
from cosmos_demo.ui.feed import Feed
from cosmos_demo.ui.markup import picture_uri


@dataclass
class PageState:
    conversation: Conversation | None = None
    feed: Feed = field(default_factory=Feed)
    # What the strip of frames was last drawn from.
    strip: object = None


@dataclass
class VisitorState:
    # Those that were made while there was no conversation to store them in.
    settings: dict[str, Any] = field(default_factory=dict)


class Conversations:
    """All pages that show a conversation, and the thread that answers in it, share one object."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._in_use: WeakValueDictionary[Path, Conversation] = WeakValueDictionary()

    def store(self, request: gr.Request) -> ConversationStore:
        """Inside the visitor's gallery, so that whatever ends that ends these too."""
        return ConversationStore(self._app.galleries.of(request).folder / "conversations")

    def page(self, request: gr.Request) -> PageState:
        return self._app.visits.of(request).state(PageState)

    def visitor(self, request: gr.Request) -> VisitorState:
        return self._app.visits.of_visitor(request).state(VisitorState)

    def shown(self, request: gr.Request) -> Conversation | None:
        conversation = self.page(request).conversation
        return conversation if conversation and conversation.folder.exists() else None

    def resume(self, request: gr.Request, conversation_id: object) -> None:
        """For a page that is new to this run of the app, and remembers what it showed."""
        page = self.page(request)
        if page.conversation is None and conversation_id:
            found = self.open(request, conversation_id)
            page.conversation = page.conversation or found

    def media_key(self, request: gr.Request, conversation: Conversation | None) -> str:
        """Changes whenever the page needs its clip again. A file's address ends with the visit."""
        visit = self._app.visits.of(request)
        return f"{conversation.folder.id} {visit.folder.name[:8]}" if conversation else ""

    def add(self, folder: ConversationFolder, header: Header) -> Conversation:
        folder.write_header(header)
        with self._lock:
            return self._in_use.setdefault(folder.path, Conversation(folder, header))

    def open(self, request: gr.Request, conversation_id: object) -> Conversation:
        folder = self.store(request).get(conversation_id)
        with self._lock:
            found = self._in_use.get(folder.path) or Conversation.read(folder)
            return self._in_use.setdefault(folder.path, found)

    def show(self, request: gr.Request, conversation: Conversation) -> dict[str, Any]:
        """Turn the page to `conversation`. The reply has a hint if that stopped an answer."""
        page = self.page(request)
        before, page.conversation = page.conversation, conversation
        if before is None or before is conversation or not before.busy:
            return {}
        before.stop()
        stopped = f"The answer about “{before.header.name}” was stopped."
        return {"hint": {"problem": stopped, "remedy": "It is kept under Recent."}}

    def delete(self, request: gr.Request, conversation_id: object) -> None:
        folder = self.store(request).get(conversation_id)
        (self._in_use.get(folder.path) or folder).delete()
        page = self.page(request)
        if page.conversation and page.conversation.folder == folder:
            page.conversation = None

    def recent(self, request: gr.Request, count: int) -> dict[str, Any]:
        found = list(islice(self.store(request).recent(), count + 1))
        return {"rows": [_row(*each) for each in found[:count]], "more": len(found) > count}


def _row(changed: float, folder: ConversationFolder) -> dict[str, Any]:
    row = {"id": folder.id, "changed": changed, "answers": len(folder.turn_ids())}
    with suppress(OSError):
        row["poster"] = picture_uri(folder.poster.read_bytes())
    try:
        header = folder.read_header()
    except UserError as error:
        return row | {"title": error.problem}
    return row | {"title": header.title, "name": header.name}
