"""Read what a generation starts from, and fit the recipe to it."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from cosmos_demo.catalog.controls import CONTROLS
from cosmos_demo.catalog.generators import Generator, Size
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.media import crop_to, read_ending
from cosmos_demo.media.blur import blur_control
from cosmos_demo.media.edges import edge_control
from cosmos_demo.media.every_frame import ClipReader
from cosmos_demo.media.memory_frames import MemoryFrames
from cosmos_demo.media.source import Source
from cosmos_demo.models.generators.job import Frames, GenerateJob
from cosmos_demo.profiles import Profile
from cosmos_demo.recipe import Recipe
from cosmos_demo.results import Entry
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of, format_bytes
from cosmos_demo.workflows.action_recipes import action_rate, domain_for
from cosmos_demo.workflows.action_rows import Rows, read_rows, row_warnings
from cosmos_demo.workflows.json_prompts import overwritten_fields
from cosmos_demo.workflows.recipes import (
    GenerateOptions,
    frame_rate,
    make_recipe,
    recipe_warnings,
    shown_size,
)
from cosmos_demo.workflows.transfer_recipes import transfer_rate

# Frames in a tuple are an earlier result's, and are used as they are.
Footage = Path | MemoryFrames | Frames
# The chunks, the joined video, and the guardrail's copy of that.
_COPIES_OF_THE_RESULT = 3
_FIRST_MOMENT = 1e-9


@dataclass(frozen=True)
class GenerateRequest:
    options: GenerateOptions
    model: str | None = None
    # A picture or a clip, or the frames that an earlier result began with.
    start: Footage = ()
    previews: bool = False
    # The time in the clip to go on from, or at which the part that is used ends.
    until: float | None = None
    # The rate at which the clip was recorded, if it has no timestamps.
    source_fps: float | None = None
    actions: Rows | None = None
    # A control that has no file here is computed from `start`.
    control_files: Mapping[str, Footage] = field(default_factory=dict)
    # For a mode that uses a whole clip: the time at which the part that is used begins.
    since: float = 0

    def __post_init__(self) -> None:
        mode = MODES[self.options.mode]
        if self.start and not (mode.start_frames or mode.whole_clip):
            raise UserError(
                f"The {mode.name} mode does not start from a picture or a clip.",
                "Choose another mode, or leave the file out.",
            )
        if not self.start and (mode.start_frames or mode.action):
            what = "a clip" if mode.whole_clip else "a picture or a clip"
            raise UserError("There is nothing to start from.", f"Add {what}.")
        if mode.action and not mode.predicts_actions:
            if self.actions is None:
                problem = f"The {mode.name} mode needs actions to follow."
                raise UserError(problem, "Give them, or let the policy mode choose its own.")
        elif self.actions is not None:
            problem = f"The {mode.name} mode takes no actions."
            raise UserError(problem, "To follow them, use the forward mode.")
        self._check_controls()

    @staticmethod
    def repeating(entry: Entry, model: str | None, *, previews: bool = False) -> "GenerateRequest":
        recipe = entry.record.recipe
        return GenerateRequest(
            GenerateOptions.repeating(recipe),
            model,
            entry.start(),
            previews,
            actions=None if MODES[recipe.mode].predicts_actions else entry.actions(),
            control_files=entry.controls(),
        )

    def _check_controls(self) -> None:
        if unused := self.control_files.keys() - set(self.options.controls):
            problem = f"There is a file for the control {str(min(unused))[:40]!r}, which is not on."
            raise UserError(problem, "Turn it on, or leave the file out.")
        for name in self.options.controls:
            if name in self.control_files:
                continue
            if not CONTROLS[name].setting:
                problem = f"The app cannot compute the {name} control from a clip."
                raise UserError(problem, f"Give its video, as in {name}=FILE.")
            if not self.start:
                problem = f"There is no clip to compute the {name} control from."
                raise UserError(problem, f"Add one, or give the control's video as {name}=FILE.")


def prepare_job(
    request: GenerateRequest, model: Generator, profile: Profile, run: RunContext
) -> tuple[GenerateJob, list[str]]:
    """The job and its warnings. Controls that have to be computed are still missing from it."""
    mode = MODES[request.options.mode]
    if model.server and not mode.on_servers:
        raise UserError(
            f"The {mode.name} mode cannot run on a generator server.",
            "Leave the server out, to run it on this machine.",
        )
    prepare = _from_whole_clips if mode.whole_clip else _from_last_frames
    job, warnings = prepare(request, model, profile, run)
    if overwritten := overwritten_fields(request.options.prompt, job.recipe):
        warnings.append(f"The job's settings replaced the JSON prompt's {', '.join(overwritten)}.")
    return job, warnings + recipe_warnings(job.recipe, model)


def with_computed_controls(job: GenerateJob, run: RunContext) -> GenerateJob:
    """A transfer's model sees the controls alone, and not the clip."""
    recipe, controls = job.recipe, dict(job.controls)
    makers: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "edge": partial(edge_control, level=recipe.edge_threshold or ""),
        "blur": partial(blur_control, level=recipe.blur_strength or "", check=run.check),
    }
    for name in (name for name in recipe.controls if name not in controls):
        report, made = run.reporter(f"Computing the {name} control"), []
        pool = ThreadPoolExecutor(psutil.cpu_count(logical=False) or 1)
        try:
            for frame in pool.map(makers[name], job.start):
                made.append(frame)
                report(len(made) / recipe.frames)
        finally:
            pool.shutdown(cancel_futures=True)
        controls[name] = tuple(made)
    if not controls:
        return job
    return replace(job, start=(), controls={name: controls[name] for name in recipe.controls})


def _from_last_frames(
    request: GenerateRequest, model: Generator, profile: Profile, run: RunContext
) -> tuple[GenerateJob, list[str]]:
    options, start, mode = request.options, request.start, MODES[request.options.mode]
    rows, warnings = None, []
    domain = domain_for(model, options.domain) if mode.action else None
    if domain and request.actions is not None:
        rows = read_rows(request.actions, domain)
        if options.frames not in (None, len(rows) + 1):
            problem = f"{count_of(len(rows), 'action')} make {len(rows) + 1:,} frames"
            raise UserError(f"{problem}, not {options.frames:g}.", "Leave the frames out.")
        options, warnings = replace(options, frames=len(rows) + 1), row_warnings(rows, domain)
    if isinstance(start, tuple):
        still = len(start) == 1
    else:
        # As in NVIDIA's examples, actions begin where the clip that they were recorded with does.
        from_first = bool(domain) and not request.until
        ending = read_ending(
            start,
            mode.start_frames,
            frame_rate(options, model),
            until=_FIRST_MOMENT if from_first else request.until,
            limits=profile.limits,
            stop=run.stop,
            source_fps=request.source_fps,
        )
        start, still = tuple(ending.frames), not any(ending.times)
        warnings += ending.warnings
        if from_first and request.until is None and ending.duration:
            warnings.append("It starts from the clip's first frame, and uses no other.")
    if still and mode.start_frames > 1:
        if mode.for_a_picture is None:
            raise UserError(f"The {mode.name} mode needs a clip.", "Give one, not a picture.")
        mode = MODES[mode.for_a_picture]
    start = start[-mode.start_frames :]
    start_size = _size_of(start) if start else None
    recipe = make_recipe(replace(options, mode=mode.name), model, start_size)
    if recipe.chunk:
        _check_room(recipe, 0, profile)
    if model.miniature and start_size and start_size not in model.capabilities.sizes:
        into = "its own kind of scene" if domain else "coloured shapes"
        warnings.append(
            f"{model.name} knows only its own pictures, so it turns any other into {into}."
        )
    start = tuple(crop_to(frame, (recipe.width, recipe.height)) for frame in start)
    return GenerateJob(recipe, start, request.previews, actions=rows), warnings


def _from_whole_clips(
    request: GenerateRequest, model: Generator, profile: Profile, run: RunContext
) -> tuple[GenerateJob, list[str]]:
    options, warnings = _with_levels(request)
    mode = MODES[options.mode]
    fps = action_rate(options, model) if mode.action else None
    # The clip itself has no name.
    given = {"": request.start} if request.start else {}
    clips: dict[str, ClipReader | _Stored] = {}
    for name, footage in (given | dict(request.control_files)).items():
        if isinstance(footage, tuple):
            clips[name] = _Stored(footage)
        else:
            source = Source(footage, profile.limits, run.stop, request.source_fps)
            clips[name] = ClipReader(source, request.since, request.until)
        if clips[name].is_still:
            problem = f"The {mode.name} mode needs a clip, and {clips[name].name} is a picture."
            raise UserError(problem, "Give a video.")
    first, *others = clips.values()
    fps = fps or transfer_rate(options, model, first.rate)
    count = _common_length([first, *others], fps, options.frames)
    recipe = make_recipe(replace(options, frames=count, fps=fps), model, first.size)
    _check_room(recipe, len(given) + len(recipe.controls), profile)
    size = recipe.width, recipe.height
    frames = {
        name: clip.frames(count, fps, size, run.reporter(f"Reading the {name or 'clip'}"))
        for name, clip in clips.items()
    }
    warnings += [warning for clip in clips.values() for warning in clip.warnings]
    if mode.action and first.rate and first.rate > 1.05 * fps:
        warnings.append(
            f"{first.name} has {first.rate:.3g} frames a second. Only {fps:g} of those are used, "
            "and each action is the motion between two of them."
        )
    warnings += [
        f"{clip.name} is {shown_size(clip.size)} and {first.name} is {shown_size(first.size)}, "
        "so they may not line up once both are cropped."
        for clip in others
        if not math.isclose(
            clip.size[0] * first.size[1], clip.size[1] * first.size[0], rel_tol=0.03
        )
    ]
    start = frames.pop("", ())
    return GenerateJob(recipe, start, request.previews, controls=frames), warnings


def _with_levels(request: GenerateRequest) -> tuple[GenerateOptions, list[str]]:
    """A recipe has a control's level only if the app computed that control."""
    options, warnings = request.options, []
    for name in options.controls:
        setting, file = CONTROLS[name].setting, request.control_files.get(name)
        if setting is None or isinstance(file, tuple):
            continue
        level = getattr(options, setting)
        if level and file:
            warnings.append(f"The {name} control has a file, so its level, {level}, is not used.")
        options = replace(options, **{setting: None if file else level or "medium"})  # type: ignore[arg-type]
    return options, warnings


class _Stored:
    """An earlier result's frames, read as a `ClipReader` is."""

    name, rate, warnings = "the stored clip", None, ()

    def __init__(self, frames: Frames) -> None:
        self._frames, self.size, self.is_still = frames, _size_of(frames), len(frames) == 1

    def count(self, fps: float) -> int:
        return len(self._frames)

    def frames(self, count: int, fps: float, size: Size, report: object) -> Frames:
        return tuple(crop_to(frame, size) for frame in self._frames[:count])


def _common_length(clips: list[ClipReader | _Stored], fps: float, asked: int | None) -> int:
    shortest, longest = (pick(clips, key=lambda clip: clip.count(fps)) for pick in (min, max))
    least, most = shortest.count(fps), longest.count(fps)
    has = f"At {fps:g} frames a second, {shortest.name} has {count_of(least, 'frame')}"
    if least == 1:
        raise UserError(f"{has}.", "Give a longer clip.")
    if asked and asked > least:
        raise UserError(f"{has}, not {asked:g}.", f"Ask for at most {least}.")
    if not asked and most > least:
        remedy = f"Give clips of one length, or ask for {least} frames."
        raise UserError(f"{has}, and {longest.name} has {most:,}.", remedy)
    return int(asked or least)


def _check_room(recipe: Recipe, clips: int, profile: Profile) -> None:
    """The model sees a chunk at a time, but all of the frames are held in system memory."""
    a_frame = 3 * recipe.width * recipe.height * (clips + _COPIES_OF_THE_RESULT)
    free, what = psutil.virtual_memory().available, f"{recipe.frames:,} frames"
    most = profile.limits.max_sampled_frames
    if profile.most_chunks:
        most = min(most, profile.most_chunks * (recipe.chunk_frames - 1) + 1)
    if recipe.frames > most:
        problem = f"{what} are over this app's limit of {most:,}."
        raise UserError(problem, "Ask for fewer frames, or give a shorter clip.")
    if recipe.frames * a_frame > free:
        raise UserError(
            f"{what} of {shown_size((recipe.width, recipe.height))} would take about "
            f"{format_bytes(recipe.frames * a_frame)} of memory, and {format_bytes(free)} is free.",
            f"Ask for at most {free // a_frame:,} frames, or for a smaller size.",
        )


def _size_of(frames: Frames) -> Size:
    return frames[0].shape[1], frames[0].shape[0]
