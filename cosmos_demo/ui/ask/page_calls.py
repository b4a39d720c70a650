"""What the page's script calls directly: the poll for changes, Stop, Recent and Export."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.errors import UserError
from cosmos_demo.results.conversations import Gone
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.ask.conversations import Conversations
from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.ask.turn_view import turn_view
from cosmos_demo.ui.calls import Message, number_in, page_call
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure, shown_text
from cosmos_demo.ui.feed import Part
from cosmos_demo.units import count_of
from cosmos_demo.workflows.checks import well_formed
from cosmos_demo.workflows.export import EXPORTERS

_SUGGESTIONS_LATER, _RECENT_A_PAGE, _MOST_PAGES = 2, 8, 1000
_SCAN_QUESTION = "What happens, and when?"


@dataclass
class PageCalls:
    app: App
    conversations: Conversations

    def server_functions(self) -> list[Callable[..., Any]]:
        return [page_call(each) for each in (self.poll, self.command, self.recent, self.export)]

    def poll(self, message: Message, request: gr.Request) -> Message:
        visitor = self.conversations.visitor(request)  # Their answer goes on while they are seen.
        page, hint = self.conversations.page(request), None
        if page.conversation and not page.conversation.folder.exists():
            page.conversation, hint = None, describe_failure(Gone(), self.app.profile)
        try:
            with suppress(Gone):
                self.conversations.resume(request, message.get("remembered"))
        except UserError as error:
            hint = describe_failure(error, self.app.profile)
        conversation = page.conversation
        head = {
            "id": "",
            "mediaKey": self.conversations.media_key(request, conversation),
            "hasSettings": bool(visitor.settings),
        }
        parts: dict[str, Part] = {"head": (None, lambda: head)}
        if conversation is None:
            return page.feed.changes(message.get("token"), parts) | {"hint": hint}
        with conversation.lock:
            head |= self._head_view(conversation)
            # A part of its own, by which the feed knows when the page has turned to another.
            parts[conversation.folder.id] = 0, dict
            for turn in conversation.turns:
                parts[turn.id] = turn.revision, partial(turn_view, turn)
            return page.feed.changes(message.get("token"), parts)

    def command(self, message: Message, request: gr.Request) -> Message:
        conversations, shown = self.conversations, self.conversations.shown(request)
        try:
            match message.get("action"):
                case "stop" if shown:
                    shown.stop()
                    self.app.visits.of(request).stop("prefill")
                case "new" if shown and shown.turns:
                    return conversations.show(request, self._about_the_same_clip(shown, request))
                case "open":
                    found = conversations.open(request, message.get("id"))
                    return conversations.show(request, found)
                case "delete":
                    conversations.delete(request, message.get("id"))
        except UserError as error:
            return {"hint": describe_failure(error, self.app.profile)}
        return {}

    def recent(self, message: Message, request: gr.Request) -> Message:
        pages = min(max(1, number_in(message, "pages")), _MOST_PAGES)
        return self.conversations.recent(request, pages * _RECENT_A_PAGE)

    def export(self, message: Message, request: gr.Request) -> Message:
        conversation, kind = self.conversations.shown(request), str(message.get("kind"))
        try:
            if conversation is None or kind not in EXPORTERS:
                raise Gone
            if conversation.busy:
                problem = "Nothing was exported, because an answer was still on its way."
                raise UserError(problem, "Wait for it or press Stop, and then export again.")
            # Subtitles are of the turn that the timeline shows.
            on_the_timeline = conversation.turn(message.get("turn")) if kind == "vtt" else None
            turns = [on_the_timeline] if on_the_timeline else _with_their_roles(conversation)
            text = EXPORTERS[kind](name := conversation.header.name, turns)
        except UserError as error:
            return {"hint": describe_failure(error, self.app.profile)}
        return {"name": f"{Path(name).stem}.{kind}", "text": well_formed(text)}

    def _about_the_same_clip(self, shown: Conversation, request: gr.Request) -> Conversation:
        folder = self.conversations.store(request).create()
        folder.add_files_of(shown.folder)
        return self.conversations.add(folder, replace(shown.header, title=""))

    def _head_view(self, conversation: Conversation) -> Message:
        turns, busy = conversation.turns, conversation.busy
        asked = [turn.request.question for turn in turns if not turn.request.task]
        suggestions = [each for each in conversation.header.suggestions if each not in asked]
        return {
            "id": conversation.folder.id,
            "busy": busy,
            "stopping": busy and conversation.stop_flag.is_set(),
            "onCpu": busy and conversation.on_cpu,
            "turns": [turn.id for turn in turns],
            "replaced": [turn.id for turn in conversation.replaced()],
            "suggestions": suggestions[:_SUGGESTIONS_LATER] if turns else suggestions,
            # A scan goes back to the last question, which the few frames may have failed.
            "scanQuestion": asked[-1] if asked else _SCAN_QUESTION,
            "warning": self._storage_warning(conversation),
        }

    def _storage_warning(self, conversation: Conversation) -> str:
        if error := next(iter(conversation.unsaved.values()), None):
            why = shown_text(str(error), self.app.profile)
            return f"Not all of this conversation is saved. {why}"
        if count := conversation.unreadable_turns:
            return f"{count_of(count, 'saved answer')} could not be read. The rest is shown."
        return ""


def _with_their_roles(conversation: Conversation) -> list[Turn]:
    """What the page shows by its layout, a file has to say in words."""
    replaced, turns = {turn.id for turn in conversation.replaced()}, []
    for turn in map(copy, conversation.turns):
        if turn.side:
            turn.notes += (f"Side {turn.side} of a comparison: {turn.model_name}.",)
        if system := turn.request.options.system:
            turn.notes += (f"System prompt: {system}",)
        if turn.id in replaced:
            turn.notes += ("A retry has replaced this answer.",)
        turns.append(turn)
    return turns
