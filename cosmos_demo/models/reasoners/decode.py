"""The decode loop. It knows tokens and logits, and nothing of the backend behind them."""

import math
import random
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from cosmos_demo.answers import THINK_CLOSE, THINK_OPEN
from cosmos_demo.catalog.reasoners import Sampling
from cosmos_demo.events import Finish
from cosmos_demo.models.reasoners.grammar import Grammar
from cosmos_demo.models.reasoners.job import THINKING_SHARE
from cosmos_demo.models.reasoners.network import Context
from cosmos_demo.models.reasoners.prompt import Prompter
from cosmos_demo.models.reasoners.reply import Reply
from cosmos_demo.models.reasoners.sampling import Sampler

# In tokens. Once it is long enough, a prompted description ends at its next full stop.
_DESCRIPTION_LEAST, _DESCRIPTION_ENOUGH, _DESCRIPTION_MOST = 8, 40, 96
# An answer may repeat this many words in a row from that description.
_MOST_WORDS_COPIED = 8
# Long text goes in pieces, so that Stop is heard and activations stay small.
_TOKENS_A_STEP = 256
_CLOSING = f"\n{THINK_CLOSE}\n\n"


@dataclass
class Decoder:
    context: Context
    prompt: list[int]
    reply: Reply
    sampling: Sampling
    end_tokens: Collection[int]
    stop: threading.Event
    seed: int
    written: int = 0
    first_token_at: float = 0.0
    last_token_at: float = 0.0

    def write(
        self,
        limit: int,
        least: int = 0,
        enough: Callable[[], bool] = lambda: False,
        refuses: Callable[[int], bool] = lambda token: False,
        grammar: Grammar | None = None,
    ) -> Finish:
        """Write until the model ends, `enough` says so, or `limit` tokens are written in all.

        The model may not end within its next `least` tokens.
        """
        sampler, may_end_at = Sampler(self.sampling, set(self.reply.tokens)), self.written + least
        while self.written < limit:
            if self.stop.is_set():
                return "stopped"
            unread = self._unread()
            logits = self.context.extend(unread[:_TOKENS_A_STEP])
            if len(unread) > _TOKENS_A_STEP:
                continue
            scores = sampler.scores(logits)
            if self.written < may_end_at:
                scores[list(self.end_tokens)] = -math.inf
            if grammar:
                grammar.mask(scores)
            # Seeded for each place, so that a continued reply equals one that was never cut.
            draws = random.Random(f"{self.seed} {len(self.reply.tokens)}")
            while refuses(token := sampler.choose(scores, draws.random())):
                scores[token] = -math.inf
            self.last_token_at = time.perf_counter()
            self.first_token_at = self.first_token_at or self.last_token_at
            self.written += 1
            if token in self.end_tokens:
                return "complete"
            if grammar:
                grammar.accept(token)
            sampler.add(token)
            self.reply.add(token)
            if enough():
                return "complete"
        return "length"

    def write_in_time(
        self, limit: int, encode: Callable[[str], list[int]], seconds: float
    ) -> Finish:
        """Close a thought that has had its time, or most of the tokens, and go on to answer."""
        reply = self.reply

        def overdue() -> bool:
            spent = reply.thinking_seconds >= seconds or self.written >= limit * THINKING_SHARE
            return reply.splitter.thinking and spent

        finish = self.write(limit, enough=overdue)
        if finish != "complete" or not overdue():
            return finish
        reply.insert(encode(_CLOSING), THINK_CLOSE)
        reopening = encode(THINK_OPEN)
        return self.write(limit, least=1, refuses=lambda token: [token] == reopening)

    def write_structured(
        self, limit: int, prompter: Prompter, seconds: float | None, grammar: Grammar, think: bool
    ) -> Finish:
        """Think freely, and then answer within `grammar`. The thought is opened and closed for a
        model that would not, so that there is always an answer and room for it.
        """
        reply, splitter = self.reply, self.reply.splitter
        if think and not (reply.tokens or splitter.thinking):
            reply.insert(prompter.encode(THINK_OPEN), THINK_OPEN)

        def over() -> bool:
            return not splitter.thinking or reply.thinking_seconds >= (seconds or math.inf)

        def runs_past_the_tag(token: int) -> bool:
            ending = prompter.decode([*reply.tokens[-len(THINK_CLOSE) :], token])
            return bool(ending.partition(THINK_CLOSE)[2].strip())

        if splitter.thinking:
            most = int(limit * THINKING_SHARE)
            if self.write(most, enough=over, refuses=runs_past_the_tag) == "stopped":
                return "stopped"
        if splitter.thinking:
            reply.insert(prompter.encode(_CLOSING), THINK_CLOSE)
        return self.write(limit, grammar=grammar)

    def write_prompted(
        self, limit: int, question: list[int], seconds: float | None, grammar: Grammar | None
    ) -> Finish:
        """The prompt asks for a description, which is shown as a thought. `question` follows it."""
        reply, splitter = self.reply, self.reply.splitter
        if not (reply.tokens or splitter.thinking):
            reply.insert([], THINK_OPEN)

        def described() -> bool:
            long_enough = len(reply.tokens) >= _DESCRIPTION_ENOUGH
            overdue = reply.thinking_seconds >= (seconds or math.inf)
            return (
                overdue
                or not splitter.thinking
                or (long_enough and splitter.reasoning.endswith("."))
            )

        if splitter.thinking:
            most = min(_DESCRIPTION_MOST, limit // 2)
            if self.write(most, _DESCRIPTION_LEAST, described) == "stopped":
                return "stopped"
            reply.insert(question, THINK_CLOSE)
        if grammar:
            return self.write(limit, grammar=grammar)
        return self.write(
            limit,
            least=0 if splitter.answer else 1,
            refuses=lambda token: _copies(
                splitter.reasoning, splitter.answer, reply.text_of(token)
            ),
        )

    def _unread(self) -> list[int]:
        read = len(self.context.tokens)
        return self.prompt[read:] + self.reply.tokens[max(0, read - len(self.prompt)) :]


def _copies(reasoning: str, answer: str, piece: str) -> bool:
    """Whether `piece` starts a word that makes the answer copy too much of the reasoning."""
    thought = reasoning.split()
    count = min(_MOST_WORDS_COPIED, len(thought) - 1)
    ending = answer.split()[-count:]
    if count < 2 or len(ending) < count or not piece[:1].isspace():
        return False
    return " ".join([*ending, piece.strip()]) in " ".join(thought)
