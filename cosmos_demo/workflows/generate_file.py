"""Generate into a named file, as the command and the Python API do."""

import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cosmos_demo.catalog.modes import default_mode, mode_named
from cosmos_demo.errors import UserError
from cosmos_demo.events import Progress, Ranked, Saved, Written
from cosmos_demo.results import Record, Result, check_destination, write_result
from cosmos_demo.run import RunContext
from cosmos_demo.storage import atomically
from cosmos_demo.workflows.ask import AskWorkflow
from cosmos_demo.workflows.best_of import best_of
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
        raise UserError(f"{out} is the clip to continue, and would be lost.", "Give another --out.")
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
    with atomically(out) as partial:
        shutil.copyfile(best.saved.file, partial)
    return GeneratedFile(out, best.saved.record, event)


def _expanded(
    ask_workflow: AskWorkflow, request: GenerateRequest, reasoner: str | None, run: RunContext
) -> GenerateRequest:
    # A mistyped name is an error, but a poor reply only leaves the prompt as it was.
    ask_workflow.manager.reasoner(reasoner)
    options = request.options
    events = expand_prompt(
        ask_workflow,
        options.prompt,
        run.child().stop,
        video=options.video,
        model=reasoner,
        start=None if isinstance(request.start, tuple) else request.start,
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
