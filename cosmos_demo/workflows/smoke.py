"""One short question and one small image, to see that the real models work here."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cosmos_demo.engines.manager import Events
from cosmos_demo.errors import UserError
from cosmos_demo.events import Done, Emit, Event, Progress, Saved
from cosmos_demo.examples import load_examples
from cosmos_demo.results import Gallery
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions
from cosmos_demo.workflows.report import result_line, speed_line


@dataclass(frozen=True)
class Trial:
    name: str
    passed: bool
    # The step that it was at when it failed.
    failed_step: str | None
    detail: str


def smoke_test(
    ask_workflow: AskWorkflow,
    generate_workflow: GenerateWorkflow,
    reasoner: str | None,
    generator: str | None,
    emit: Emit,
) -> Iterator[Trial]:
    def ask() -> Events:
        options = AskOptions(reasoner, think=False, max_frames=2, max_tokens=24, temperature=0)
        video = load_examples()["warehouse"].video
        return ask_workflow.ask(AskRequest(video, "What vehicle is this?", options))

    def generate() -> Events:
        capabilities = generate_workflow.manager.generator(generator).capabilities
        idea = next(idea for idea in capabilities.ideas if idea.mode == "image")
        options = GenerateOptions(
            idea.prompt, idea.mode, size=min(capabilities.sizes, key=math.prod), steps=4, seed=0
        )
        with tempfile.TemporaryDirectory() as folder:
            gallery = Gallery(Path(folder))
            yield from generate_workflow.generate(
                GenerateRequest(options, generator), lambda result: gallery.add(result).file
            )

    yield _trial("ask", ask, emit)
    yield _trial("generate", generate, emit)


def _trial(name: str, start: Callable[[], Events], emit: Emit) -> Trial:
    step = "Choosing the model"
    try:
        with closing(start()) as events:
            for event in events:
                step = event.stage if isinstance(event, Progress) else step
                emit(event)
        return Trial(name, True, None, _outcome(event))
    except UserError as error:
        return Trial(name, False, step, str(error))
    except Exception as error:
        logging.getLogger("cosmos_demo").error("The smoke test met a bug", exc_info=error)
        return Trial(name, False, step, f"{type(error).__name__}: {error}")


def _outcome(last: Event) -> str:
    if isinstance(last, Saved):
        return result_line(last.record)
    assert isinstance(last, Done)
    if not last.answer:
        raise UserError(f"{last.model_name} gave no answer.")
    return f"{speed_line(last)} · {last.answer!r}"
