"""Choose the next token."""

import torch

from cosmos_demo.catalog.reasoners import Sampling
from cosmos_demo.errors import UserError


def next_token(logits: torch.Tensor, sampling: Sampling, written: set[int]) -> int:
    """The presence penalty counts `written` tokens only, not the prompt, as vLLM's does."""
    logits = logits.float()
    if sampling.presence_penalty and written:
        logits = logits.clone()
        logits[list(written)] -= sampling.presence_penalty
    if sampling.temperature == 0:
        best, token = logits.max(dim=0)
        _check_finite(best)
        return int(token)
    top, tokens = logits.topk(min(sampling.top_k, len(logits)))
    _check_finite(top[0])
    chances = ((top - top[0]).cpu().double() / sampling.temperature).softmax(dim=0)
    chances[chances.cumsum(dim=0) - chances >= sampling.top_p] = 0
    return int(tokens[int(torch.multinomial(chances, 1))])


def _check_finite(best: torch.Tensor) -> None:
    if not best.isfinite():
        raise UserError(
            "The model computed values that are not numbers.",
            "Its weights may be damaged, or overflow in FP16. Try another model or a newer GPU.",
        )
