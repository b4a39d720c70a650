"""The `/ask` endpoint."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import Any

import gradio as gr

from cosmos_demo.answers.schema import parse_schema
from cosmos_demo.catalog.tasks import TASKS, task_named
from cosmos_demo.errors import UserError
from cosmos_demo.events import Done, Progress, Sampled
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.ui.ask.answering import as_shown
from cosmos_demo.ui.context import App
from cosmos_demo.ui.failures import api_errors
from cosmos_demo.ui.throttle import Throttle
from cosmos_demo.workflows.ask import DEFAULT_FPS, AskOptions, AskRequest
from cosmos_demo.workflows.outcome import Outcome
from cosmos_demo.workflows.report import progress_text


def add_ask_endpoint(app: App) -> None:
    ask_workflow, visits, menu = app.ask_workflow, app.visits, app.reasoners

    def ask(
        media: str | None,
        question: str,
        request: gr.Request,
        think: bool = True,
        model: str | None = None,
        history: Any = None,
        fps: float = DEFAULT_FPS,
        max_frames: int | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        task: str | None = None,
        start: float | None = None,
        end: float | None = None,
        scan: bool = False,
        source_fps: float | None = None,
        clip_tokens: int | None = None,
        system: str | None = None,
        schema: Any = None,
        also: list[str] | None = None,
        seed: int | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Answer a question about a video or picture. The last result is the whole reply."""
        with api_errors(app.profile), visits.of(request).call() as stop, ExitStack() as files:
            if not media:
                raise UserError("No file was sent.", "Pass media=handle_file(PATH).")
            fps = DEFAULT_FPS if fps is None else fps
            options = AskOptions(
                menu.allowed(model),
                think,
                fps,
                max_frames,
                max_tokens,
                temperature,
                source_fps,
                clip_tokens,
                system,
                seed,
                parse_schema(schema) if schema not in (None, "") else None,
            )
            asked = AskRequest(
                files.enter_context(visits.uploads.using(media)),
                question or "",
                options,
                _exchanges(history),
                task=task_named(task) if task else None,
                start=start or 0.0,
                end=end,
                scan=bool(scan),
                also=tuple(files.enter_context(visits.uploads.using(each)) for each in also or []),
            )
            outcome, throttle = Outcome(asked), Throttle()
            with closing(ask_workflow.ask(asked, stop)) as events:
                for event in filter(None, (as_shown(each, app.profile) for each in events)):
                    outcome.apply(event)
                    if isinstance(event, Done):
                        yield outcome.record()
                    elif not isinstance(event, Sampled) and throttle.is_due(event):
                        yield {
                            "status": progress_text(event) if isinstance(event, Progress) else "",
                            "reasoning": outcome.reasoning,
                            "answer": outcome.answer,
                            "events": list(map(asdict, outcome.found)),
                        }

    with gr.Column(visible=False):
        inputs = [
            gr.File(label="A video or picture"),
            gr.Textbox(label="The question"),
            gr.Checkbox(True, label="Reason before answering"),
            gr.Textbox(label="A model that the app offers"),
            _json_input(
                "Earlier results of this endpoint, for a follow-up",
                {"type": "array", "items": {"type": "object"}},
            ),
            gr.Number(DEFAULT_FPS, label="Frames to sample a second"),
            gr.Number(None, label="Most frames"),
            gr.Number(None, label="Most tokens"),
            gr.Number(None, label="Temperature"),
            gr.Textbox(label=f"A ready-made task: {', '.join(TASKS)}"),
            gr.Number(None, label="Where to begin, in seconds"),
            gr.Number(None, label="Where to end, in seconds"),
            gr.Checkbox(label="Go through a long clip window by window first"),
            gr.Number(None, label="The frame rate of a video that has no timestamps"),
            gr.Number(None, label="Most tokens for the clip"),
            gr.Textbox(None, label="A system prompt, in place of the model's own"),
            _json_input("A JSON Schema that the answer must fit", {"type": "object"}),
            gr.File(label="More videos or pictures, seen beside the first", file_count="multiple"),
            gr.Number(None, label="A seed, for the same answer again"),
        ]
        gr.Button().click(ask, inputs, gr.JSON(label="Reply"), api_name="ask")


def _json_input(label: str, shape: dict[str, Any]) -> gr.JSON:
    given: Any = gr.JSON(label=label)
    # Gradio's own schema for JSON is not a valid one, and MCP then refuses every call.
    given.api_info = lambda: shape
    return given


def _exchanges(history: Any) -> tuple[Exchange, ...]:
    turns = history or []
    if not isinstance(turns, list) or not all(map(_is_exchange, turns)):
        raise UserError(
            "The history is not a list of earlier results.",
            'Pass a list of objects, each with a "question" and an "answer" as text.',
        )
    return tuple(Exchange(turn["question"], turn["answer"]) for turn in turns)


def _is_exchange(turn: Any) -> bool:
    return isinstance(turn, dict) and all(
        isinstance(turn.get(key), str) for key in ("question", "answer")
    )
