import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from cosmos_demo.catalog.reasoners import REASON2, Sampling
from cosmos_demo.errors import UserError
from cosmos_demo.models.reasoners.sampling import next_token


@pytest.mark.slow
@pytest.mark.parametrize("sampling", [REASON2.thinking_sampling, REASON2.direct_sampling])
def test_tokens_are_drawn_as_transformers_would_draw_them(sampling):
    torch.manual_seed(0)
    logits = torch.randn(60)
    scores = logits[None]
    for warper in (
        TemperatureLogitsWarper(sampling.temperature),
        TopKLogitsWarper(sampling.top_k),
        TopPLogitsWarper(sampling.top_p),
    ):
        scores = warper(None, scores)
    expected = scores[0].softmax(0)
    drawn = torch.tensor([next_token(logits, sampling, set()) for _ in range(4000)])
    shares = drawn.bincount(minlength=60) / len(drawn)
    assert torch.equal(shares > 0, expected > 0)
    assert (shares - expected).abs().max() < 0.03


def test_the_presence_penalty_counts_against_written_tokens():
    logits, sampling = torch.tensor([2.0, 1.0, 0.0]), Sampling(0, presence_penalty=1.5)
    assert [next_token(logits, sampling, seen) for seen in (set(), {0}, {0, 1})] == [0, 1, 0]


@pytest.mark.parametrize("temperature", [0, 0.6])
def test_an_overflow_is_an_error_and_not_an_answer(temperature):
    with pytest.raises(UserError, match="not numbers"):
        next_token(torch.tensor([1.0, float("nan")]), Sampling(temperature), set())
