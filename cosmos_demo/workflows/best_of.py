"""Make several takes of one prompt, and have the reasoner rank them."""

import secrets
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from cosmos_demo.answers import parse_score
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.events import Done, Event, Progress, Ranked, Saved, Take
from cosmos_demo.results import Result
from cosmos_demo.run import Events, check
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from cosmos_demo.workflows.checks import check_range
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import SEEDS
from cosmos_demo.workflows.report import reasoner_name

_LONGEST_PROMPT = 4000
_CRITIQUE = (
    "This was generated from the prompt “{prompt}”. In a few sentences, say whether its shapes "
    "and motion are physically possible, and whether it shows what the prompt asks for. Then end "
    "with two lines, each with a score from 1 for bad to 5 for flawless:\nPhysics: N\nPrompt: N"
)


def best_of(
    generate_workflow: GenerateWorkflow,
    ask_workflow: AskWorkflow,
    request: GenerateRequest,
    count: int | None,
    save: Callable[[Result], Path],
    stop: threading.Event,
    judge: str | None = None,
) -> Generator[Event, None, None]:
    """Yields `Saved` for each take, and ends with `Ranked`.

    All are made before any is judged, so models that do not fit in memory together swap only once.
    A single take is not judged, and ends with `Saved`.
    """
    if count is None or count == 1:
        yield from generate_workflow.generate(request, save, stop)
        return
    check_range("The number of takes", count, 2, ask_workflow.profile.most_takes, whole=True)
    if not MODES[request.options.mode].draws:
        problem = f"The {request.options.mode} mode makes no new video for a judge to rank."
        raise UserError(problem, "Ask for one take.")
    reasoner = ask_workflow.manager.reasoner(judge)
    # Fail now if the judge cannot run, and not after minutes of generating.
    ask_workflow.manager.plan(reasoner)
    ask_workflow.manager.download_bytes(reasoner)
    first = secrets.randbelow(SEEDS) if request.options.seed is None else int(request.options.seed)
    made = []
    for number in range(int(count)):
        seeded = replace(request, options=replace(request.options, seed=(first + number) % SEEDS))
        events = generate_workflow.generate(seeded, save, stop)
        saved = yield from labelled(events, f"Take {number + 1} of {count:g}")
        assert isinstance(saved, Saved)
        made.append(saved)
    takes = []
    for number, saved in enumerate(made):
        label = f"Judging take {number + 1} of {count:g}"
        yield Progress(label)
        asked = judging_request(saved, request.options.prompt, judge)
        try:
            done = yield from labelled(ask_workflow.ask(asked, stop), label, only_progress=True)
        except UserError as error:
            takes.append(Take(saved, critique=f"It could not be judged. {error}"))
            continue
        check(stop)
        assert isinstance(done, Done)
        takes.append(scored(saved, done.answer))
    takes.sort(
        key=lambda take: (take.score or 0, take.physics or take.following or 0), reverse=True
    )
    reasoner = ask_workflow.manager.reasoner(judge)  # A default may have failed to download.
    yield Ranked(tuple(takes), reasoner_name(reasoner.name, stand_in=reasoner.family.stand_in))


def judging_request(saved: Saved, prompt: str, judge: str | None) -> AskRequest:
    question = _CRITIQUE.replace("{prompt}", prompt[:_LONGEST_PROMPT])
    return AskRequest(saved.file, question, AskOptions(judge, think=False, temperature=0))


def scored(saved: Saved, critique: str) -> Take:
    scores = (parse_score(critique, name, fractions=True) for name in ("Physics", "Prompt"))
    return Take(saved, next(scores), next(scores), critique)


def places(takes: Sequence[Take]) -> list[int | None]:
    """Equal scores share a place. No take has one unless some scored better than others."""
    scores = [take.score for take in takes if take.score]
    if len(set(scores)) < 2:
        return [None] * len(takes)
    return [
        1 + sum(score > take.score for score in scores) if take.score else None for take in takes
    ]


def ranking_sentence(takes: Sequence[Take], judge: str) -> str:
    """How far the order of `takes` means anything."""
    count = sum(take.score is not None for take in takes)
    if any(places(takes)):
        rest = "" if count == len(takes) else " A take that lacks a score has no place."
        return f"Best first, in the opinion of {judge}.{rest}"
    if count > 1:
        which = "them all" if count == len(takes) else f"{count} of them"
        return f"Not ranked: {judge} gave {which} the same score."
    return f"Not ranked: {judge} scored {'only one' if count else 'none'} of them."


def labelled(
    events: Events, label: str, *, only_progress: bool = False
) -> Generator[Event, None, Event]:
    """Put `label` before each stage of progress, and return the last event."""
    with closing(events):
        for event in events:
            if isinstance(event, Progress):
                yield replace(event, stage=f"{label}: {event.stage}")
            elif not only_progress:
                yield event
    return event
