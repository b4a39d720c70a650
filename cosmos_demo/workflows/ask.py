"""Ask a question about a video or picture."""

import threading
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from cosmos_demo.answers.schema import InvalidAnswer, Schema
from cosmos_demo.catalog.reasoners import Family, Reasoner, Sampling
from cosmos_demo.catalog.tasks import Task
from cosmos_demo.engines.clip_budget import FEWEST_CLIP_TOKENS, ClipBudget
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Done, Draft, Event, Found, Note, Sampled
from cosmos_demo.media import Clip
from cosmos_demo.media.source import HIGHEST_SOURCE_FPS, LOWEST_SOURCE_FPS
from cosmos_demo.models.reasoners.job import Exchange, PrefillJob, ReasonJob, View
from cosmos_demo.profiles import LOCAL, Profile
from cosmos_demo.run import RunContext, stream_events
from cosmos_demo.workflows.checks import check_length, check_range, well_formed
from cosmos_demo.workflows.clips import AnyMedia, ClipReader, view_names
from cosmos_demo.workflows.scan import Scan

DEFAULT_FPS = 4.0
_MOST_HISTORY_CHARACTERS = 200_000
_MOST_SECONDS = 10**6
MOST_VIEWS = 8
# llama.cpp reads the next one as "any seed".
MOST_SEED = 2**32 - 2
_EVERY_TOKEN = 10**6


@dataclass(frozen=True)
class AskOptions:
    """None leaves a setting to the model's family."""

    model: str | None = None
    think: bool = True
    fps: float = DEFAULT_FPS
    max_frames: int | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    # The rate at which a video with no timestamps was recorded.
    source_fps: float | None = None
    # For all of the clip's frames together. It raises a CPU's smaller default.
    clip_tokens: int | None = None
    # In place of the family's system prompt. An empty one means none.
    system: str | None = None
    seed: int | None = None
    # What every answer must fit. The value is then the outcome's `data`.
    schema: Schema | None = None
    top_p: float | None = None
    # 0 or -1 means no limit, as in vLLM.
    top_k: int | None = None
    presence_penalty: float | None = None

    def __post_init__(self) -> None:
        check_range("Frames a second", self.fps or 0, 0.001, 240)
        check_range("The number of frames", self.max_frames, 1, 100_000, whole=True)
        check_range("The clip's tokens", self.clip_tokens, FEWEST_CLIP_TOKENS, 100_000, whole=True)
        check_range("The token limit", self.max_tokens, 1, 100_000, whole=True)
        check_range("The temperature", self.temperature, 0, 2)
        check_range("The source frame rate", self.source_fps, LOWEST_SOURCE_FPS, HIGHEST_SOURCE_FPS)
        check_range("The seed", self.seed, 0, MOST_SEED, whole=True)
        check_range("top_p", self.top_p, 0.001, 1)
        check_range("top_k", self.top_k, -1, _EVERY_TOKEN, whole=True)
        check_range("The presence penalty", self.presence_penalty, -2, 2)
        check_length("The system prompt", self.system or "")

    @property
    def job_settings(self) -> dict[str, Any]:
        """The keywords of a `ReasonJob` that come straight from these options."""
        seed = None if self.seed is None else int(self.seed)
        return {"system": self.system_text, "seed": seed, "schema": self.schema}

    @property
    def system_text(self) -> str | None:
        return self.system and well_formed(self.system)

    def worded(self, question: str) -> str:
        """A grammar cannot tell the model what the fields mean, so it reads the schema too."""
        if self.schema is None:
            return question
        return f"{question}\n\nGive the answer as JSON that fits this schema:\n{self.schema.text}"


@dataclass(frozen=True)
class AskRequest:
    media: AnyMedia
    # With a task, what to focus on. It may then be empty.
    question: str
    options: AskOptions = field(default_factory=AskOptions)
    history: tuple[Exchange, ...] = ()
    # A reply that was cut off or stopped, to go on from.
    resume: Draft | None = None
    task: Task | None = None
    # The part of the clip to look at, in seconds. A task about one frame looks at `start`.
    start: float = 0.0
    end: float | None = None
    # Go through the clip window by window first, and answer from what that finds.
    scan: bool = False
    # More clips or pictures. They share one budget with `media`, and clips share its range.
    also: tuple[AnyMedia, ...] = ()
    # What a scan that was stopped had found, to go on from.
    scanned: Found | None = None

    def __post_init__(self) -> None:
        if self.task is None or self.question.strip():
            check_question(self.question)
        check_range("The start", self.start, 0, _MOST_SECONDS)
        check_range("The end", self.end, 0, _MOST_SECONDS)
        if self.scan and self.on_one_frame:
            raise UserError(
                "That task is about one frame, so it has nothing to scan.", "Leave one out."
            )
        self._check_views()
        if self.options.schema and self.task and self.task.shows != "text":
            problem = f"The {self.task.name} task has a form of its own, so it takes no schema."
            raise UserError(problem, "Leave one out.")
        length = sum(len(turn.question) + len(turn.answer) for turn in self.history)
        if length > _MOST_HISTORY_CHARACTERS:
            raise UserError("The conversation is too long for the model.", "Start a new one.")

    def _check_views(self) -> None:
        if len(self.also) >= MOST_VIEWS:
            problem = f"A question cannot have {len(self.also) + 1} clips and pictures."
            raise UserError(problem, f"Give at most {MOST_VIEWS}.")
        if self.also and (self.scan or self.on_one_frame):
            what = "A scan goes through one clip" if self.scan else "That task marks one picture"
            raise UserError(f"{what}, so it takes no other views.", "Ask about each one alone.")

    def follow_up(self, question: str, **changes: Any) -> "AskRequest":
        """The next question, about the same part of the clip. The task and the scan end here."""
        # With a task about one frame, `start` names that frame and not a part.
        start = 0.0 if self.on_one_frame else self.start
        changes = {"task": None, "scan": False, "scanned": None, "start": start, **changes}
        return replace(self, question=question, **changes)

    @property
    def on_one_frame(self) -> bool:
        return self.task is not None and self.task.on_one_frame

    @property
    def title(self) -> str:
        """The question as people see it."""
        if self.task is None:
            return self.question
        return " · ".join(filter(None, [self.task.title, self.question.strip()]))

    @property
    def prompt(self) -> str:
        """The question as the model sees it."""
        typed = well_formed(self.question).strip()
        if self.task:
            typed = self.task.prompt.replace("{focus}", typed.rstrip(".?!") or self.task.focus)
        return self.options.worded(typed)


class AskWorkflow:
    def __init__(self, manager: Manager, profile: Profile = LOCAL) -> None:
        self.manager = manager
        self.profile = profile
        self._clips = ClipReader(profile.limits)

    def ask(
        self, request: AskRequest, stop: threading.Event | None = None
    ) -> Generator[Event, None, None]:
        """Ends with `Done`, or raises `Stopped` if it is stopped before the reply has begun.

        With a schema, `InvalidAnswer` follows a `Done` whose answer is cut off or does not fit.
        """
        stop, options, task = stop or threading.Event(), request.options, request.task
        views: list[View] = []
        sampled_for = None
        # The file is read before any download, so that a bad one is refused at once. It is read
        # again if the default model then has to be replaced.
        while (model := self.manager.reasoner(options.model)) != sampled_for:
            yield from stream_events(partial(self._read_views, request, views), stop)
            only_pictures = all(view.clip.is_picture for view in views)
            if only_pictures and (request.scan or (task and task.needs_video)):
                problem = "A picture has no events over time."
                raise UserError(problem, "Use a video, or another task.")
            yield from stream_events(partial(self.manager.fetch_reasoner, options.model), stop)
            sampled_for = model
        job = ReasonJob(
            clip=views[0].clip,
            clip_name=views[0].name,
            also=tuple(views[1:]),
            think=options.think,
            question=request.prompt,
            sampling=sampling_for(model.family, options),
            max_tokens=int(options.max_tokens or self.default_tokens(model)),
            # An earlier answer in another form would draw a task away from its own.
            history=tuple(
                Exchange(well_formed(turn.question).strip(), well_formed(turn.answer))
                for turn in request.history
                if turn.answer and task is None
            ),
            resume=request.resume,
            think_seconds=self.profile.think_seconds,
            **options.job_settings,
        )
        if task and task.schema:
            job = replace(job, schema=Schema(task.schema, amid_text=True))
        if request.scan:
            scan = Scan(self.manager, model, job, self.profile, options.source_fps, request.scanned)
            part = (
                request.media,
                options.fps,
                self.budget(model, options),
                request.start,
                request.end,
            )
            yield from stream_events(lambda run: scan.run(*part, run), stop)
            job = replace(job, question=scan.final_question())
        with closing(self.manager.run(model, job, stop)) as events:
            for event in events:
                yield event
        if options.schema and isinstance(event, Done) and event.finish != "stopped":
            data_in(event, options.schema)

    def _read_views(self, request: AskRequest, views: list[View], run: RunContext) -> None:
        """Fills `views`. `Sampled` has the first one, and the others' warnings follow as notes."""
        options, media = request.options, (request.media, *request.also)
        looking = replace(options, max_frames=1) if request.on_one_frame else options
        budget = self.budget(self.manager.reasoner(options.model), looking)
        clips = self._clips.read_views(
            media, budget, options.fps, run, request.start, request.end, options.source_fps
        )
        views[:] = map(View, view_names(media), clips)
        run.emit(Sampled(clips[0]))
        for clip in clips[1:]:
            for warning in clip.warnings:
                run.emit(Note(warning))

    def budget(self, model: Reasoner, options: AskOptions) -> ClipBudget:
        """More frames than the default bring more tokens with them, up to the family's own."""
        default, family = self.manager.clip_budget(model), model.family
        frames = int(options.max_frames or default.frames)
        if frames > family.frame_limit:
            problem = f"{model.name} cannot take {frames:,} frames."
            raise UserError(problem, f"Use at most {family.frame_limit}.")
        if options.clip_tokens and family.total_pixels is None:
            problem = f"{model.name} sees every frame at one fixed size."
            raise UserError(problem, "Leave the clip's tokens unset, and set the number of frames.")
        if options.clip_tokens and options.clip_tokens > family.clip_tokens:
            problem = f"{model.name} cannot take {int(options.clip_tokens):,} tokens for a clip."
            raise UserError(problem, f"Use at most {family.clip_tokens:,}.")
        grown = default.tokens * max(frames, default.frames) // default.frames
        return ClipBudget(
            family, frames, int(options.clip_tokens or min(grown, family.clip_tokens))
        )

    def default_tokens(self, model: Reasoner) -> int:
        return min(model.family.max_tokens, self.profile.max_tokens or model.family.max_tokens)

    def sample(
        self,
        media: AnyMedia,
        options: AskOptions,
        stop: threading.Event,
        start: float = 0.0,
        end: float | None = None,
        also: tuple[AnyMedia, ...] = (),
    ) -> Generator[Event, None, None]:
        """Read the frames of `media` that the model would see. Ends with `Sampled`."""

        def work(run: RunContext) -> None:
            model = self.manager.reasoner(options.model)
            budget = self.budget(model, options)
            clip, *_ = self._clips.read_views(
                (media, *also), budget, options.fps, run, start, end, options.source_fps
            )
            run.emit(Sampled(clip))

        return stream_events(work, stop)

    def prefill(self, clip: Clip, options: AskOptions, stop: threading.Event) -> None:
        """Start encoding `clip` in the background, while the user types."""
        if self.profile.prefill:
            model = self.manager.reasoner(options.model)
            job = PrefillJob(clip, options.think, system=options.system_text)
            threading.Thread(
                target=self.manager.prefill, args=(model, job, stop), name="prefill"
            ).start()


def check_question(question: str) -> None:
    if not question.strip():
        raise UserError("The question is empty.", "Ask something, such as: What happens here?")
    check_length("The question", question)


def sampling_for(family: Family, options: AskOptions) -> Sampling:
    sampling = family.thinking_sampling if options.think else family.direct_sampling
    if options.temperature == 0:
        sampling = Sampling(temperature=0)  # Plain greedy decoding, with no penalty of its own.
    top_k = options.top_k
    given: dict[str, Any] = {
        "temperature": options.temperature,
        "top_p": options.top_p,
        "top_k": _EVERY_TOKEN if top_k in (0, -1) else top_k and int(top_k),
        "presence_penalty": options.presence_penalty,
    }
    return replace(sampling, **{name: value for name, value in given.items() if value is not None})


def data_in(done: Done, schema: Schema) -> Any:
    """The validated value, or else `InvalidAnswer`. A cut-off 12 may have been 125."""
    if done.finish == "length":
        raise InvalidAnswer(
            "The token limit cut the reply off, so it has no data.",
            "Raise the limit, or bound the schema with maxLength and maxItems.",
        )
    if done.finish != "complete":
        raise InvalidAnswer("The reply was not finished, so it has no data.", "Ask again.")
    return schema.read(done.answer)
