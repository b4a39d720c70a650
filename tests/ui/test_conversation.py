"""The stored conversation and the feed of its changes, with no browser."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.answers import Moment
from cosmos_demo.answers.schema import Schema
from cosmos_demo.catalog.tasks import TASKS
from cosmos_demo.errors import UserError
from cosmos_demo.events import Answer, Done, Draft, Found
from cosmos_demo.results.conversations import ConversationFolder, ConversationStore, Gone, Header
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.ask.turn_view import turn_view
from cosmos_demo.ui.feed import Feed
from cosmos_demo.workflows.ask import AskOptions, AskRequest
from cosmos_demo.workflows.export import as_json, as_markdown, as_webvtt

FORMAT_1 = Path(__file__).parent / "stored_conversation"
DONE = Done(
    "", "", "complete", "m", "Model", False, False, "torch", "fp32", "CPU", (0.0, 1.0),
    9, 0, 3, 0.5, 4.0, Draft((7, 8), "ab"),
)  # fmt: skip


@pytest.fixture
def store(tmp_path):
    return ConversationStore(tmp_path / "conversations")


@pytest.fixture
def conversation(store, video):
    folder = store.create()
    header = Header("Arm", folder.relative(folder.add_file(video)), 100.0)
    folder.write_header(header)
    return Conversation(folder, header)


def add(conversation, question, answer, finish="complete", *, asked=None, **more):
    request = AskRequest(conversation.media, question, **asked or {})
    turn = Turn(request, duration=100.0, frame_times=(0.0, 1.0), question_id=question, **more)
    if finish:
        turn.apply(replace(DONE, answer=answer, finish=finish))
    turn.end()
    conversation.turns.append(turn)
    conversation.save(turn)
    return turn


def seen_by(conversation, turn):
    return [each.answer for each in conversation.history_for(turn)]


def test_a_retry_replaces_an_answer_only_by_a_whole_one(conversation):
    first = add(conversation, "Why?", "First")
    stopped = add(conversation, "Why?", "Sec", "stopped", attempt=1)
    later = Turn(AskRequest(conversation.media, "And?"))
    assert (seen_by(conversation, later), conversation.replaced()) == (["First"], [])
    third = add(conversation, "Why?", "Third", attempt=2)
    assert (seen_by(conversation, later), conversation.replaced()) == (["Third"], [first, stopped])
    assert seen_by(conversation, third) == []


def test_neither_side_of_a_comparison_sees_the_other(conversation):
    def by(model, question, answer, side):
        return add(conversation, question, answer, side=side, asked={"options": AskOptions(model)})

    by("a", "Alone?", "Alone", "")
    by("a", "One?", "A1", "A")
    by("b", "One?", "B1", "B")
    sides = [by("a", "Two?", "A2", "A"), by("b", "Two?", "B2", "B"), by("c", "Three?", "C", "B")]
    assert [seen_by(conversation, each) for each in sides] == [["A1"], ["B1"], []]
    assert seen_by(conversation, by("a", "Four?", "", "")) == ["Alone", "A1", "A2"]


def test_every_turn_is_read_back_as_it_was_shown(conversation):
    options = AskOptions("m", system="Be brief \ud83d", schema=Schema('{"type": "integer"}'))
    add(conversation, "How many?", "3", asked={"options": options, "also": (conversation.media,)})
    add(conversation, "", '[{"start": 1, "caption": "Falls"}]', asked={"task": TASKS["events"]})
    cut = add(conversation, "Why?", "Because", "length", asked={"start": 2.0, "end": 4.0})
    again = Conversation.read(conversation.folder)
    assert list(map(turn_view, again.turns)) == list(map(turn_view, conversation.turns))
    assert as_json("", again.turns) == as_json("", conversation.turns)
    again.turns[-1].go_on(None)
    assert again.turns[-1].request == replace(cut.request, resume=DONE.draft)


def test_what_format_1_stored_opens_whole(tmp_path):
    stored = Conversation.read(ConversationFolder(shutil.copytree(FORMAT_1, tmp_path / "old")))
    verdict, scan = map(turn_view, stored.turns)
    assert (stored.header.name, stored.unreadable_turns) == ("Arm", 0)
    assert (verdict["verdict"], verdict["scope"]) == ("Not safe", "0:02.0 to 0:04.0")
    assert [each["caption"] for each in scan["events"]] == ["Falls"]
    # It was saved as it ran, and the app was then killed.
    assert (scan["running"], scan["canContinue"]) == (False, True)
    assert "was closed before" in scan["error"]["problem"]


def test_damage_is_reported_and_left_as_it_is(conversation, store):
    folder = conversation.folder
    broken, _ = add(conversation, "One?", "A"), add(conversation, "Two?", "B")
    (folder.path / f"turn-{broken.id}.json").write_text('{"format": 1, "question": 5')
    again = Conversation.read(folder)
    assert ([each.answer for each in again.turns], again.unreadable_turns) == (["B"], 1)
    for text, said in (('{"format": 2}', "newer version"), ("[", "damaged")):
        (folder.path / "conversation.json").write_text(text)
        with pytest.raises(UserError, match=said):
            Conversation.read(folder)
    for name in ("..", f"../conversations/{folder.id}", None):
        with pytest.raises(Gone):
            store.get(name)


def test_a_late_save_does_not_bring_a_deleted_conversation_back(conversation, store):
    conversation.delete()
    add(conversation, "Why?", "Late")
    assert list(store.folder.iterdir()) == []
    assert conversation.unsaved


def test_only_old_clips_that_nobody_asked_about_are_cleared(conversation, store):
    add(conversation, "Why?", "Kept")
    unused, newer, fresh = store.create(), store.create(), store.create()
    (newer.path / "conversation.json").write_text('{"format": 2}')
    for folder in (conversation.folder, unused, newer):
        os.utime(folder.path, (0, 0))
    store.create()
    assert [each.exists() for each in (unused, newer, fresh)] == [False, True, True]
    assert [each for _, each in store.recent()] == [conversation.folder]


def test_a_continue_that_fails_before_any_text_keeps_the_old_text(conversation):
    turn = add(conversation, "Why?", "Because", "length")
    turn.go_on(64)
    turn.end()
    assert (turn.answer, turn.can_continue) == ("Because", True)
    turn.go_on(64)
    turn.apply(Answer("Because it"))
    assert turn.answer == "Because it"


def test_every_export_says_that_a_scan_was_stopped(conversation):
    turn = Turn(AskRequest(conversation.media, "When?", start=10, scan=True), duration=100)
    turn.apply(Found((Moment(11, 12, "Falls"),), 96))
    turn.end()
    said = turn_view(turn)["note"]
    assert said == "The scan was stopped at 1:36.0 of 1:40.0. It had found 1 event."
    assert all(said in export("a.mp4", [turn]) for export in (as_json, as_markdown, as_webvtt))
    assert json.loads(as_json("a.mp4", [turn]))["turns"][0]["start"] == 10


_values = st.text("a🚜", max_size=4) | st.lists(st.integers(0, 1), max_size=3) | st.none()


@given(st.lists(st.tuples(_values, st.booleans()), max_size=8))
def test_a_page_ends_up_with_the_view_even_if_it_misses_replies(steps):
    feed, token, shown = Feed(), None, {}
    for revision, (value, arrives) in enumerate(steps):
        reply = feed.changes(token, {"turn": (revision, lambda value=value: {"key": value})})
        if not arrives:
            continue
        token, shown = reply["token"], {} if reply["whole"] else shown
        for key, (new, *kept) in reply["changes"].get("turn", {}).items():
            if kept and isinstance(new, str):  # Cut as JavaScript does.
                shown[key] = shown[key].encode("utf-16-le")[: 2 * kept[0]].decode("utf-16-le") + new
            else:
                shown[key] = shown[key][: kept[0]] + new if kept else new
        assert shown == {"key": value}
