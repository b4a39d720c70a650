"""The Generate tab: which control calls which action."""

from typing import Any

import gradio as gr

from cosmos_demo.ui.context import App
from cosmos_demo.ui.generate.controls import STAGE_ID, Controls
from cosmos_demo.ui.generate.form_actions import FormActions
from cosmos_demo.ui.generate.result_actions import ResultActions
from cosmos_demo.ui.stage import after_opening
from cosmos_demo.ui.theme import QUIET


def add_generate_tab(page: gr.Blocks, app: App) -> FormActions:
    controls = Controls(app.generators, app.profile.most_takes)
    form = FormActions(app.generate_workflow, app.visits, app.generators, controls)
    results = ResultActions(app, controls)
    offered = [*controls.settings, controls.words, controls.ideas]
    redrawn = controls.redrawn
    often: dict[str, Any] = {"trigger_mode": "multiple", **QUIET}
    latest: dict[str, Any] = {"trigger_mode": "always_last", **QUIET}
    card: dict[str, Any] = {"inputs": controls.model, "outputs": controls.card, **QUIET}
    # Gradio would refuse a menu's value that is sent while its choices are changing.
    settings: dict[str, Any] = {"inputs": controls.settings, "preprocess": False}
    outline: dict[str, Any] = {"outputs": controls.outline, **settings}

    choosing = gr.on(
        [page.load, controls.model.input], form.offer_model, controls.model, offered, **latest
    )
    choosing.then(form.describe_model, **card)
    choosing.then(form.outline, **outline, **QUIET)
    changes = [control.change for control in (*controls.sizing, controls.steps)]
    gr.on(changes, form.outline, **outline, **latest)
    controls.preset.input(form.follow_preset, outputs=[controls.size, *controls.numbers], **QUIET)
    shape = [controls.model, controls.aspect, controls.size]
    controls.aspect.change(form.follow_aspect, shape, controls.size, preprocess=False, **QUIET)
    controls.stage.upload(form.open_upload, outputs=controls.stage, **often)
    filled = [controls.prompt, controls.mode, controls.stage]
    controls.ideas.select(form.take_idea, controls.model, filled, **often)

    gr.on(
        [controls.generate.click, controls.prompt.submit],
        results.generate,
        outputs=redrawn,
        js=after_opening(STAGE_ID),
        **settings,
        **often,
    ).then(form.describe_model, **card).then(form.offer_model, controls.model, offered, **QUIET)
    # Not Gradio's `cancels`, which frees the queue and leaves the model running.
    controls.stop.click(results.stop, queue=False, **QUIET)
    gr.on(
        [controls.gallery.select, controls.ranking.select],
        results.follow_click,
        None,
        redrawn,
        **often,
    )
    controls.expand.click(results.expand, outputs=[*redrawn, controls.prompt], **settings, **QUIET)
    controls.undo.click(results.undo, outputs=[controls.prompt, controls.undo], **QUIET)
    controls.canvas.submit(
        results.follow_click, outputs=[*offered, *redrawn, controls.stage], **often
    ).then(form.describe_model, **card)
    page.load(results.list_results, outputs=[controls.gallery], **QUIET)
    return form
