"""The Ask tab: which control calls which action."""

from typing import Any

import gradio as gr

from cosmos_demo.examples import load_examples
from cosmos_demo.ui.ask.chat_actions import ChatActions
from cosmos_demo.ui.ask.controls import Controls
from cosmos_demo.ui.ask.conversations import Conversations
from cosmos_demo.ui.ask.media_actions import MediaActions
from cosmos_demo.ui.ask.models import compare_choices, reasoner_card, reasoner_offer
from cosmos_demo.ui.ask.page_calls import PageCalls
from cosmos_demo.ui.context import App
from cosmos_demo.ui.models import card_or_error
from cosmos_demo.ui.offer import NO_OFFER
from cosmos_demo.ui.theme import PRIVATE_EVENT


def add_ask_tab(page: gr.Blocks, app: App) -> MediaActions:
    manager, menu, examples = app.manager, app.reasoners, load_examples()
    conversations = Conversations(app)
    controls = Controls(menu, examples, PageCalls(app, conversations).server_functions())
    media = MediaActions(app, conversations, controls, examples)
    chat = ChatActions(app, conversations, controls)

    def describe_model(name: str | None) -> tuple[str, dict[str, Any], dict[str, Any]]:
        offer, choices = NO_OFFER, []

        def card() -> str:
            nonlocal offer, choices
            model = manager.reasoner(menu.allowed(name))
            offer = reasoner_offer(manager, menu, model)
            choices = compare_choices(manager, menu, name or "", model)
            return reasoner_card(manager, menu, model, app.profile)

        return card_or_error(card, app.profile), offer, {"choices": choices}

    def take_offer(event: gr.EventData) -> str | None:
        return menu.allowed(str(event._data.get("name")))

    settings: dict[str, Any] = {"inputs": controls.settings, **PRIVATE_EVENT}
    every: dict[str, Any] = {"trigger_mode": "multiple", **settings}
    latest: dict[str, Any] = {"trigger_mode": "always_last", **settings}
    sampled, clip = [controls.strip, controls.timeline], controls.about_the_clip
    card: dict[str, Any] = {
        "inputs": controls.model,
        "outputs": [controls.card, controls.offer, controls.compare],
        "trigger_mode": "always_last",
        **PRIVATE_EVENT,
    }

    controls.media_panel.upload(media.open_upload, outputs=clip, **every)
    controls.media_panel.remove_view(media.remove_view, outputs=clip, **every)
    controls.examples.select(media.open_example, outputs=clip, **every)
    shown = controls.transcript.select(media.show, outputs=[*clip, *controls.form], **every)
    shown.then(describe_model, **card)
    controls.transcript.restore_settings(
        media.restore_settings, outputs=controls.form, **PRIVATE_EVENT
    ).then(describe_model, **card)
    controls.timeline.select(media.pick_range, outputs=sampled, **every)
    controls.transcript.submit(chat.submit, outputs=controls.transcript, **every)

    # After the conversation has been opened afresh, so that the old one keeps its own rate.
    retimed = controls.source_fps.input(media.retime, outputs=clip, **every)
    offered = controls.offer.submit(take_offer, outputs=controls.model, **PRIVATE_EVENT)
    for step in (retimed, offered):
        step.then(media.remember, **latest).then(media.resample, outputs=sampled, **latest)
    gr.on(
        [each.input for each in controls.form if each is not controls.source_fps],
        media.remember,
        **latest,
    )
    # The answer that has just ended may have downloaded the model, or replaced the default.
    model_changes = [controls.model.input, controls.transcript.stop]
    sampling = [each.input for each in (controls.fps, controls.max_frames, controls.clip_tokens)]
    gr.on([*model_changes, *sampling], media.resample, outputs=sampled, **latest)
    gr.on([*model_changes, page.load], describe_model, **card)
    offered.then(describe_model, **card)
    return media
