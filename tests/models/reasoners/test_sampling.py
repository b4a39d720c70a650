import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from cosmos_demo.catalog.reasoners import REASON2, Sampling
from cosmos_demo.errors import UserError
from cosmos_demo.models.reasoners.sampling import Sampler


def next_token(logits, sampling, written=(), draw=0.5):
    sampler = Sampler(sampling, written)
    return sampler.choose(sampler.scores(logits), draw)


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
    drawn = torch.tensor([next_token(logits, sampling, draw=n / 500) for n in range(501)])
    shares = drawn.bincount(minlength=60) / len(drawn)
    assert torch.equal(shares > 0, expected > 0)
    assert (shares - expected).abs().max() < 0.005


def test_the_presence_penalty_counts_against_written_tokens():
    logits, sampling = torch.tensor([2.0, 1.0, 0.0]), Sampling(0, presence_penalty=1.5)
    assert [next_token(logits, sampling, seen) for seen in (set(), {0}, {0, 1})] == [0, 1, 0]


@pytest.mark.parametrize("draw", [0, 0.5, 1 - 2**-53])
@pytest.mark.parametrize(
    "sampling", [Sampling(1), Sampling(1e-300), Sampling(1, top_k=1), Sampling(1, top_p=1e-9)]
)
def test_a_token_that_was_ruled_out_is_never_drawn(sampling, draw):
    assert next_token(torch.tensor([-torch.inf, 3.0, -torch.inf]), sampling, draw=draw) == 1


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize("temperature", [0, 0.6])
def test_an_overflow_is_an_error_and_not_an_answer(temperature, value):
    with pytest.raises(UserError, match="not numbers"):
        next_token(torch.tensor([1.0, value]), Sampling(temperature))
