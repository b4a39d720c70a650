import shutil

import pytest

from cosmos_demo.errors import UserError
from cosmos_demo.examples import load_examples
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow


def ask(ask_workflow, media, question="What moves?", **options):
    return list(
        ask_workflow.ask(AskRequest(media, question, AskOptions(**{"max_tokens": 8} | options)))
    )


@pytest.mark.parametrize(
    "options",
    [
        {"fps": 0},
        {"fps": float("nan")},
        {"fps": None},
        {"max_frames": 0},
        {"max_frames": 2.5},
        {"max_tokens": -1},
        {"max_tokens": float("inf")},
        {"temperature": 3},
        {"temperature": "hot"},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_with_its_range(options):
    with pytest.raises(UserError, match=r"cannot be .* from .* to"):
        AskOptions(**options)


@pytest.mark.parametrize(
    ("question", "message"), [(" \n", "empty"), ("x" * 20_001, "Shorten")], ids=len
)
def test_a_bad_question_is_refused(video, question, message):
    with pytest.raises(UserError, match=message):
        AskRequest(video, question)


def test_too_many_frames_are_refused_with_the_models_limit(manager, video):
    with pytest.raises(UserError, match="at most 64"):
        ask(AskWorkflow(manager), video, model="SmolVLM2-500M", max_frames=65)


def test_a_bad_file_is_refused_before_the_hub_is_asked(manager, hub, tmp_path):
    (tmp_path / "clip.mp4").touch()
    with pytest.raises(UserError, match="empty"):
        ask(AskWorkflow(manager), tmp_path / "clip.mp4")
    assert hub.requests == 0


@pytest.mark.slow
def test_a_file_is_decoded_once_and_again_when_it_changes(reasoner, manager, video, tmp_path):
    ask_workflow, path = AskWorkflow(manager), shutil.copyfile(video, tmp_path / "clip.mp4")

    def clip_seen():
        events = ask(ask_workflow, path, model=str(reasoner()), max_frames=4)
        return next(event.clip for event in events if hasattr(event, "clip"))

    first = clip_seen()
    assert clip_seen() is first
    shutil.copyfile(load_examples()["dominoes"].video, path)
    assert (clip_seen().frames[0] != first.frames[0]).any()


@pytest.mark.slow
def test_replies_vary_unless_the_temperature_is_zero(reasoner, manager, video):
    ask_workflow, options = (
        AskWorkflow(manager),
        {"model": str(reasoner()), "max_frames": 2, "think": False},
    )

    def different_replies(**more):
        return len({ask(ask_workflow, video, **options, **more)[-1].draft.tokens for _ in range(6)})

    assert different_replies() > 1
    assert different_replies(temperature=0) == 1


def test_a_question_in_the_wrong_encoding_is_still_answered(reasoner, manager, video):
    events = ask(AskWorkflow(manager), video, "caf\udce9?", model=str(reasoner()), max_frames=2)
    assert events[-1].new_tokens > 0
