"""The `/generate` endpoint."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import gradio as gr

from cosmos_demo.catalog.modes import MODES, default_mode
from cosmos_demo.events import Progress, Saved
from cosmos_demo.results import Entry
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import api_errors, shown_progress
from cosmos_demo.ui.generate.results import download_name
from cosmos_demo.ui.throttle import Throttle
from cosmos_demo.workflows.generate import GenerateRequest
from cosmos_demo.workflows.recipes import GenerateOptions, parse_size


def add_generate_endpoint(app: App) -> None:
    generate_workflow, visits, galleries, menu = (
        app.generate_workflow,
        app.visits,
        app.galleries,
        app.generators,
    )

    def generate(
        prompt: str,
        request: gr.Request,
        video: bool = False,
        start: str | None = None,
        model: str | None = None,
        preset: str = "draft",
        aspect: str | None = None,
        size: str | None = None,
        frames: int | None = None,
        fps: float | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        shift: float | None = None,
        seed: int | None = None,
        negative_prompt: str | None = None,
        sound: bool = False,
        approximate: bool = False,
        mode: str | None = None,
        tensor_cores: str | None = None,
    ) -> Iterator[tuple[str | None, dict[str, Any]]]:
        """Make an image or a video. The last result is its file and its record."""
        visit, gallery, throttle = visits.of(request), galleries.of(request), Throttle()
        with api_errors(app.profile), visit.call() as stop, ExitStack() as files:
            video = bool(video or frames not in (None, 1))
            options = GenerateOptions(
                prompt=prompt or "",
                mode=mode or default_mode(video=video, has_start=bool(start)),
                preset=preset or "draft",
                aspect=aspect or None,
                size=parse_size(size) if size else None,
                frames=frames,
                fps=fps,
                steps=steps,
                guidance=guidance,
                shift=shift,
                seed=seed,
                negative_prompt=negative_prompt,
                sound=bool(sound),
                approximate=bool(approximate),
                tensor_cores=tensor_cores or None,
            )
            first = files.enter_context(visits.uploads.using(start)) if start else ()
            asked = GenerateRequest(options, menu.allowed(model), first)
            gallery.check_writable()
            with closing(
                generate_workflow.generate(asked, lambda made: gallery.add(made).file, stop)
            ) as events:
                for event in events:
                    if isinstance(event, Saved):
                        name = download_name(Entry(event.file.parent, event.record))
                        yield str(visit.servable(event.file, name=name)), event.record.as_dict()
                    elif isinstance(event, Progress) and throttle.is_due(event):
                        yield None, {"status": shown_progress(event, app.profile)}

    with gr.Column(visible=False):
        inputs = [
            gr.Textbox(label="Plain text, or a JSON object"),
            gr.Checkbox(label="A video, not an image; implied by start and by frames"),
            gr.File(label="A picture to animate, or a clip to continue"),
            gr.Textbox(label="A generator that the app offers"),
            gr.Textbox("draft", label="draft or quality"),
            gr.Textbox(label="An aspect ratio, such as 16:9"),
            gr.Textbox(label="A size, such as 832x480"),
            *(
                gr.Number(None, label=name)
                for name in ("Frames", "Frames a second", "Steps", "Guidance", "Shift", "Seed")
            ),
            gr.Textbox(label="Negative prompt"),
            gr.Checkbox(label="With sound"),
            gr.Checkbox(label="Faster, approximate"),
            gr.Textbox(label=f"{', '.join(MODES)}; by default it follows from video and start"),
            gr.Textbox(label="fp8 or fp4, to multiply on those tensor cores"),
        ]
        outputs = [gr.File(label="Result"), gr.JSON(label="Record")]
        gr.Button().click(generate, inputs, outputs, api_name="generate")
