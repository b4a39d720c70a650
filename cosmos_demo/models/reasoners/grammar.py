"""Hold an answer to a JSON Schema, by ruling out the tokens that could not continue it."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import torch

from cosmos_demo.answers.schema import Schema
from cosmos_demo.errors import UserError


class Grammar:
    """One answer's place in its schema. End tokens are allowed only once the value is whole."""

    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher

    def mask(self, logits: torch.Tensor) -> None:
        """In place. Nothing is read back from the device."""
        allowed = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._check()
        # A model can have more logits than its tokenizer has tokens. The extra ones come out as 0.
        ruled_out = np.unpackbits(allowed, count=len(logits), bitorder="little") == 0
        logits.masked_fill_(torch.from_numpy(ruled_out).to(logits.device), -math.inf)

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            reason = self._matcher.get_error().partition("\n")[0][:200]
            raise UserError(
                f"The answer could not be held to the schema: {reason}.",
                "Ask again from the start, or simplify the schema.",
            )


class Grammars:
    """Indexes a model's vocabulary, which takes about a second, so keep one for each model."""

    def __init__(self, tokenizer: Any, vocabulary_size: int, end_tokens: Collection[int]) -> None:
        from llguidance.hf import from_tokenizer

        size = max(vocabulary_size, len(tokenizer))
        self._tokenizer = from_tokenizer(tokenizer, size, sorted(end_tokens))

    def start(self, schema: Schema) -> Grammar:
        from llguidance import LLMatcher

        return Grammar(LLMatcher(self._tokenizer, schema.grammar(), log_level=0))
