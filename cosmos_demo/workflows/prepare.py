"""Download, build, time and record everything that a kiosk needs, while there is a network."""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from cosmos_demo.backends.base import BuildRequest
from cosmos_demo.backends.registry import building_backend, traits_for
from cosmos_demo.catalog.generators import PRESETS, Generator
from cosmos_demo.catalog.prompts import Idea
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.engines.manager import Events, Manager
from cosmos_demo.engines.planner import passed_over, plans_for
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Done, Emit, Event, Note, Progress, Saved
from cosmos_demo.examples import EXAMPLES, load_examples
from cosmos_demo.profiles import KIOSK
from cosmos_demo.results.prepared import LONGEST_WAIT_SECONDS, KioskStore, Prepared, RecordedAnswer
from cosmos_demo.run import ChildStop, RunContext
from cosmos_demo.settings import Settings, home
from cosmos_demo.units import format_duration
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions
from cosmos_demo.workflows.report import speed_line
from cosmos_demo.workflows.warm_up import warm_up


def kiosk_store() -> KioskStore:
    return KioskStore(home() / "kiosk")


def request_for(idea: Idea, preset: str, generator: str | None) -> GenerateRequest:
    options = GenerateOptions(idea.prompt, idea.mode, preset)
    return GenerateRequest(
        options, generator, EXAMPLES / idea.start if idea.start else (), previews=True
    )


def timed_on(manager: Manager, model: Generator) -> str:
    device = model.server or manager.hardware().device_name
    return f"{model.id} on {manager.plan(model).label}, {device}"


def prepare(manager: Manager, settings: Settings, run: RunContext) -> Prepared:
    store, generator = kiosk_store(), manager.generator(settings.generator)
    store.gallery.check_writable()
    models: tuple[Reasoner | Generator, ...] = (manager.reasoner(settings.model), generator)
    for model in models if settings.backend in (None, building_backend().name) else ():
        _build_if_better(manager, model, run)
    if failures := warm_up(manager, settings, run):
        raise failures[0]
    answers = _record_answers(AskWorkflow(manager, KIOSK), settings.model, run)
    generate_workflow, results = (
        GenerateWorkflow(manager, guardrail=settings.guardrail, profile=KIOSK),
        {},
    )
    # Loaded again if it took turns with the reasoner, which is no part of a preset's time.
    manager.load(generator, run)
    seconds = _time_presets(generate_workflow, generator, settings.generator, run)
    for idea in generator.capabilities.ideas:
        for preset in reversed(PRESETS):
            request = request_for(idea, preset, settings.generator)
            try:
                making = generate_workflow.generate(
                    request, lambda made: store.gallery.add(made).file, ChildStop(run.stop)
                )
                saved = _last(making, f"Rendering “{idea.title}”", run.emit)
            except UserError as error:
                run.emit(Note(f"“{idea.title}” was not rendered as {preset}. {error}"))
            else:
                assert isinstance(saved, Saved)
                results[idea.title] = saved.file.parent.name
                break
    created = datetime.now(UTC).isoformat(timespec="seconds")
    prepared = Prepared(created, timed_on(manager, generator), seconds, answers, results)
    store.write(prepared)
    return prepared


def _build_if_better(manager: Manager, model: Reasoner | Generator, run: RunContext) -> None:
    if not traits_for(model).local:
        return
    hardware, chosen = manager.hardware(), None
    with suppress(UserError):
        chosen = manager.plan(model)
    plans = plans_for(model, hardware, manager.builds(model, hardware))
    if any(each.buildable for each in passed_over(plans, chosen)):
        try:
            for event in manager.build(BuildRequest(model), ChildStop(run.stop)):
                run.emit(event)
        except UserError as error:
            run.emit(Note(f"{model.name} gets no TensorRT engine. {error}"))


def _record_answers(
    ask_workflow: AskWorkflow, model: str | None, run: RunContext
) -> tuple[RecordedAnswer, ...]:
    answers = []
    for example in load_examples().values():
        request = AskRequest(example.video, example.questions[0], AskOptions(model))
        done = _last(
            ask_workflow.ask(request, ChildStop(run.stop)),
            f"Asking about “{example.title}”",
            run.emit,
        )
        run.check()
        assert isinstance(done, Done)
        if done.answer:
            answers.append(
                RecordedAnswer(example.name, request.question, done.answer, speed_line(done))
            )
    return tuple(answers)


def _time_presets(
    generate_workflow: GenerateWorkflow, model: Generator, name: str | None, run: RunContext
) -> dict[str, float]:
    seconds = {}
    for kind in ("image", "video"):
        idea = next(idea for idea in model.capabilities.ideas if idea.mode == kind)
        for preset in PRESETS:
            label, attempt, started = f"{kind} {preset}", ChildStop(run.stop), time.monotonic()
            timer = threading.Timer(LONGEST_WAIT_SECONDS, attempt.set)
            timer.start()
            try:
                making = generate_workflow.generate(
                    request_for(idea, preset, name), lambda made: Path(), attempt
                )
                _last(making, f"Timing the {label} preset", run.emit)
            except (Stopped, UserError) as error:
                run.check()
                why = str(error) or f"It takes over {LONGEST_WAIT_SECONDS} s."
                run.emit(Note(f"Visitors will not get the {label} preset. {why}"))
                break
            finally:
                timer.cancel()
            seconds[label] = round(time.monotonic() - started, 1)
            run.emit(Note(f"The {label} preset takes {format_duration(seconds[label])}."))
    return seconds


def _last(events: Events, stage: str, emit: Emit) -> Event:
    for event in events:
        if isinstance(event, Progress):
            emit(Progress(stage, event.fraction, event.detail))
        elif isinstance(event, Note):
            emit(event)
    return event
