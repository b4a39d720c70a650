"""The files of the `generate` command, and its progress in the terminal."""

import codecs
import json
import shutil
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosmos_demo.catalog import Generator
from cosmos_demo.catalog.modes import default_mode, mode_named
from cosmos_demo.cli.console import Console
from cosmos_demo.cli.machine import machine_notes
from cosmos_demo.engines.defaults import real_generator_advice
from cosmos_demo.errors import UserError
from cosmos_demo.events import Progress, Ranked, Saved, Written
from cosmos_demo.results import Result, check_destination, write_result
from cosmos_demo.storage import atomically
from cosmos_demo.workflows.ask import AskWorkflow
from cosmos_demo.workflows.best_of import best_of
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.prompt_writing import expand_prompt
from cosmos_demo.workflows.report import recipe_line, result_line, score_line

_MOST_PROMPT_BYTES = 1_000_000


def read_prompt(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            content = opened.read(_MOST_PROMPT_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.", "Check its path.") from error
    if len(content) > _MOST_PROMPT_BYTES:
        raise UserError(f"{file} is too large to be a prompt.", "Give a short text file.")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8-sig", "replace")
    if "\ufffd" in text or "\0" in text:
        raise UserError(f"{file} is not text in UTF-8 or UTF-16.", "Save it as UTF-8.")
    return "\n".join(text.splitlines())


def mode_for(out: Path, mode: str | None, frames: int | None, start: Path | None) -> str:
    suffix = out.suffix.lower()
    if suffix not in (".png", ".mp4") or out.is_dir():
        problem = f"{out} is a folder." if out.is_dir() else f"{out.name} is not a PNG or an MP4."
        raise UserError(problem, "End --out in .png for an image, or .mp4 for a video.")
    if suffix == ".png" and (start or (frames or 1) > 1):
        given = "A file to start from" if start else "--frames"
        raise UserError(f"{given} is for making a video.", "End --out in .mp4, or leave it out.")
    if suffix == ".mp4" and frames == 1:
        raise UserError("One frame is an image.", "End --out in .png, or ask for more frames.")
    if start and start.exists() and out.exists() and start.samefile(out):
        raise UserError(f"{out} is the clip to continue, and would be lost.", "Give another --out.")
    if mode and mode_named(mode).video != (suffix == ".mp4"):
        raise UserError(f"The {mode} mode does not make a {suffix} file.", "Give another --out.")
    return mode or default_mode(video=suffix == ".mp4", has_start=bool(start))


def generate_file(
    generate_workflow: GenerateWorkflow,
    request: GenerateRequest,
    out: Path,
    *,
    as_json: bool,
    expand: bool = False,
    takes: int | None = None,
    reasoner: str | None = None,
) -> None:
    several, ask_workflow, stop = (
        takes not in (None, 1),
        AskWorkflow(generate_workflow.manager),
        threading.Event(),
    )

    def save(result: Result) -> Path:
        file = out.with_stem(f"{out.stem}-seed-{result.record.recipe.seed}") if several else out
        write_result(file, result)
        return file

    check_destination(out.parent, "Give another --out.")
    with closing(Console()) as console:
        if expand:
            request = _expanded(ask_workflow, request, reasoner, console)
        if takes is not None and several:
            events = best_of(generate_workflow, ask_workflow, request, takes, save, stop, reasoner)
        else:
            events = generate_workflow.generate(request, save, stop)
        with closing(events):
            for number, event in enumerate(events):
                # Not sooner, so that a request that is refused gets one message alone.
                for note in [] if number else _introduction(generate_workflow, request):
                    console.note(note)
                if isinstance(event, Progress):
                    console.progress(event)
        ranking = {}
        if isinstance(event, Ranked):
            ranking = _keep_the_best(event, out, console)
            event = event.takes[0].saved
        assert isinstance(event, Saved)
        record = event.record
        for note in (*record.warnings, record.guardrail, recipe_line(record), result_line(record)):
            console.note(note)
        shown = {"file": str(out), **record.as_dict(), **ranking}
        console.write(json.dumps(shown) if as_json else str(out), result=True)


def _expanded(
    ask_workflow: AskWorkflow, request: GenerateRequest, reasoner: str | None, console: Console
) -> GenerateRequest:
    options, start = request.options, request.start if isinstance(request.start, Path) else None
    ask_workflow.manager.reasoner(
        reasoner
    )  # A mistyped name is an error, where a poor reply is not.
    try:
        for event in expand_prompt(
            ask_workflow,
            options.prompt,
            threading.Event(),
            video=options.video,
            model=reasoner,
            start=start,
        ):
            console.follow(event)
    except UserError as error:
        console.note(f"The prompt was not expanded. {error}")
        return request
    assert isinstance(event, Written)
    console.note(event.prompt)
    return replace(request, options=replace(options, prompt=event.prompt))


def _keep_the_best(ranked: Ranked, out: Path, console: Console) -> dict[str, Any]:
    console.note(f"Judged by {ranked.judge}:")
    for take in ranked.takes:
        why = "" if take.score else f". {' '.join(take.critique.split())[:300]}"
        console.note(f"  {take.saved.file}: {score_line(take)}{why}")
    if ranked.takes[0].score is None:
        console.note(f"No take was scored, so {out} is simply the first of these.")
    with atomically(out) as partial:
        shutil.copyfile(ranked.takes[0].saved.file, partial)
    takes = [
        {
            "file": str(take.saved.file),
            "seed": take.saved.record.recipe.seed,
            "physics": take.physics,
            "following": take.following,
            "critique": take.critique,
        }
        for take in ranked.takes
    ]
    return {"judge": ranked.judge, "takes": takes}


def _introduction(generate_workflow: GenerateWorkflow, request: GenerateRequest) -> list[str]:
    manager = generate_workflow.manager
    default = None if request.model else manager.names.default_generator()
    notes = machine_notes(manager, default, hosted=manager.hosts(Generator))
    if words := manager.generator(request.model).capabilities.words:
        known = "; ".join(", ".join(group) for group in words.values())
        notes.append(f"It is not Cosmos, and knows only these words: {known}.")
        notes.append(real_generator_advice(manager.hardware()))
    return notes
