"""The Generate tab: which control calls which action."""

from typing import Any

import gradio as gr

from cosmos_demo.ui.context import App
from cosmos_demo.ui.generate.controls import MEDIA_PANEL_ID, Controls
from cosmos_demo.ui.generate.form_actions import FormActions
from cosmos_demo.ui.generate.result_actions import ResultActions
from cosmos_demo.ui.media_panel import after_opening
from cosmos_demo.ui.theme import PRIVATE_EVENT


def add_generate_tab(page: gr.Blocks, app: App) -> FormActions:
    controls = Controls(app.generators, app.profile.most_takes)
    form = FormActions(app.generate_workflow, app.visits, app.generators, controls)
    results = ResultActions(app, controls)
    offered = [*controls.settings, controls.words, controls.ideas]
    redrawn = controls.redrawn
    often: dict[str, Any] = {"trigger_mode": "multiple", **PRIVATE_EVENT}
    latest: dict[str, Any] = {"trigger_mode": "always_last", **PRIVATE_EVENT}
    card: dict[str, Any] = {
        "inputs": controls.model,
        "outputs": [controls.card, controls.offer],
        **PRIVATE_EVENT,
    }
    # Gradio would refuse a menu's value that is sent while its choices are changing.
    settings: dict[str, Any] = {"inputs": controls.settings, "preprocess": False}
    summary: dict[str, Any] = {"outputs": controls.summary, **settings}

    choosing = gr.on(
        [page.load, controls.model.input], form.offer_model, controls.model, offered, **latest
    )
    gr.on(
        [page.load, controls.model.change], form.describe_model, trigger_mode="always_last", **card
    )
    choosing.then(form.summary, **summary, **PRIVATE_EVENT)
    changes = [control.change for control in (*controls.sizing, controls.steps)]
    gr.on(changes, form.summary, **summary, **latest)
    controls.preset.input(
        form.follow_preset, outputs=[controls.size, *controls.numbers], **PRIVATE_EVENT
    )
    shape = [controls.model, controls.aspect, controls.size]
    controls.aspect.change(
        form.follow_aspect, shape, controls.size, preprocess=False, **PRIVATE_EVENT
    )
    controls.media_panel.upload(form.open_upload, outputs=controls.media_panel, **often)
    filled = [controls.prompt, controls.mode, controls.media_panel]
    controls.ideas.select(form.take_idea, controls.model, filled, **often)

    gr.on(
        [controls.generate.click, controls.prompt.submit],
        results.generate,
        outputs=redrawn,
        js=after_opening(MEDIA_PANEL_ID),
        **settings,
        **often,
    ).then(form.describe_model, **card).then(
        form.offer_model, controls.model, offered, **PRIVATE_EVENT
    )
    controls.offer.submit(results.take_offer, controls.prompt, [*offered, *redrawn], **often).then(
        form.describe_model, **card
    )
    # Not Gradio's `cancels`, which frees the queue and leaves the model running.
    controls.stop.click(results.stop, queue=False, **PRIVATE_EVENT)
    gr.on(
        [controls.gallery.select, controls.ranking.select],
        results.follow_click,
        None,
        redrawn,
        **often,
    )
    controls.expand.click(
        results.expand, outputs=[*redrawn, controls.prompt], **settings, **PRIVATE_EVENT
    )
    controls.undo.click(results.undo, outputs=[controls.prompt, controls.undo], **PRIVATE_EVENT)
    controls.result_panel.submit(
        results.follow_click, outputs=[*offered, *redrawn, controls.media_panel], **often
    ).then(form.describe_model, **card)
    page.load(results.list_results, outputs=[controls.gallery], **PRIVATE_EVENT)
    return form
