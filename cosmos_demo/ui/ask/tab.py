"""The Ask tab: which control calls which action."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from cosmos_demo.errors import UserError
from cosmos_demo.examples import load_examples
from cosmos_demo.ui.ask.chat_actions import ChatActions
from cosmos_demo.ui.ask.controls import Controls
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.ask.media_actions import MediaActions
from cosmos_demo.ui.ask.models import reasoner_card, reasoner_offer
from cosmos_demo.ui.context import App
from cosmos_demo.ui.media_panel import after_opening
from cosmos_demo.ui.models import card_or_error
from cosmos_demo.ui.offer import NO_OFFER
from cosmos_demo.ui.theme import PRIVATE_EVENT
from cosmos_demo.workflows.checks import well_formed
from cosmos_demo.workflows.export import EXPORTERS


def add_ask_tab(page: gr.Blocks, app: App) -> MediaActions:
    ask_workflow, visits, menu, examples = (
        app.ask_workflow,
        app.visits,
        app.reasoners,
        load_examples(),
    )

    def export_conversation(message: dict[str, Any], request: gr.Request) -> dict[str, str]:
        conversation, kind = visits.of(request).state(Conversation), str(message.get("kind"))
        with suppress(KeyError, UserError):
            text = EXPORTERS[kind](conversation.name, conversation.turns)
            return {"name": f"{Path(conversation.name).stem}.{kind}", "text": well_formed(text)}
        return {}

    controls = Controls(menu, examples, export_conversation)
    media = MediaActions(ask_workflow, visits, controls, examples)
    chat = ChatActions(ask_workflow, visits, controls, app.answer_streams)
    redrawn = controls.redrawn

    def describe_model(name: str | None) -> tuple[str, dict[str, Any]]:
        manager, offer = ask_workflow.manager, NO_OFFER

        def card() -> str:
            nonlocal offer
            model = manager.reasoner(menu.allowed(name))
            offer = reasoner_offer(manager, menu, model)
            return reasoner_card(manager, menu, model)

        return card_or_error(card), offer

    def take_offer(event: gr.EventData) -> str | None:
        return menu.allowed(str(event._data.get("name")))

    opening: dict[str, Any] = {
        "inputs": controls.settings,
        "outputs": [controls.media_panel, controls.strip, *redrawn],
        "trigger_mode": "multiple",
    }
    controls.media_panel.upload(media.open_upload, **opening, **PRIVATE_EVENT)
    controls.examples.select(media.open_example, **opening, **PRIVATE_EVENT)
    sampling = [
        controls.model.change,
        controls.fps.change,
        controls.max_frames.change,
        controls.clip_tokens.change,
    ]
    resampled: dict[str, Any] = {
        "inputs": controls.settings,
        "outputs": [controls.strip, controls.timeline],
        **PRIVATE_EVENT,
    }
    gr.on(sampling, media.resample, trigger_mode="always_last", **resampled)
    retimed = controls.source_fps.change(media.retime, **opening, **PRIVATE_EVENT)
    retimed.then(media.resample, **resampled)
    controls.timeline.select(media.pick_range, trigger_mode="multiple", **resampled)

    answering: dict[str, Any] = {
        "inputs": controls.settings | {controls.question},
        "outputs": [controls.strip, controls.question, *redrawn],
        "trigger_mode": "multiple",
        "js": after_opening("ask-media"),
    }
    card: dict[str, Any] = {
        "inputs": controls.model,
        "outputs": [controls.card, controls.offer],
        **PRIVATE_EVENT,
    }
    typed = [controls.ask.click, controls.question.submit]
    gr.on(typed, chat.ask_typed, **answering, **PRIVATE_EVENT).then(describe_model, **card)
    clicked = [controls.transcript.submit, controls.tasks.submit, controls.timeline.submit]
    gr.on(clicked, chat.follow_click, **answering, **PRIVATE_EVENT).then(describe_model, **card)
    # Not Gradio's `cancels`, which frees the queue and leaves the model running.
    controls.stop.click(chat.stop, queue=False, **PRIVATE_EVENT)
    controls.clear.click(chat.clear, outputs=redrawn, **PRIVATE_EVENT)

    controls.offer.submit(take_offer, outputs=controls.model, **PRIVATE_EVENT).then(
        describe_model, **card
    )
    controls.model.input(describe_model, trigger_mode="always_last", **card)
    page.load(describe_model, **card)
    return media
