"""Have the reasoner write a prompt for the generator."""

import json
import threading
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from cosmos_demo.answers import json_values
from cosmos_demo.catalog.reasoners import Sampling
from cosmos_demo.errors import UserError
from cosmos_demo.events import Answer, Done, Event, Note, Progress, Sampled, Written
from cosmos_demo.media.memory_frames import MemoryFrames
from cosmos_demo.models.reasoners.job import NO_CLIP, ReasonJob
from cosmos_demo.recipe import parse_structured
from cosmos_demo.run import check
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from cosmos_demo.workflows.checks import MOST_CHARACTERS, check_length, well_formed

_TOKENS, _TOKENS_OF_A_GUESS = 1024, 96
_BLANK = "..."
_WHAT_NEXT = (
    "In two sentences, describe the scene and what most likely happens in the next few seconds."
)


def prompt_template(*, video: bool) -> dict[str, Any]:
    """The part of Cosmos3's caption structure that a small model can fill."""
    subject = ["description", "appearance_details", "location", *(["action"] if video else [])]
    camera = ["framing", "camera_angle", *(["camera_motion"] if video else [])]
    return {
        "subjects": [dict.fromkeys(subject, _BLANK)],
        "background_setting": _BLANK,
        "lighting": dict.fromkeys(["conditions", "direction", "shadows"], _BLANK),
        "aesthetics": dict.fromkeys(["composition", "color_scheme", "mood_atmosphere"], _BLANK),
        "cinematography": dict.fromkeys(camera, _BLANK),
        "style_medium": _BLANK,
        "temporal_caption" if video else "comprehensive_t2i_caption": _BLANK,
    }


def expand_prompt(
    ask_workflow: AskWorkflow,
    prompt: str,
    stop: threading.Event,
    *,
    video: bool,
    model: str | None = None,
    start: Path | MemoryFrames | None = None,
    source_fps: float | None = None,
) -> Generator[Event, None, None]:
    """Ends with `Written`. After a `UserError`, the caller can still use the plain prompt."""
    if not prompt.strip():
        raise UserError("There is no prompt to expand.", "Write one sentence first.")
    check_length("The prompt", prompt)
    if parse_structured(prompt) is not None:
        raise UserError("The prompt is JSON already.", "Edit it, or write a new sentence.")
    reasoner, clip, form = (
        ask_workflow.manager.reasoner(model),
        NO_CLIP,
        prompt_template(video=video),
    )
    if start:
        options = AskOptions(model, max_frames=2, source_fps=source_fps)
        *_, sampled = ask_workflow.sample(start, options, stop)
        assert isinstance(sampled, Sampled)
        clip = sampled.clip
    question = (
        f"Plan {'a short video' if video else 'a picture'} of this: {well_formed(prompt).strip()}\n"
        + ("It goes on from what you are shown.\n" if start else "")
        + f"Fill in every {_BLANK} of this JSON with concrete things that can be seen. Stay true "
        f"to the request, and reply with the JSON alone.\n{json.dumps(form)}"
    )
    tokens = min(_TOKENS, ask_workflow.default_tokens(reasoner))
    job = ReasonJob(clip, False, question, Sampling(0.3, 0.9), tokens, once=True)
    done = yield from _as_progress(
        ask_workflow.manager.run(reasoner, job, stop), "Expanding the prompt"
    )
    check(stop)
    filled = (_filled(value, form) for value in json_values(done.answer))
    required = {"subjects", "background_setting", list(form)[-1]}
    whole = next((each for each in filled if each and required <= each.keys()), None)
    text = json.dumps(whole, indent=1, ensure_ascii=False)
    if whole is None or len(text) > MOST_CHARACTERS:
        raise UserError(
            f"{reasoner.name} did not write a whole JSON prompt, so yours is kept.",
            "The stand-in seldom can." if reasoner.family.stand_in else "Try again.",
        )
    yield Written(text)


def guess_what_follows(
    ask_workflow: AskWorkflow,
    clip: Path,
    part: tuple[float, float | None],
    model: str | None,
    stop: threading.Event,
    source_fps: float | None = None,
) -> Generator[Event, None, None]:
    """Write a prompt for continuing `clip`. Ends with `Written`."""
    options = AskOptions(model, think=False, max_tokens=_TOKENS_OF_A_GUESS, source_fps=source_fps)
    asking = ask_workflow.ask(
        AskRequest(clip, _WHAT_NEXT, options, start=part[0], end=part[1]), stop
    )
    done = yield from _as_progress(asking, "Guessing what comes next")
    check(stop)
    yield Written(done.answer.lstrip("{`"))


def _as_progress(events: Generator[Event, None, None], stage: str) -> Generator[Event, None, Done]:
    """Report a reply as a growing count of words, and return it when it is done."""

    words = 0
    with closing(events):
        for event in events:
            if isinstance(event, Progress | Note):
                yield event
            elif isinstance(event, Answer) and " " in event.text:
                yield Progress(stage, detail=f"{(words := words + event.text.count(' '))} words")
    assert isinstance(event, Done)
    return event


def _filled(value: Any, form: Any) -> Any:
    """`value` cut down to the form's shape, without its blanks. Falsy if nothing is left."""
    if isinstance(form, dict) and isinstance(value, dict):
        parts = {key: _filled(value.get(key), shape) for key, shape in form.items()}
        return {key: part for key, part in parts.items() if part}
    if isinstance(form, list):
        items = value if isinstance(value, list) else [value]
        return list(filter(None, (_filled(item, form[0]) for item in items)))
    if isinstance(form, str) and isinstance(value, str) and value.strip(".… "):
        return value.strip()
    return None
