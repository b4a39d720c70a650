"""The `generate` command's prompt file, and what it shows in the terminal."""

import argparse
import codecs
import json
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import Any

from cosmos_demo.catalog import Generator
from cosmos_demo.cli.console import Console
from cosmos_demo.cli.machine import machine_notes
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Note, Written
from cosmos_demo.results.writing import SideFiles
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.checks import check_not_a_file
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.generate_file import generate_file, named_mode
from cosmos_demo.workflows.real_generator import quick_picture, real_generator_advice
from cosmos_demo.workflows.recipes import GenerateOptions, parse_size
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


def settings_from(arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `GenerateOptions` but its prompt, and the others of `GenerateRequest`.

    The mode is None unless a flag names it.
    """
    remedy = 'Give its text, as in --negative-prompt "$(cat FILE)".'
    check_not_a_file("The negative prompt", arguments.negative_prompt or "", remedy)
    flags = vars(arguments).keys() & {each.name for each in fields(GenerateOptions)} - {"prompt"}
    controls = [text.partition("=") for text in arguments.control]
    for name, equals, file in controls:
        if equals and not file:
            raise UserError(f"--control {name}= names no file.", "Put its path after the =.")
    options = {name: getattr(arguments, name) for name in flags} | {
        "mode": named_mode(arguments.mode, arguments.action, has_controls=bool(controls)),
        "size": None if arguments.size is None else parse_size(arguments.size),
        "controls": tuple(name for name, _, _ in controls),
    }
    return options, {
        "model": arguments.generator,
        "start": arguments.start or (),
        "source_fps": arguments.source_fps,
        "actions": arguments.actions,
        "control_files": {name: Path(file).expanduser() for name, _, file in controls if file},
    }


def show_generation(
    workflow: GenerateWorkflow, request: GenerateRequest, out: Path, *, as_json: bool, **extras: Any
) -> None:
    """`extras` go to `generate_file`."""
    introduced = False

    def show(event: Event) -> None:
        nonlocal introduced
        # Not sooner, so that a refused request gets only its error.
        for note in [] if introduced else _introduction(workflow, request):
            console.note(note)
        introduced = True
        console.follow(Note(event.prompt) if isinstance(event, Written) else event)

    with closing(Console()) as console:
        made = generate_file(workflow, request, out, RunContext(show), **extras)
        if made.ranked:
            console.note(f"Judged by {made.ranked.judge}:")
            for take in made.ranked.takes:
                why = "" if take.score else f". {' '.join(take.critique.split())[:300]}"
                console.note(f"  {take.saved.file}: {score_line(take)}{why}")
        record = made.record
        for note in (*record.warnings, record.guardrail, recipe_line(record), result_line(record)):
            console.note(note)
        if beside := SideFiles.of(out, record.recipe).paths:
            console.note(f"Saved beside it: {', '.join(map(str, beside))}")
        console.write(json.dumps(made.as_dict()) if as_json else str(out), result=True)


def _introduction(generate_workflow: GenerateWorkflow, request: GenerateRequest) -> list[str]:
    manager = generate_workflow.manager
    default = None if request.model else manager.names.default_generator()
    notes = machine_notes(manager, default, hosted=manager.hosts(Generator))
    if words := manager.generator(request.model).capabilities.words:
        known = "; ".join(", ".join(group) for group in words.values())
        notes.append(f"It is not Cosmos, and knows only these words: {known}.")
        if picture := quick_picture(generate_workflow):
            notes.append(f"{picture.sentence()} To try it:\n  {picture.command()}")
        else:
            notes.append(real_generator_advice(manager.hardware()))
    return notes
