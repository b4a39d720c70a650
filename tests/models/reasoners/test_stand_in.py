import pytest

from cosmos_demo.engines.manager import Manager
from cosmos_demo.examples import load_examples
from cosmos_demo.media import read_clip
from cosmos_demo.models.reasoners.job import Exchange
from tests.support.asking import SMOLVLM, answer, job
from tests.support.machines import cpu
from tests.support.stock import Stock

pytestmark = pytest.mark.download


@pytest.fixture(scope="module")
def manager():
    return Manager(detect=cpu)


@pytest.fixture(scope="module")
def warehouse():
    return read_clip(load_examples()["warehouse"].video, max_frames=2, max_side=512)


def test_greedy_tokens_of_a_real_model_match_stock_on_a_cached_clip(manager, warehouse):
    answer(manager, SMOLVLM, job(warehouse, max_tokens=1))
    asked = job(warehouse, "What vehicle is this?", think=False, history=(Exchange("Hi?", "Hi."),))
    done = answer(manager, SMOLVLM, asked)
    assert done.cached_tokens > 0
    assert done.draft.tokens == Stock(manager.files(manager.reasoner(SMOLVLM)).find()).tokens(asked)
    assert "forklift" in done.answer.lower()


def test_the_two_stage_trace_describes_then_answers_and_is_labelled(manager, warehouse):
    done = answer(manager, SMOLVLM, job(warehouse, "What vehicle is this?", max_tokens=60))
    assert done.stand_in
    assert done.prompted_reasoning
    assert len(done.reasoning.removeprefix("First, what I can see:").split()) >= 4
    assert "yellow" in done.reasoning
    assert done.answer
    assert "Final answer" not in done.reasoning + done.answer


def test_a_picture_is_one_tile_and_typed_placeholders_stay_text(manager):
    picture = read_clip(load_examples()["dominoes"].poster, max_side=512)
    done = answer(manager, SMOLVLM, job(picture, "<video> or <image>?", think=False, max_tokens=2))
    assert 64 < done.prompt_tokens < 128
