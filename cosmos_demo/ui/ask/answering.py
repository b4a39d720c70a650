"""Answer turns on a thread of their own, which outlasts the page that asked."""

import contextvars
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Event, Found, Note, Progress
from cosmos_demo.profiles import Profile
from cosmos_demo.run import check
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.ask.models import side_label
from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.failures import describe_failure, shown_text
from cosmos_demo.workflows.ask import AskWorkflow
from cosmos_demo.workflows.report import reasoner_name

_SECONDS_BETWEEN_SAVES = 2


def start_answering(
    workflow: AskWorkflow, conversation: Conversation, turns: Sequence[Turn]
) -> None:
    """One after the other, so that neither side of a comparison slows the other down."""
    stop = conversation.stop_flag

    def answer_all() -> None:
        for turn in turns:
            conversation.save(turn)
        for turn in turns:
            try:
                for each in turns:
                    # A model that cannot be found says so when its own turn comes.
                    with suppress(UserError):
                        _name_model(workflow.manager, each)
                _answer(workflow, conversation, turn, stop)
            except Stopped:
                pass
            except Exception as error:
                failure = describe_failure(error, workflow.profile)
                turn.failure, turn.remedy = failure["problem"], failure["remedy"]
            if turn.done:  # The default model may have been replaced on the way.
                _name_model(workflow.manager, turn)
            # So that no page is told of its end before it is on disk.
            with conversation.lock:
                turn.end()
                conversation.save(turn)

    # ZeroGPU finds whose quota to charge in the caller's context.
    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(answer_all,), name="answer").start()


def _answer(
    workflow: AskWorkflow, conversation: Conversation, turn: Turn, stop: threading.Event
) -> None:
    check(stop)
    turn.apply(Progress("Starting"))
    manager, request, saved_at = workflow.manager, turn.request, time.monotonic()
    is_local = traits_for(manager.reasoner(request.options.model)).local
    conversation.on_cpu = is_local and manager.hardware().gpu is None
    history = () if request.scan else conversation.history_for(turn)
    with closing(workflow.ask(replace(request, history=history), stop)) as events:
        for event in events:
            if shown := as_shown(event, workflow.profile):
                turn.apply(shown)
            if isinstance(event, Found) or time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                conversation.save(turn)
                saved_at = time.monotonic()


def _name_model(manager: Manager, turn: Turn) -> None:
    """A side of a comparison also says how its model runs, which may be all that differs."""
    if done := turn.done:
        name = reasoner_name(done.model_name, stand_in=done.stand_in)
        turn.model_name = side_label(name, done.backend, done.precision) if turn.side else name
    elif not turn.model_name:
        model = manager.reasoner(turn.request.options.model)
        turn.model_name = reasoner_name(model.name, stand_in=model.family.stand_in)
        if turn.side:
            plan = manager.plan(model)
            turn.model_name = side_label(turn.model_name, plan.backend, plan.precision)
    turn.revision += 1


def as_shown(event: Event, profile: Profile) -> Event | None:
    """Without what only the owner may read, since a visitor can export the turn."""
    if isinstance(event, Note) and not shown_text(event.text, profile):
        return None
    if isinstance(event, Progress):
        stage = shown_text(event.stage, profile) or "Waiting for the model"
        return replace(event, stage=stage, detail=shown_text(event.detail, profile))
    return event
