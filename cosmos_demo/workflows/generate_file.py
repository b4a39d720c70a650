"""Generate into a named file, as the command and the Python API do."""

import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cosmos_demo.catalog.modes import ACTION_MODES, MODES, default_mode, mode_named
from cosmos_demo.errors import UserError
from cosmos_demo.events import Progress, Ranked, Saved, Written
from cosmos_demo.results import Record, Result, check_destination, write_result
from cosmos_demo.results.writing import SideFiles
from cosmos_demo.run import RunContext
from cosmos_demo.storage import atomically
from cosmos_demo.workflows.ask import AskWorkflow
from cosmos_demo.workflows.best_of import best_of
from cosmos_demo.workflows.checks import check_choice
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.prompt_writing import expand_prompt


@dataclass(frozen=True)
class GeneratedFile:
    file: Path
    record: Record
    # Set if it is the best of several takes.
    ranked: Ranked | None = None

    def as_dict(self) -> dict[str, Any]:
        """The form of `generate --json`."""
        shown = {"file": str(self.file), **self.record.as_dict()}
        beside = SideFiles.of(self.file, self.record.recipe)
        if beside.actions:
            shown |= {"actions_file": str(beside.actions), "plot_file": str(beside.plot)}
        if beside.controls:
            shown["control_files"] = {name: str(file) for name, file in beside.controls.items()}
        if self.ranked is None:
            return shown
        takes = [
            {
                "file": str(take.saved.file),
                "seed": take.saved.record.recipe.seed,
                "physics": take.physics,
                "following": take.following,
                "critique": take.critique,
            }
            for take in self.ranked.takes
        ]
        return shown | {"judge": self.ranked.judge, "takes": takes}


def named_mode(mode: str | None, action: str | None, *, has_controls: bool) -> str | None:
    """The mode that the user chose in any of three ways, or None."""
    check_choice("The action", action, ACTION_MODES)
    if action and mode not in (None, action):
        raise UserError(f"The action is {action}, and the mode is another.", "Give one of them.")
    return action or mode or ("transfer" if has_controls else None)


def mode_for(out: Path, mode: str | None, frames: int | None, start: object) -> str:
    """The mode that makes `out`. Refuses settings that contradict its suffix."""
    suffix = out.suffix.lower()
    if suffix not in (".png", ".mp4") or out.is_dir():
        problem = f"{out} is a folder." if out.is_dir() else f"{out.name} is not a PNG or an MP4."
        raise UserError(problem, "End --out in .png for an image, or .mp4 for a video.")
    if suffix == ".png" and (start or frames not in (None, 0, 1)):
        given = "A file to start from" if start else "--frames"
        raise UserError(f"{given} is for making a video.", "End --out in .mp4, or leave it out.")
    if suffix == ".mp4" and frames == 1:
        raise UserError("One frame is an image.", "End --out in .png, or ask for more frames.")
    if isinstance(start, Path) and start.exists() and out.exists() and start.samefile(out):
        clip = (
            "the clip to work on" if mode and mode_named(mode).chunked else "the clip to continue"
        )
        raise UserError(f"{out} is {clip}, and would be lost.", "Give another --out.")
    if mode and mode_named(mode).video != (suffix == ".mp4"):
        raise UserError(f"The {mode} mode does not make a {suffix} file.", "Give another --out.")
    return mode or default_mode(video=suffix == ".mp4", has_start=bool(start))


def generate_file(
    workflow: GenerateWorkflow,
    request: GenerateRequest,
    out: Path,
    run: RunContext,
    *,
    expand: bool = False,
    takes: int | None = None,
    reasoner: str | None = None,
    on_result: Callable[[Result], object] = lambda result: None,
) -> GeneratedFile:
    """Emits progress, the expanded prompt, and notes that the record does not hold."""
    ask_workflow, several = AskWorkflow(workflow.manager), takes not in (None, 1)

    def save(result: Result) -> Path:
        file = out.with_stem(f"{out.stem}-seed-{result.record.recipe.seed}") if several else out
        write_result(file, result)
        on_result(result)
        return file

    check_destination(out.parent, "Give another --out.")
    _check_nothing_is_lost(request, out)
    if expand and MODES[request.options.mode].action:
        problem = f"The {request.options.mode} mode takes one plain sentence."
        raise UserError(problem, "Do not have the prompt expanded.")
    if expand:
        if (model := workflow.manager.generator(request.model)).miniature:
            run.note(f"{model.name} knows only a few words, so an expanded prompt does it harm.")
        request = _expanded(ask_workflow, request, reasoner, run)
    with closing(
        best_of(workflow, ask_workflow, request, takes, save, run.stop, reasoner)
    ) as events:
        for event in events:
            if isinstance(event, Progress):
                run.emit(event)
    if isinstance(event, Saved):
        return GeneratedFile(out, event.record)
    assert isinstance(event, Ranked)
    best = event.takes[0]
    if best.score is None:
        run.note(f"No take was scored, so {out} is simply a copy of {best.saved.file.name}.")
    recipe = best.saved.record.recipe
    taken, copies = ([*SideFiles.of(file, recipe).paths, file] for file in (best.saved.file, out))
    for file, copy in zip(taken, copies, strict=True):
        with atomically(copy) as partial:
            shutil.copyfile(file, partial)
    return GeneratedFile(out, best.saved.record, event)


def _check_nothing_is_lost(request: GenerateRequest, out: Path) -> None:
    computed = set(request.options.controls) - request.control_files.keys()
    written = [out, *(SideFiles.control(out, name) for name in computed)]
    inputs = (request.start, *request.control_files.values())
    files = [each for each in inputs if isinstance(each, Path) and each.exists()]
    for file in written:
        if file.exists() and any(map(file.samefile, files)):
            raise UserError(f"{file} is an input, and would be lost.", "Give another --out.")


def _expanded(
    ask_workflow: AskWorkflow, request: GenerateRequest, reasoner: str | None, run: RunContext
) -> GenerateRequest:
    # A mistyped name is an error, but a poor reply only leaves the prompt as it was.
    ask_workflow.manager.reasoner(reasoner)
    options, start = request.options, request.start
    events = expand_prompt(
        ask_workflow,
        options.prompt,
        run.child().stop,
        video=options.video,
        model=reasoner,
        start=None if isinstance(start, tuple) or MODES[options.mode].whole_clip else start,
        source_fps=request.source_fps,
    )
    try:
        with closing(events):
            for event in events:
                run.emit(event)
    except UserError as error:
        run.note(f"The prompt was not expanded. {error}")
        return request
    assert isinstance(event, Written)
    return replace(request, options=replace(options, prompt=event.prompt))
