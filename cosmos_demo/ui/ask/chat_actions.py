"""Ask, compare, retry and continue. Each starts the work, and the page then polls for it."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import gradio as gr

from cosmos_demo.catalog.tasks import task_named
from cosmos_demo.errors import UserError
from cosmos_demo.events import Progress
from cosmos_demo.results.conversations import new_id
from cosmos_demo.run import PageStop
from cosmos_demo.ui.ask.answering import start_answering
from cosmos_demo.ui.ask.controls import Controls, Updates
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.ask.conversations import Conversations
from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.workflows.ask import MOST_SEED, AskOptions, AskRequest
from cosmos_demo.workflows.checks import well_formed

_LONGEST_TITLE = 200


@dataclass
class ChatActions:
    app: App
    conversations: Conversations
    controls: Controls

    def submit(self, values: Updates, event: gr.EventData, request: gr.Request) -> Message:
        """Through Gradio's queue, which brings the settings and ZeroGPU's token with it."""
        message = event._data if isinstance(event._data, dict) else {}
        reply = {"to": message.get("number"), "update": new_id()}
        try:
            self._start(values, message, request)
        except UserError as error:
            return reply | {"hint": describe_failure(error, self.app.profile)}
        return reply

    def _start(self, values: Updates, message: Message, request: gr.Request) -> None:
        with suppress(UserError):
            self.conversations.resume(request, message.get("remembered"))
        conversation = self.conversations.shown(request)
        if conversation is None:
            raise UserError("There is nothing to ask about yet.", "Add a clip, or pick an example.")
        options = self.controls.options(values, with_schema=True)
        with conversation.changing_header() as header:
            if conversation.busy:
                # Worded to stay true once the answer has come, since it stays until the next try.
                raise UserError(
                    "Not sent: an answer was still on its way.",
                    "Ask again once it has ended.",
                )
            if message.get("action") == "continue":
                turns = [self._continued(conversation, message, options)]
            else:
                turns = self._new_turns(conversation, message, options)
                conversation.turns += turns
            header.title = header.title or turns[0].request.title[:_LONGEST_TITLE]
            header.settings = self.controls.stored(values)
            visitor = self.app.visits.of_visitor(request)
            conversation.stop_flag = cast(
                PageStop, visitor.begin(f"answer {conversation.folder.id}")
            )
            start_answering(self.app.ask_workflow, conversation, turns)

    def _continued(self, conversation: Conversation, message: Message, options: AskOptions) -> Turn:
        turn = conversation.turn(message.get("turn"))
        if turn is None or not turn.can_continue:
            raise UserError("That answer cannot go on.", "Ask again.")
        name, done = turn.request.options.model, turn.done
        # It may have been asked in a run of the app that had other models.
        if name != self.app.reasoners.initial:
            self.app.reasoners.allowed(name)
        if done and done.draft.tokens and self.app.manager.reasoner(name).id != done.model:
            raise UserError(f"Only {done.model_name} can go on with that answer.", "Ask again.")
        turn.go_on(options.max_tokens)
        return turn

    def _new_turns(
        self, conversation: Conversation, message: Message, options: AskOptions
    ) -> list[Turn]:
        if message.get("action") == "retry" and conversation.turns:
            last = conversation.turns[-1]
            asked = _asked_again(last.request, conversation, message, options)
            question_id, attempt = last.question_id, last.attempt + 1
        else:
            asked = _newly_asked(conversation, message, options)
            question_id, attempt = new_id(), 0
        duration = conversation.header.duration
        turn = Turn(asked, duration=duration, question_id=question_id, attempt=attempt)
        match message.get("compare"):
            case [str(first), str(second)]:
                # One seed, so that a difference between the two is not just another draw.
                options = replace(options, seed=secrets.randbelow(MOST_SEED))
                a, b = (
                    replace(asked, options=replace(options, model=self.app.reasoners.allowed(name)))
                    for name in (first, second)
                )
                waiting = Progress("Waiting for the first answer")
                return [
                    replace(turn, request=a, side="A", id=f"{turn.id}-a"),
                    replace(
                        turn, request=b, side="B", id=f"{turn.id}-b", found=[], progress=waiting
                    ),
                ]
        return [turn]


def _newly_asked(conversation: Conversation, message: Message, options: AskOptions) -> AskRequest:
    task = task_named(str(message["task"])) if message.get("task") else None
    start, end = _range_shown(conversation, message)
    if task and task.on_one_frame:
        # A player runs on past the last frame, for as long as the sound does.
        at, duration = message.get("at"), conversation.header.duration
        start, end = min(at, duration) if isinstance(at, int | float) else 0.0, None
    return AskRequest(
        conversation.media,
        well_formed(str(message.get("question") or "")),
        options,
        task=task,
        start=start,
        end=end,
        scan=message.get("action") == "scan",
        also=conversation.also,
    )


def _asked_again(
    last: AskRequest, conversation: Conversation, message: Message, options: AskOptions
) -> AskRequest:
    """With the range, views and settings that the page now shows. A frame stays the same."""
    start, end = (last.start, None) if last.on_one_frame else _range_shown(conversation, message)
    afresh = replace(last, resume=None, scanned=None)
    return replace(afresh, start=start, end=end, also=conversation.also, options=options)


def _range_shown(conversation: Conversation, message: Message) -> tuple[Any, Any]:
    """The question's own word for it, since the timeline's last move may still be on its way."""
    shown = message.get("range")
    if isinstance(shown, dict) and shown.get("id") == conversation.folder.id:
        return shown.get("start") or 0.0, shown.get("end")
    return conversation.header.start, conversation.header.end
