import re
import threading
from dataclasses import replace

import pytest

from cosmos_demo.engines.manager import Manager
from cosmos_demo.events import Thought
from cosmos_demo.examples import load_examples
from cosmos_demo.media import read_clip
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.models.reasoners.prompt import _DESCRIBE
from tests.support.asking import SMOLVLM, answer, events_of, job
from tests.support.machines import cpu, laptop
from tests.support.stock import Stock

pytestmark = [pytest.mark.download, pytest.mark.slow]


@pytest.fixture(scope="module")
def manager():
    return Manager(detect=cpu)


@pytest.fixture(scope="module")
def warehouse():
    return read_clip(load_examples()["warehouse"].video, max_frames=2, max_side=512)


@pytest.fixture(scope="module")
def whole(manager, warehouse):
    return answer(manager, SMOLVLM, job(warehouse, "What vehicle is this?", max_tokens=200))


def test_greedy_tokens_of_a_real_model_match_stock_on_a_cached_clip(manager, warehouse):
    answer(manager, SMOLVLM, job(warehouse, max_tokens=1))
    asked = job(warehouse, "What vehicle is this?", think=False, history=(Exchange("Hi?", "Hi."),))
    done = answer(manager, SMOLVLM, asked)
    assert done.cached_tokens > 0
    assert done.draft.tokens == Stock(manager.files(manager.reasoner(SMOLVLM)).find()).tokens(asked)
    assert "forklift" in done.answer.lower()


def test_the_two_stage_trace_describes_then_answers_and_is_labelled(whole):
    assert whole.stand_in
    assert whole.prompted_reasoning
    assert len(whole.reasoning.split()) >= 4
    assert "warehouse" in whole.reasoning
    assert re.search("forklift|truck", whole.answer.lower())
    assert "User" not in whole.reasoning + whole.answer


def test_asked_for_its_own_thought_again_it_does_not_copy_it(manager, warehouse):
    done = answer(manager, SMOLVLM, job(warehouse, _DESCRIBE, max_tokens=70))
    words = done.reasoning.split()
    assert (len(words) > 4, " ".join(words[:9]) in done.answer) == (True, False)


def test_a_prompted_reply_that_was_cut_off_goes_on_to_the_same_text(manager, warehouse, whole):
    asked = job(warehouse, "What vehicle is this?", max_tokens=200)
    stop = threading.Event()
    for part in manager.run(manager.reasoner(SMOLVLM), asked, stop):
        if isinstance(part, Thought):
            stop.set()
    done = answer(manager, SMOLVLM, replace(asked, resume=part.draft))
    assert (part.finish, done.reasoning, done.answer) == ("stopped", whole.reasoning, whole.answer)


def test_real_weights_pass_the_check_in_int8_and_answer_on_onnx(warehouse, short_onnx_check):
    asked = job(warehouse, "What vehicle is this?", think=False)
    *events, done = events_of(Manager(detect=laptop), SMOLVLM, asked)
    assert (done.backend, done.precision) == ("onnx", "int8"), events
    assert re.search("forklift|truck", done.answer.lower())


def test_a_picture_is_one_tile_and_typed_placeholders_stay_text(manager):
    picture = read_clip(load_examples()["dominoes"].poster, max_side=512)
    done = answer(manager, SMOLVLM, job(picture, "<video> or <image>?", think=False, max_tokens=2))
    assert 64 < done.prompt_tokens < 128
