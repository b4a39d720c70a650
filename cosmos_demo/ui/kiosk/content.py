"""What the kiosk has to show: examples, prompts, and replays of what this machine made."""

import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from cosmos_demo.catalog.modes import MODES
from cosmos_demo.catalog.prompts import Idea
from cosmos_demo.errors import UserError
from cosmos_demo.examples import EXAMPLES, load_examples
from cosmos_demo.recipe import parse_structured
from cosmos_demo.results.prepared import Prepared, RecordedAnswer
from cosmos_demo.ui.context import App
from cosmos_demo.ui.credits import MINIATURE, STAND_IN, made_by
from cosmos_demo.ui.drive.calls import driver_view
from cosmos_demo.ui.drive.drivers import Driver, choose_driver, the_miniature
from cosmos_demo.ui.markup import file_url, picture_uri, plain_text
from cosmos_demo.workflows.prepare import kiosk_store, timed_on

View = dict[str, Any]


@dataclass(frozen=True)
class KioskContent:
    view: View
    # The prompts that a visitor can have made, each with the best preset that is quick enough.
    quick: dict[str, tuple[Idea, str]]
    driver: Driver


def load_content(app: App) -> KioskContent:
    try:
        prepared = kiosk_store().read()
    except UserError as error:
        print(error, file=sys.stderr)
        prepared = Prepared()
    examples = {
        each.name: {
            "name": each.name,
            "title": each.title,
            "src": picture_uri(each.poster.read_bytes()),
            "url": file_url(app.visits.public(each.video)),
            "questions": each.questions,
        }
        for each in load_examples().values()
    }
    driver = _driver(app, prepared)
    caveats = _caveats(app) | {"drive": MINIATURE * driver.model.miniature}
    replays = [
        _replay_of_answer(each, examples[each.example], prepared.created)
        for each in prepared.answers
        if each.example in examples
    ]
    ideas, quick = [], {}
    for idea, preset in _ideas(app, prepared):
        replay, poster = _replay_of(app, prepared, idea)
        poster = poster or (idea.picture and picture_uri((EXAMPLES / idea.picture).read_bytes()))
        if preset:
            quick[idea.title] = (idea, preset)
        if preset or replay:
            ideas.append(
                {
                    "name": idea.title,
                    "title": idea.title,
                    "src": poster,
                    "prompt": _in_words(idea.prompt),
                    "quick": bool(preset),
                    "replay": replay,
                }
            )
        if replay:
            replays.insert(min(2 * len(ideas) - 1, len(replays)), replay)
    # With nothing recorded, the attract screen plays the examples and a question about each.
    unanswered = [
        _example_clip(each) | {"caveat": caveats.get("ask")} for each in examples.values()
    ]
    driving, slides = None, replays or unanswered
    with suppress(UserError):  # The owner may have forced a backend that cannot run it.
        app.manager.plan(driver.model)
        driving = driver_view(app, driver)
        slides.insert(2, _invitation_to_drive(driving["places"][0]["src"], caveats["drive"]))
    view = {
        "examples": list(examples.values()),
        "ideas": ideas,
        "replays": slides,
        "driver": driving,
        "caveats": caveats,
    }
    return KioskContent(view, quick, driver)


def _driver(app: App, prepared: Prepared) -> Driver:
    """Cosmos drives only if `prepare` found that a visitor would wait for a video from it."""
    with suppress(UserError):
        driver = choose_driver(app, None)
        if driver.model.miniature or (
            prepared.generator == timed_on(app.manager, driver.model)
            and prepared.quick_preset(video=True)
        ):
            # The screen says that it is a miniature. Why is the owner's business.
            return replace(driver, why_not="")
    return the_miniature()


def _invitation_to_drive(picture: str, caveat: str) -> View:
    return {
        "mode": "drive",
        "url": picture,
        "picture": True,
        "label": "Example picture",
        "asked": "Steer, and the model imagines the road ahead.",
        "caveat": caveat,
    }


def _caveats(app: App) -> dict[str, str]:
    """For each of the kiosk's modes, what to say if its model is not Cosmos."""
    caveats = {}
    with suppress(UserError):
        if app.manager.reasoner(app.settings.model).family.stand_in:
            caveats["ask"] = caveats["live"] = STAND_IN
    with suppress(UserError):
        if app.manager.generator(app.settings.generator).miniature:
            caveats["make"] = MINIATURE
    return caveats


def _example_clip(example: View) -> View:
    return {
        "mode": "ask",
        "name": example["name"],
        "url": example["url"],
        "label": "Example clip",
        "asked": example["questions"][0],
    }


def _replay_of_answer(recorded: RecordedAnswer, example: View, created: str) -> View:
    """This machine made the answer, and not the clip."""
    named = recorded.line.partition(" · ")[0]
    model = named.removesuffix(" (stand-in)")
    return _example_clip(example) | {
        "asked": recorded.question,
        "said": plain_text(recorded.answer),
        "line": f"Replay · answered here by {model} on {created[:10]}",
        "caveat": STAND_IN if model != named else "",
    }


def _ideas(app: App, prepared: Prepared) -> list[tuple[Idea, str | None]]:
    try:
        model = app.manager.generator(app.settings.generator)
        times_hold = prepared.generator == timed_on(app.manager, model)
    except UserError:
        return []
    # With no times to go by, only the miniature is known to be quick.
    untimed = "draft" if model.miniature else None
    return [
        (idea, prepared.quick_preset(video=MODES[idea.mode].video) if times_hold else untimed)
        for idea in model.capabilities.ideas
        if not MODES[idea.mode].action
    ]


def _replay_of(app: App, prepared: Prepared, idea: Idea) -> tuple[View | None, str | None]:
    with suppress(UserError, OSError):
        entry = kiosk_store().gallery.get(prepared.results.get(idea.title))
        replay = {
            "mode": "make",
            "name": idea.title,
            "url": file_url(app.visits.public(entry.file)),
            "picture": entry.record.recipe.frames == 1,
            "asked": _in_words(entry.record.recipe.prompt),
            "label": f"Replay · made by this machine on {str(entry.record.created)[:10]}",
            "caveat": MINIATURE if entry.record.miniature else "",
            **made_by(entry.record),
        }
        return replay, picture_uri(entry.poster.read_bytes())
    return None, None


def _in_words(prompt: str) -> str:
    return str((parse_structured(prompt) or {}).get("temporal_caption", prompt))
