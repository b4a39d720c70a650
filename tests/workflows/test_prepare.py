import json

import pytest

from cosmos_demo.errors import UserError
from cosmos_demo.events import Note
from cosmos_demo.results.prepared import KioskStore, Prepared
from cosmos_demo.run import RunContext
from cosmos_demo.settings import Settings
from cosmos_demo.workflows import prepare as preparing
from tests.support.asking import answer, job
from tests.support.serving import served_by


@pytest.mark.slow
def test_a_preset_that_is_too_slow_is_given_up_and_the_examples_are_rendered_anyway(
    scripted, monkeypatch
):
    monkeypatch.setattr(preparing, "LONGEST_WAIT_SECONDS", 0.001)
    events, store = [], preparing.kiosk_store()
    (old := store.gallery.folder / "20260101-000000-000000-abcdef").mkdir(parents=True)
    prepared = preparing.prepare(served_by(scripted().url), Settings(), RunContext(events.append))
    assert prepared == store.read()
    assert prepared.quick_preset(video=True) is None
    assert any(
        "will not get the video draft" in each.text for each in events if isinstance(each, Note)
    )
    assert [each.answer for each in prepared.answers] == ["Fine."] * 4
    assert store.gallery.get(prepared.results["Bounce"]).record.recipe.frames == 33
    assert not old.exists()


def test_visitors_get_the_best_preset_that_takes_about_a_minute():
    prepared = Prepared(
        seconds={"image draft": 5, "image quality": 60, "video draft": 70, "video quality": 200}
    )
    assert [prepared.quick_preset(video=video) for video in (False, True)] == ["quality", "draft"]


def test_format_1_opens_and_what_does_not_says_what_to_do(tmp_path):
    store, file = KioskStore(tmp_path), tmp_path / "prepared.json"
    with pytest.raises(UserError, match="not been prepared"):
        store.read()
    answers = [{"example": "warehouse", "question": "Safe?", "answer": "No.", "line": "A model"}]
    stored = {"format": 1, "created": "2026-12-25T08:00:00+00:00", "generator": "pocket"}
    stored |= {"seconds": {"image draft": 0.3}, "answers": answers, "results": {"Still": "x"}}
    file.write_text(json.dumps(stored))
    assert (store.read().answers[0].answer, store.read().results) == ("No.", {"Still": "x"})
    for text, message in [
        (json.dumps(stored | {"format": 2}), "newer"),
        ("{", "damaged"),
        ("[]", "damaged"),
    ]:
        file.write_text(text)
        with pytest.raises(UserError, match=f"{message}.*cosmos-demo prepare"):
            store.read()


@pytest.mark.parametrize(("seconds", "most"), [(1e-6, 5), (100, 31)])
def test_a_thought_is_closed_when_its_time_or_most_of_its_tokens_are_up(
    manager, reasoner, seconds, most
):
    endless = reasoner("qwen3_vl", "<think>", "hm.", "hm.")
    assert not answer(manager, endless, job(max_tokens=40)).answer
    done = answer(manager, endless, job(max_tokens=40, think_seconds=seconds))
    assert 0 < done.reasoning.count("hm.") <= most
    assert "</think>" in done.draft.text
