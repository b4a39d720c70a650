"""Have the reasoner say which of two futures is safer. A wrong verdict is worse than none."""

import json
import re
import threading
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial

from cosmos_demo.answers.prose import plain, sentences
from cosmos_demo.answers.schema import InvalidAnswer, Schema
from cosmos_demo.errors import UserError
from cosmos_demo.events import Done, Event, Progress
from cosmos_demo.media.excerpt import Excerpt
from cosmos_demo.results import Entry
from cosmos_demo.results.drives import Drive, Opinion
from cosmos_demo.run import Events, check
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow, data_in
from cosmos_demo.workflows.best_of import labelled
from cosmos_demo.workflows.checks import well_formed

_NAMES = ("Future A", "Future B")
_QUESTION = (
    "Future A and Future B are two ways in which a vehicle could drive on from the same place. "
    "In which is it less likely to hit something or to leave the road? Give a reason in one "
    'sentence, and then name the safer future, or say "unsure" if they are alike.'
)
_FORM = Schema(
    json.dumps(
        {
            "type": "object",
            "properties": {
                "reason": {"type": "string", "maxLength": 240},
                "safer": {"enum": [*_NAMES, "unsure"]},
            },
            "required": ["reason", "safer"],
        }
    )
)
_MOST_TOKENS = 320
# For the two clips together. A move is short, and each frame costs seconds on a CPU.
_FRAMES = 8
_LETTER = re.compile(
    r"(?i:future) ([AB])\b|(?<![\w'-])(B)\b|\b(A)(?= (?:is|was|has|looks|seems)\b)"
)
_SAFER = re.compile(r"\b(?:safer|safest|more safe|less (?:risky|dangerous|likely))\b")
_RISKIER = re.compile(r"\b(?:riskier|less safe|unsafe|more (?:risky|dangerous|likely))\b")
_DENIAL = re.compile(r"\b(?:not|no|neither|never)\b|n't")


def judge_futures(
    ask_workflow: AskWorkflow,
    drive: Drive,
    pair: Sequence[str],
    model: str | None,
    stop: threading.Event,
) -> Events:
    """Store an `Opinion` on two steps from the same place.

    A model may favour the first clip, or the letter A. So it is asked again with the two swapped,
    and has given a verdict only if it names the same future both times.
    """
    steps, names = drive.steps(), sorted(set(pair))
    if len(names) != 2 or not {*names} <= steps.keys() or len({steps[n].parent for n in names}) > 1:
        raise UserError("Those are not two futures of one place.", "Go back, and try another move.")
    first, second = map(drive.gallery.get, names)
    look = partial(_look, ask_workflow, model, stop)
    done, picked, reason = yield from look("Comparing the two", first, second)
    opinion = partial(Opinion, done.model_name, done.stand_in)
    found = opinion("undecided")
    if picked is not None:
        _, swapped, why = yield from look("Checking with the two swapped", second, first)
        if swapped is None:
            pass
        elif swapped == picked or contradicts(reason, picked) or contradicts(why, swapped):
            found = opinion("inconsistent")
        else:
            found = opinion("B" if picked else "A", well_formed(reason).strip())
    drive.keep_opinion(first.id, second.id, found)


def contradicts(reason: str, picked: int) -> bool:
    """Whether a sentence begins with a future, and says the opposite of the choice about it."""
    for sentence in sentences(plain(reason)):
        claims = [*_SAFER.finditer(sentence), *_RISKIER.finditer(sentence)]
        for claim in claims:
            if subjects := list(_LETTER.finditer(sentence, 0, claim.start())):
                subject = subjects[-1]
                is_picked = "AB".index(subject[subject.lastindex or 0]) == picked
                is_denied = bool(_DENIAL.search(sentence, subject.end(), claim.start()))
                if ((claim.re is _SAFER) != is_denied) != is_picked:
                    return True
    return False


def _look(
    ask_workflow: AskWorkflow, model: str | None, stop: threading.Event, label: str, *futures: Entry
) -> Generator[Event, None, tuple[Done, int | None, str]]:
    """Gives the reply, the index of the future that it calls safer, and its reason."""
    shown, other = map(_named_clip, futures, _NAMES)
    options = AskOptions(
        model, think=False, max_frames=_FRAMES, max_tokens=_MOST_TOKENS, temperature=0, schema=_FORM
    )
    yield Progress(label)
    done = None
    # A reply that does not fit the form is an answer too: it gives no verdict.
    with suppress(InvalidAnswer):
        events = ask_workflow.ask(AskRequest(shown, _QUESTION, options, also=(other,)), stop)
        for event in labelled(events, label):
            if isinstance(event, Progress):
                yield event
            elif isinstance(event, Done):
                done = event
    check(stop)
    assert done is not None
    with suppress(InvalidAnswer):
        if (answer := data_in(done, _FORM))["safer"] in _NAMES:
            return done, _NAMES.index(answer["safer"]), answer["reason"]
    return done, None, ""


def _named_clip(entry: Entry, name: str) -> Excerpt:
    recipe = entry.record.recipe
    return Excerpt(entry.file, 0, recipe.frames / recipe.fps, recipe.fps, name)
