"""Go through a long clip at the full frame rate, a window at a time, and note what happens."""

import math
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field

from cosmos_demo.answers import Moment, parse_events
from cosmos_demo.answers.nothing import says_nothing
from cosmos_demo.answers.schema import Schema
from cosmos_demo.catalog.reasoners import Reasoner, Sampling
from cosmos_demo.catalog.tasks import EVENT_FORM, EVENT_SCHEMA
from cosmos_demo.engines.clip_budget import ClipBudget
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Done, Event, Found, Note, Progress
from cosmos_demo.media import Clip
from cosmos_demo.media.windows import Window, read_windows
from cosmos_demo.models.reasoners.job import NO_CLIP, ReasonJob
from cosmos_demo.profiles import Profile
from cosmos_demo.run import RunContext
from cosmos_demo.units import format_clock
from cosmos_demo.workflows.clips import AnyMedia

_TOKENS_A_WINDOW, _LONGEST_CAPTION, _LONGEST_QUESTION = 1024, 200, 500
# The notes get this many characters for each token of the conversation: about a quarter of it.
_NOTES_SHARE = 0.6
_FEWEST_FRAMES = 2


def count_windows(seconds: float, fps: float, budget: ClipBudget, profile: Profile) -> int:
    """For a scan of this length. Raises `UserError` if that is more than the profile allows."""
    frames = max(budget.frames, _FEWEST_FRAMES)
    count = max(1, math.ceil(round(seconds * fps) / frames))
    if (most := profile.most_scan_windows) and count > most:
        longest = format_clock(most * frames / fps)
        raise UserError(f"A scan here covers at most {longest}.", "Pick a shorter range.")
    return count


def has_reached(until: float, last: float, fps: float) -> bool:
    """Whether no frame is left to scan between `until` and `last`."""
    return round((last - until) * fps) < 1


@dataclass
class Scan:
    manager: Manager
    model: Reasoner
    # The question about the whole clip, which each step is made from.
    job: ReasonJob
    profile: Profile
    source_fps: float | None = None
    # What it had found when it was stopped, and from where it goes on.
    earlier: Found | None = None
    notes: list[str] = field(default_factory=list)

    def run(
        self,
        media: AnyMedia,
        fps: float,
        budget: ClipBudget,
        start: float,
        end: float | None,
        run: RunContext,
    ) -> None:
        last = min(self.job.clip.duration, end or math.inf)
        count_windows(last - start, fps, budget, self.profile)

        def progress_at(time: float) -> Progress:
            done = max(0.0, time - start) / (last - start) if last > start else 0.0
            return Progress("Scanning", done, f"{format_clock(time)} of {format_clock(last)}")

        reached = start
        if self.earlier:
            reached = self.earlier.until
            self._note(self.earlier.moments, progress_at(reached), run)
            if has_reached(reached, last, fps):
                return
        windows = read_windows(
            media,
            fps,
            max(budget.frames, _FEWEST_FRAMES),
            start=reached,
            end=end,
            total_pixels=budget.total_pixels,
            max_side=self.model.family.max_side,
            limits=self.profile.limits,
            stop=run.stop,
            source_fps=self.source_fps,
        )
        with closing(windows):
            for window in windows:
                progress = progress_at(window.start)
                moments = self._moments_in(window, progress, run)
                run.emit(Found(moments, window.end))
                self._note(moments, progress, run)

    def final_question(self) -> str:
        notes = "\n".join(self.notes) or "Nothing was found."
        return (
            f"These frames are far apart. A closer look at the whole video found this:\n{notes}\n\n"
            f"Answer from those findings, and give the times in seconds.\n{self.job.question}"
        )

    def _moments_in(
        self, window: Window, progress: Progress, run: RunContext
    ) -> tuple[Moment, ...]:
        question = f"List what happens in this video, above all {self._what_matters}. {EVENT_FORM}"
        said, length = self._ask(window.clip, question, progress, run), window.clip.duration
        listed = [each for each in parse_events(said) if each.caption]
        # What has no usable time of its own still happened somewhere in this window.
        placed = [m if m.start <= length else Moment(0, length, m.caption) for m in listed]
        if not listed and said.strip("`json[]{} \n"):
            placed = [Moment(0, length, said)]
        return tuple(
            Moment(
                round(window.start + each.start, 2),
                round(window.start + min(each.end, length), 2),
                " ".join(each.caption.split())[:_LONGEST_CAPTION],
            )
            for each in dict.fromkeys(placed)
            if not says_nothing(each.caption)
        )

    def _note(self, moments: Iterable[Moment], progress: Progress, run: RunContext) -> None:
        for each in moments:
            self.notes.append(f"{each.start:.1f} to {each.end:.1f} seconds: {each.caption}")
            self._condense(progress, run)

    def _condense(self, progress: Progress, run: RunContext) -> None:
        """As it goes, so that the notes fit one prompt however long the clip is."""
        room, notes = int(self.model.family.context_tokens * _NOTES_SHARE), "\n".join(self.notes)
        if len(notes) > room:
            question = (
                f"These are notes on a video:\n{notes}\n\nCopy out the ten lines at most that "
                f"best show {self._what_matters}. Keep their times."
            )
            self.notes = [self._ask(NO_CLIP, question, progress, run)[: room // 2]]
            run.emit(
                Note("The findings were too many for one prompt, so the answer rests on a digest.")
            )

    @property
    def _what_matters(self) -> str:
        return f"whatever bears on this question: “{self.job.question[:_LONGEST_QUESTION]}”"

    def _ask(self, clip: Clip, question: str, progress: Progress, run: RunContext) -> str:
        def show_only_waits(event: Event) -> None:
            if isinstance(event, Note):
                run.emit(event)
            elif isinstance(event, Progress):
                answering = event.stage.startswith(("Watching", "Looking at", "Reading", "Asking"))
                run.emit(progress if answering else event)

        form = Schema(EVENT_SCHEMA, amid_text=True) if clip.frames else None
        tokens = min(_TOKENS_A_WINDOW, self.job.max_tokens)
        job = ReasonJob(
            clip,
            False,
            question,
            Sampling(0),
            tokens,
            once=True,
            system=self.job.system,
            schema=form,
        )
        run.emit(progress)
        done = self.manager.complete(self.model, job, Done, run.emitting_to(show_only_waits))
        run.check()
        if done.finish == "length" and clip.frames:
            run.emit(
                Note(
                    "The token limit cut some of the scan's lists short, so events may be missing."
                )
            )
        return done.answer
