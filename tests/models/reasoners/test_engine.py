import pickle
import threading
from dataclasses import replace

import pytest

from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Answer, Progress, Thought
from cosmos_demo.workflows.report import ending_note
from tests.support.asking import THOUGHT, answer, events_of, job, noise_clip
from tests.support.machines import cpu

TEXT_LAYERS = 3


@pytest.mark.parametrize("special", [False, True], ids=["plain tags", "special tags"])
@pytest.mark.parametrize(
    ("architecture", "script"), [("qwen3_vl", THOUGHT), ("cosmos3_edge", THOUGHT[1:])]
)
def test_thought_and_answer_stream_apart(reasoner, manager, architecture, script, special):
    events = events_of(manager, reasoner(architecture, *script, special_think_tags=special), job())
    assert [event for event in events if isinstance(event, Thought | Answer)] == [
        *map(Thought, ("Road", "␣is", "␣clear.")),
        *map(Answer, ("**Yes**", "␣go.")),
    ]
    assert (events[-1].finish, ending_note(events[-1])) == ("complete", "")


def test_jobs_and_events_pickle(reasoner, manager):
    events = events_of(manager, reasoner("qwen3_vl", *THOUGHT), pickle.loads(pickle.dumps(job())))
    assert pickle.loads(pickle.dumps(events)) == events


def test_a_thought_cut_off_says_so_and_can_be_continued(reasoner, manager):
    folder = reasoner("qwen3_vl", *THOUGHT)
    cut = answer(manager, folder, job(max_tokens=3))
    assert (cut.reasoning, cut.answer, cut.finish) == ("Road␣is", "", "length")
    assert "cut the thought off" in ending_note(cut)
    whole = answer(manager, folder, job(resume=cut.draft))
    assert (whole.reasoning, whole.answer) == ("Road␣is␣clear.", "**Yes**␣go.")


def test_a_character_split_over_tokens_arrives_whole_even_across_a_cut(reasoner, manager):
    folder = reasoner("qwen3_vl", "å", "·", "¥")  # The three byte tokens of 工.
    assert [e for e in events_of(manager, folder, job()) if isinstance(e, Answer)] == [Answer("工")]
    cut = answer(manager, folder, job(max_tokens=2))
    assert answer(manager, folder, job(resume=cut.draft)).answer == "工"


@pytest.mark.parametrize("stop_at", [1, 4])
def test_stop_while_encoding_ends_within_a_layer(reasoner, manager, steps, stop_at):
    stop = threading.Event()
    steps.before = lambda: steps.count == stop_at and stop.set()
    with pytest.raises(Stopped):
        events_of(manager, reasoner(), job(), stop)
    assert steps.count == stop_at
    assert answer(manager, reasoner(), job()).cached_tokens == 0


def test_stop_while_writing_ends_within_a_token_and_keeps_the_text(reasoner, manager, steps):
    stop = threading.Event()
    steps.before = lambda: steps.count == 30 and stop.set()
    done = events_of(manager, reasoner("qwen3_vl", "tick", "tick"), job(max_tokens=500), stop)[-1]
    assert steps.count < 30 + TEXT_LAYERS
    assert (done.finish, done.answer) == ("stopped", "tick" * done.new_tokens)


def test_a_failure_between_layers_leaves_the_cache_right(reasoner, manager, steps):
    expected = answer(manager, reasoner(), job()).draft.tokens
    failing_at = steps.count + 2 * TEXT_LAYERS + 2
    steps.before = lambda: 1 / (steps.count - failing_at)
    with pytest.raises(ZeroDivisionError):
        answer(manager, reasoner(), job())
    assert answer(manager, reasoner(), job()).draft.tokens == expected


def test_encoding_reports_rising_progress(reasoner, manager):
    events = events_of(manager, reasoner(), job())
    watching = [e.fraction for e in events if isinstance(e, Progress) and "4 frames" in e.stage]
    assert watching == sorted(watching)
    assert watching[0] == 0 < watching[-1] < 1


def with_context(manager, folder, tokens):
    model = manager.reasoner(str(folder))
    return replace(model, family=replace(model.family, context_tokens=tokens))


@pytest.mark.slow
@pytest.mark.parametrize(("room_for", "clips", "kept"), [(3.9, 6, 3), (50, 11, 8)])
def test_the_cache_is_bounded_in_tokens_and_in_clips(reasoner, manager, room_for, clips, kept):
    each = answer(Manager(detect=cpu), reasoner(), job(max_tokens=1)).prompt_tokens
    model = with_context(manager, reasoner(), int(room_for * each))

    def was_cached(seed):
        return list(manager.run(model, job(noise_clip(seed), max_tokens=1)))[-1].cached_tokens > 0

    assert not any(map(was_cached, range(clips)))
    newest_first = [was_cached(seed) for seed in reversed(range(clips))]
    assert newest_first == [True] * kept + [False] * (clips - kept)


@pytest.mark.slow
def test_a_conversation_past_the_context_is_refused_and_a_reply_is_cut_at_it(reasoner, manager):
    model = with_context(manager, reasoner("qwen3_vl", "tick", "tick"), 300)
    with pytest.raises(UserError, match="Start a new conversation"):
        list(manager.run(model, job(question="long " * 100)))
    done = list(manager.run(model, job(think=False, max_tokens=1000)))[-1]
    assert done.finish == "length"
    assert done.prompt_tokens + done.new_tokens <= 300
