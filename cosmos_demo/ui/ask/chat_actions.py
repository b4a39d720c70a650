"""Ask, stop, retry, continue and clear."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.catalog import Reasoner
from cosmos_demo.catalog.tasks import task_named
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Found, Sampled
from cosmos_demo.ui.answer_stream import AnswerStreams
from cosmos_demo.ui.ask.controls import Controls
from cosmos_demo.ui.ask.conversation import Conversation, strip_view
from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.visits import Visit, Visits
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow

Updates = dict[Any, Any]
_SCAN_QUESTION = "What happens, and when?"


@dataclass
class ChatActions:
    ask_workflow: AskWorkflow
    visits: Visits
    controls: Controls
    answer_streams: AnswerStreams

    def ask_typed(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        yield from self._start(self.visits.of(request), values, {"action": "type"})

    def follow_click(
        self, values: Updates, event: gr.EventData, request: gr.Request
    ) -> Iterator[Updates]:
        click = {name: getattr(event, name, None) for name in ("action", "question", "task", "at")}
        yield from self._start(self.visits.of(request), values, click)

    def stop(self, request: gr.Request) -> None:
        self.visits.of(request).stop("answer", "prefill")

    def clear(self, request: gr.Request) -> Updates:
        visit = self.visits.of(request)
        visit.stop("answer")
        conversation = visit.state(Conversation)
        conversation.turns = []
        return self.controls.redraw(conversation)

    def _start(self, visit: Visit, values: Updates, click: dict[str, Any]) -> Iterator[Updates]:
        conversation, controls = visit.state(Conversation), self.controls
        try:
            with conversation.lock:
                turn = self._next_turn(conversation, values, click)
                conversation.turns.append(turn)
        except UserError as error:
            # What was typed stays in the box.
            yield {controls.transcript: conversation.view(hint=str(error))}
            return
        used_the_box = click.get("action") in ("type", "task", "scan")
        yield from self._stream(
            visit, conversation, turn, {controls.question: ""} if used_the_box else {}
        )

    def _next_turn(
        self, conversation: Conversation, values: Updates, click: dict[str, Any]
    ) -> Turn:
        if conversation.media is None:
            raise UserError("There is nothing to ask about yet.", "Add a clip, or pick an example.")
        if not conversation.media.exists():
            raise UserError("That file has been deleted from the server.", "Add it again.")
        if conversation.busy:
            raise UserError("An answer is still on its way.", "Wait for it, or press Stop.")
        options, action = self.controls.options(values), click.get("action")
        if action not in ("retry", "continue") or not conversation.turns:
            typed = str(click.get("question") or values[self.controls.question] or "")
            return Turn(_new_request(conversation, conversation.media, typed, options, click))
        # What a scan found stays, should its retry get less far.
        last = conversation.turns[-1] if conversation.turns[-1].found else conversation.turns.pop()
        if action == "retry":
            return Turn(replace(last.request, options=options, resume=None))
        # A draft's tokens belong to the model and frames that made them.
        options = replace(last.request.options, max_tokens=options.max_tokens)
        draft = last.done.draft if last.done else last.request.resume
        return Turn(replace(last.request, options=options, resume=draft), id=last.id)

    def _stream(
        self, visit: Visit, conversation: Conversation, turn: Turn, first: Updates
    ) -> Iterator[Updates]:
        """Until the turn ends, its text and progress reach the page through `answer_streams`."""
        controls, stop = self.controls, visit.begin("answer")
        self.answer_streams.add(turn, visit.owner)
        try:
            yield controls.redraw(conversation) | first
            manager = self.ask_workflow.manager
            turn.on_cpu = manager.hosts(Reasoner) and manager.hardware().gpu is None
            with closing(self.ask_workflow.ask(turn.request, stop)) as events:
                for event in events:
                    turn.apply(event)
                    if isinstance(event, Sampled) and not stop.is_set():
                        yield {controls.strip: strip_view(event.clip)}
                    elif isinstance(event, Found):
                        yield {controls.timeline: conversation.timeline()}
        except Stopped:
            pass
        except Exception as error:
            turn.error = describe_failure(error)
            turn.failure = turn.error["problem"]
        finally:
            turn.running = False
        yield controls.redraw(conversation)


def _new_request(
    conversation: Conversation, media: Path, typed: str, options: AskOptions, click: dict[str, Any]
) -> AskRequest:
    task = task_named(str(click.get("task"))) if click.get("action") == "task" else None
    start, end, scan = conversation.start, conversation.end, click.get("action") == "scan"
    if task and task.on_one_frame:
        # A player runs on past the last frame, for as long as the sound does.
        at = click.get("at")
        start, end = min(at, conversation.duration) if isinstance(at, int | float) else 0.0, None
    if scan and not typed.strip():
        # It goes back to the last question, which the few frames may have failed.
        asked = [turn.request.question for turn in conversation.turns if not turn.request.task]
        typed = asked[-1] if asked else _SCAN_QUESTION
    history = () if scan else conversation.history()
    return AskRequest(media, typed, options, history, None, task, start, end, scan)
