from dataclasses import replace

import pytest

from cosmos_demo.catalog import reasoners
from cosmos_demo.engines.manager import Manager
from cosmos_demo.models.reasoners.job import Exchange
from tests.support.asking import answer, job, noise_clip
from tests.support.stock import Stock
from tests.support.tiny_reasoners import ARCHITECTURES

pytestmark = pytest.mark.parametrize("architecture", ARCHITECTURES)


@pytest.mark.slow
@pytest.mark.parametrize("think", [True, False])
@pytest.mark.parametrize("times", [(0.0,), (0.0, 0.3, 61.2), (0.0, 0.4, 0.5, 1.7)], ids=len)
def test_greedy_tokens_match_cold_and_cached(reasoner, manager, architecture, times, think):
    folder, first = reasoner(architecture), job(noise_clip(times=times), think=think)
    follow_up = replace(first, question="And then?", history=(Exchange(first.question, "A ball."),))
    questions = [first, follow_up, replace(first, question="How many?"), first]
    replies = [answer(manager, folder, asked) for asked in questions]

    stock = Stock(folder)
    assert [reply.draft.tokens for reply in replies] == [stock.tokens(asked) for asked in questions]
    assert [reply.cached_tokens > 0 for reply in replies] == [False, True, True, True]
    assert len({reply.draft.tokens for reply in replies}) == 3


@pytest.mark.slow
def test_users_whose_clips_alternate_each_get_their_own_answer(reasoner, manager, architecture):
    folder = reasoner(architecture)
    clips = [
        noise_clip(1),
        noise_clip(2),  # The same prompt tokens as the first.
        noise_clip(1, times=(0.0, 2.0, 4.0, 9.0)),  # The same pixels as the first.
        noise_clip(3, size=(160, 64)),  # Another shift of the text's positions.
    ]
    questions = [job(clip, text) for text in ("What moves?", "Why?") for clip in clips]
    replies = [answer(manager, folder, asked) for asked in questions]

    stock = Stock(folder)
    assert [reply.draft.tokens for reply in replies] == [stock.tokens(asked) for asked in questions]
    assert [reply.cached_tokens > 0 for reply in replies] == [False] * 4 + [True] * 4
    assert len({reply.draft.tokens for reply in replies}) == 8


def test_a_question_longer_than_one_step_matches(reasoner, manager, architecture):
    folder, asked = reasoner(architecture), job(question="Look again, closely. " * 40)
    assert answer(manager, folder, asked).draft.tokens == Stock(folder).tokens(asked)


def test_a_continued_reply_equals_one_that_was_never_cut(reasoner, manager, architecture):
    folder = reasoner(architecture)
    whole, cut = (answer(manager, folder, job(max_tokens=limit)) for limit in (20, 7))
    fresh = Manager(detect=manager.hardware)
    for each in (manager, fresh):
        continued = answer(each, folder, job(max_tokens=13, resume=cut.draft))
        assert continued.draft.tokens == whole.draft.tokens
        assert (continued.reasoning, continued.answer) == (whole.reasoning, whole.answer)


def test_a_fine_tune_gets_its_familys_ways(reasoner, manager, architecture):
    assert manager.reasoner(str(reasoner(architecture))).family is reasoners.FAMILIES[architecture]


@pytest.mark.gpu
def test_on_a_gpu_the_first_token_matches_and_the_clip_is_cached(reasoner, architecture):
    folder, manager = reasoner(architecture), Manager()
    cold, cached = (answer(manager, folder, job(max_tokens=1)) for _ in range(2))
    dtype = {"bf16": "bfloat16", "fp16": "float16"}[cold.precision]
    expected = Stock(folder, dtype, "cuda").tokens(job(max_tokens=1))
    assert cold.draft.tokens == cached.draft.tokens == expected
    assert cached.cached_tokens > 0
