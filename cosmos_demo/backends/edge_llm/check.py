"""Plain questions about the example clips. NVIDIA reports that Edge can drift on video here."""

from collections.abc import Callable

from cosmos_demo.catalog.reasoners import Family, Sampling
from cosmos_demo.events import Done, Event, Progress
from cosmos_demo.examples import load_examples
from cosmos_demo.media import read_clip
from cosmos_demo.models.plan import BuildStatus
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.run import RunContext

# An example, a question, and words of which a right answer has one. No question has any of them.
QUESTIONS = (
    ("warehouse", "What kind of vehicle is in this video?", ("fork", "lift truck")),
    ("robot_arm", "What moves the block?", ("robot", "gripper", "arm", "manipulator")),
    ("impossible", "What rolls along the table?", ("ball", "sphere", "marble")),
    ("dominoes", "What topples in this video?", ("domino", "tile", "block")),
)
_TOKENS = 64


def check_answers(
    answer: Callable[[ReasonJob, RunContext], None],
    family: Family,
    run: RunContext,
) -> BuildStatus:
    for number, (example, question, right) in enumerate(QUESTIONS):
        run.emit(Progress("Checking Edge-LLM's answers", number / len(QUESTIONS)))
        # At a user's settings, so that limits too small for video show up here.
        clip = read_clip(
            load_examples()[example].video,
            max_frames=family.frames,
            total_pixels=family.total_pixels,
            max_side=family.max_side,
            stop=run.stop,
        )
        events: list[Event] = []
        asked = ReasonJob(clip, False, f"{question} Answer in a few words.", Sampling(0), _TOKENS)
        answer(asked, run.emitting_to(events.append))
        run.check()
        done = events[-1]
        assert isinstance(done, Done)
        if done.finish != "complete" or not any(word in done.answer.casefold() for word in right):
            return BuildStatus("failed", f"Asked “{question}”, it said “{done.answer[:80]}”.")
    return BuildStatus(
        "passed", f"It answered {len(QUESTIONS)} questions about our clips correctly."
    )
