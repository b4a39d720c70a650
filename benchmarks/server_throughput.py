"""32 conversations at once on a server that streams at a fixed rate, against a bare client."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import openai

from benchmarks.measure import Row, print_table
from cosmos_demo.backends.server.servers import servers_at
from cosmos_demo.engines.manager import Manager
from cosmos_demo.events import Done
from cosmos_demo.examples import load_examples
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from tests.support.scripted_server import ScriptedServer

CONVERSATIONS, TURNS, TOKENS, TOKENS_A_SECOND, ROUNDS = 32, 3, 200, 50, 3


def _serve(pipe: Any) -> None:
    def reply(request: dict[str, Any]) -> Iterator[Any]:
        word, started = request["messages"][-1]["content"][-1]["text"], time.monotonic()
        for number in range(TOKENS):
            yield max(0.0, started + number / TOKENS_A_SECOND - time.monotonic())
            yield f"{word} "

    server = ScriptedServer()
    server.chat(reply)
    pipe.send(server.url)
    while True:
        pipe.recv()
        pipe.send(server.sent()[0])
        server.requests.clear()


def _throughput(answer: Callable[[int, str, tuple[Exchange, ...]], str]) -> float:
    def converse(number: int) -> None:
        history: tuple[Exchange, ...] = ()
        for turn in range(TURNS):
            word = f"c{number}t{turn}"
            said = answer(number, word, history)
            assert said.split() == [word] * TOKENS, "replies were mixed up"
            history += (Exchange(word, said),)

    started = time.perf_counter()
    with ThreadPoolExecutor(CONVERSATIONS) as threads:
        list(threads.map(converse, range(CONVERSATIONS)))
    return CONVERSATIONS * TURNS * TOKENS / (time.perf_counter() - started)


def main() -> None:
    pipe, far_end = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(
        target=_serve, args=(far_end,), daemon=True
    )
    server.start()
    url, clips = pipe.recv(), [each.video for each in load_examples().values()]
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    ours, bare = [], []
    for _ in range(ROUNDS):
        # New each round, so that reading and packing the clips is timed too.
        ask_workflow = AskWorkflow(Manager(servers=servers_at(url)))

        def through_the_app(
            number: int,
            word: str,
            history: tuple[Exchange, ...],
            ask_workflow: AskWorkflow = ask_workflow,
        ) -> str:
            request = AskRequest(clips[number % len(clips)], word, AskOptions(think=False), history)
            *_, done = ask_workflow.ask(request)
            assert isinstance(done, Done)
            return done.answer

        ours.append(_throughput(through_the_app))
        pipe.send(None)
        sample = pipe.recv()

        def directly(
            number: int, word: str, history: tuple[Exchange, ...], sample: Any = sample
        ) -> str:
            video = sample["messages"][1]["content"][0]
            messages: Any = [{"role": "user", "content": [video, {"type": "text", "text": word}]}]
            stream = client.chat.completions.create(model="any", messages=messages, stream=True)
            return "".join(each.choices[0].delta.content or "" for each in stream if each.choices)

        bare.append(_throughput(directly))
        pipe.send(None)
        pipe.recv()
    server.kill()
    ratio = median(ours) / median(bare)
    result = f"{ratio:.0%}: {median(ours):,.0f} tokens/s against {median(bare):,.0f}"
    print_table([Row("Throughput, against a bare client", result, "80%", ratio >= 0.8)])


if __name__ == "__main__":
    main()
