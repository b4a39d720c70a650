"""Quiz a reasoner on clips whose truth is known, and say how far above chance it is."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from cosmos_demo.answers import parse_choice
from cosmos_demo.evaluation.intervals import wilson_interval
from cosmos_demo.evaluation.quiz import KINDS, QuizItem, make_quiz
from cosmos_demo.events import Done, Note, Progress
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow


@dataclass(frozen=True)
class Mark:
    item: QuizItem
    done: Done
    picked: int | None


@dataclass(frozen=True)
class Score:
    kind: str
    right: int
    asked: int
    # Replies that picked no option. They count as wrong.
    unreadable: int
    accuracy: float
    low: float
    high: float
    chance: float


def take_quiz(
    ask_workflow: AskWorkflow, options: AskOptions, per_kind: int, seed: int, run: RunContext
) -> list[Mark]:
    ask_workflow.manager.names.keep_default()
    quiz, marks = make_quiz(per_kind, seed), []
    with tempfile.TemporaryDirectory() as folder:
        for number, item in enumerate(quiz):
            run.emit(Progress("Asking", number / len(quiz), f"{number + 1} of {len(quiz)}"))
            item.write(clip := Path(folder) / f"{number}.mp4")
            lettered = "\n".join(
                f"({ascii_uppercase[at]}) {text}" for at, text in enumerate(item.options)
            )
            question = f"{item.question}\n{lettered}\nAnswer with the letter."
            for event in ask_workflow.ask(AskRequest(clip, question, options), run.stop):
                # The first one also downloads and loads.
                if isinstance(event, Note) or (isinstance(event, Progress) and not number):
                    run.emit(event)
            run.check()
            assert isinstance(event, Done)
            marks.append(Mark(item, event, parse_choice(event.answer, item.options)))
    return marks


def scores(marks: list[Mark]) -> list[Score]:
    groups = {kind: [mark for mark in marks if mark.item.kind == kind] for kind in KINDS}
    return [_score(kind, group) for kind, group in (groups | {"all": marks}).items()]


def _score(kind: str, marks: list[Mark]) -> Score:
    right, asked = sum(mark.picked == mark.item.truth for mark in marks), len(marks)
    unreadable = sum(mark.picked is None for mark in marks)
    chance = sum(1 / len(mark.item.options) for mark in marks) / asked
    return Score(
        kind, right, asked, unreadable, right / asked, *wilson_interval(right, asked), chance
    )
