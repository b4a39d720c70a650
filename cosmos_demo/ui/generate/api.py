"""The `/generate` endpoint."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import gradio as gr

from cosmos_demo.catalog.actions import VIEWS
from cosmos_demo.catalog.controls import CONTROLS, LEVELS
from cosmos_demo.catalog.modes import MODES, default_mode
from cosmos_demo.events import Progress, Saved
from cosmos_demo.results import Entry
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import api_errors, shown_progress
from cosmos_demo.ui.generate.results import download_name
from cosmos_demo.ui.markup import file_url
from cosmos_demo.ui.throttle import Throttle
from cosmos_demo.ui.visits import Visit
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
        domain: str | None = None,
        actions: list[list[float]] | None = None,
        view: str | None = None,
        tier: int | None = None,
        chunk: int | None = None,
        control: str | None = None,
        control_guidance: float | None = None,
        edge_threshold: str | None = None,
        blur_strength: str | None = None,
        edge: str | None = None,
        blur: str | None = None,
        depth: str | None = None,
        seg: str | None = None,
        wsm: str | None = None,
    ) -> Iterator[tuple[str | None, dict[str, Any]]]:
        """Make an image or a video. The last result is its file and its record."""
        visit, gallery, throttle = visits.of(request), galleries.of(request), Throttle()
        with api_errors(app.profile), visit.call() as stop, ExitStack() as files:
            video = bool(video or frames not in (None, 1))
            uploads = dict(zip(CONTROLS, (edge, blur, depth, seg, wsm), strict=True))
            control_files = {
                name: files.enter_context(visits.uploads.using(upload))
                for name, upload in uploads.items()
                if upload
            }
            named = (control or "").replace(",", " ").split()
            controls = tuple(dict.fromkeys([*named, *control_files]))
            usual = default_mode(video=video, has_start=bool(start), has_controls=bool(controls))
            options = GenerateOptions(
                prompt=prompt or "",
                mode=mode or usual,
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
                chunk=chunk,
                domain=domain or None,
                view=view or None,
                tier=tier,
                controls=controls,
                control_guidance=control_guidance,
                edge_threshold=edge_threshold or None,
                blur_strength=blur_strength or None,
            )
            first = files.enter_context(visits.uploads.using(start)) if start else ()
            asked = GenerateRequest(
                options, menu.allowed(model), first, actions=actions, control_files=control_files
            )
            gallery.check_writable()
            with closing(
                generate_workflow.generate(asked, lambda made: gallery.add(made).file, stop)
            ) as events:
                for event in events:
                    if isinstance(event, Saved):
                        entry = Entry(event.file.parent, event.record)
                        file = visit.servable(entry.file, name=download_name(entry))
                        yield str(file), event.record.as_dict() | _beside(entry, visit)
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
            gr.Textbox(label="Whose actions, such as av, in the forward, inverse and policy modes"),
            gr.JSON(label="The actions that the forward mode follows, as a list of rows"),
            gr.Textbox(label=", ".join(VIEWS)),
            gr.Number(None, label="The actions' resolution tier, such as 480"),
            gr.Number(None, label="New frames in each chunk of actions or of a transfer"),
            gr.Textbox(label="edge, blur or both, to compute them from start and follow them"),
            gr.Number(None, label="Control guidance"),
            gr.Textbox(label=f"The edge threshold: {', '.join(LEVELS)}"),
            gr.Textbox(label=f"The blur strength: {', '.join(LEVELS)}"),
            *(gr.File(label=f"The video of the {name} control") for name in CONTROLS),
        ]
        outputs = [gr.File(label="Result"), gr.JSON(label="Record")]
        gr.Button().click(generate, inputs, outputs, api_name="generate")


def _beside(entry: Entry, visit: Visit) -> dict[str, Any]:
    """A result's actions, and the addresses of its plot or its controls."""
    if entry.plot and (rows := entry.actions()) is not None:
        return {"actions": rows.tolist(), "plot_url": file_url(visit.servable(entry.plot))}
    urls = {name: file_url(visit.servable(file)) for name, file in entry.control_files.items()}
    return {"control_urls": urls} if urls else {}
