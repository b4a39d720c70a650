import torch

from cosmos_demo.backends.agreement import LIMITS, Trace, compare


def agreement(expected, found):
    return compare(*(Trace([], torch.tensor([row] * 4), 0) for row in (expected, found)))


def test_swapping_two_almost_equal_tokens_passes_and_is_still_reported():
    found = agreement([3.0, 2.95, 0.0], [2.95, 3.0, 0.0])
    assert (found.top_1, found.is_within(LIMITS["int8"])) == (0, True)


def test_swapping_a_clear_favourite_fails_even_where_the_divergence_is_small():
    flat = [0.0] * 500
    found = agreement([1.0, 0.5, *flat], [0.5, 1.0, *flat])
    assert (found.kl < LIMITS["int8"].kl, found.is_within(LIMITS["int8"])) == (True, False)
