"""How soon and how fast the page answers, against stock transformers and against the command."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright
from transformers import AutoTokenizer

from benchmarks.measure import Row, on_its_own_thread, print_table
from cosmos_demo.catalog.reasoners import SMOLVLM as FAMILY
from cosmos_demo.catalog.reasoners import STAND_IN
from cosmos_demo.engines.manager import Manager
from cosmos_demo.events import Answer, Done
from cosmos_demo.examples import load_examples
from cosmos_demo.media import read_clip
from cosmos_demo.models.reasoners.job import Exchange, ReasonJob
from cosmos_demo.run import RunContext
from cosmos_demo.settings import Settings
from cosmos_demo.ui.server import running_app
from cosmos_demo.workflows.ask import AskOptions, AskRequest, AskWorkflow
from tests.support import page as visitor
from tests.support.asking import SMOLVLM, job
from tests.support.browser import CHROMIUM_FLAGS, find_chromium
from tests.support.stock import Stock

QUESTION, FOLLOW_UP = "Describe this video in detail.", "Is anything unsafe happening?"
FRAMES, TOKENS = 8, 256
FOLLOW_UP_TARGET, COLD_TOLERANCE, PAGE_TOLERANCE = 40, 0.1, 0.05
# Notes when the file is handed over, and when the answer's text first and last changes.
WATCH = """() => {
    window.seen = {};
    document.addEventListener("change", () => (seen.start ??= performance.now()), true);
    new MutationObserver(() => {
        const text = document.querySelector("article.turn .answer")?.textContent;
        if (!text || text === seen.text) return;
        Object.assign(seen, { text, last: performance.now() });
        seen.first ??= seen.last;
    }).observe(document.body, { subtree: true, childList: true });
}"""


@dataclass(frozen=True)
class Timing:
    text: str
    first_token_seconds: float
    writing_seconds: float


class Stopwatch:
    """A streamer for `generate`, which hands it the prompt and then each token."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, tokens: Any) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None: ...


def main() -> None:
    warm_up, *videos = (example.video for example in load_examples().values())
    first = replace(first_question(warm_up), max_tokens=4)
    print_table([*against_stock(first, videos), against_the_command(first, videos)])


def against_stock(first: ReasonJob, videos: list[Path]) -> list[Row]:
    """On the `torch` backend, whose text can be asserted equal to stock's."""
    manager, cold, follow_up = Manager("torch"), [], []
    model = manager.reasoner(SMOLVLM)
    stock = on_its_own_thread(Stock, manager.files(model).fetch(RunContext()))
    on_its_own_thread(stock.tokens, first)
    list(manager.run(model, first))
    with page_timer(manager, SMOLVLM, FRAMES) as on_the_page:
        for video in videos:
            started = time.perf_counter()
            asked = first_question(video)
            theirs, ours = time_stock(stock, asked, started), on_the_page(video)
            assert ours.text.split() == theirs.text.split(), (ours.text, theirs.text)
            cold.append((ours.first_token_seconds, theirs.first_token_seconds))
            history = (Exchange(QUESTION, ours.text),)
            asked = replace(asked, question=FOLLOW_UP, history=history, max_tokens=1)
            follow_up.append(time_follow_up(manager, stock, asked))
    (ours_again, theirs_again), (ours_cold, theirs_cold) = map(median_pair, (follow_up, cold))
    sooner, later = theirs_again / ours_again, ours_cold / theirs_cold - 1
    return [
        Row(
            "First token of a follow-up",
            f"{sooner:.0f}× sooner ({ours_again:.2f} s against {theirs_again:.1f} s)",
            f"{FOLLOW_UP_TARGET}× or better",
            sooner >= FOLLOW_UP_TARGET,
        ),
        Row(
            "First token of a cold question, on the page",
            f"{later:+.0%} time ({ours_cold:.1f} s against {theirs_cold:.1f} s)",
            f"within {COLD_TOLERANCE:.0%}",
            later <= COLD_TOLERANCE,
        ),
    ]


def against_the_command(first: ReasonJob, videos: list[Path]) -> Row:
    """The default stand-in on the default backend, as a user with no GPU gets it."""
    manager, speeds = Manager(), []
    list(manager.run(STAND_IN, first))
    tokenizer = AutoTokenizer.from_pretrained(manager.folder(STAND_IN))
    options = AskOptions(STAND_IN.id, False, max_frames=2, max_tokens=TOKENS, temperature=0)
    with page_timer(manager, STAND_IN.id, 2) as on_the_page:
        for video in videos:
            ours = on_the_page(video)
            *_, done = AskWorkflow(manager).ask(AskRequest(video, QUESTION, options))
            assert isinstance(done, Done)
            # In int8, a cached prompt rounds differently from a new one, so the texts can differ.
            shown = len(tokenizer.encode(ours.text, add_special_tokens=False)) - 1
            speeds.append((shown / ours.writing_seconds, done.tokens_per_second))
    page, command = median_pair(speeds)
    return Row(
        "Tokens a second on the page, against the command",
        f"{page / command - 1:+.0%} ({page:.1f} against {command:.1f})",
        f"within {PAGE_TOLERANCE:.0%}",
        page / command >= 1 - PAGE_TOLERANCE,
    )


@contextmanager
def page_timer(manager: Manager, model: str, frames: int) -> Iterator[Callable[[Path], Timing]]:
    settings = Settings(model=model, browser=False)
    with running_app(settings, manager) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)

        def timed(video: Path) -> Timing:
            # The preview stays paused: with no GPU, Chromium would play it on the model's cores.
            with browser.new_page(reduced_motion="reduce") as page:
                return time_page(page, url, video, frames)

        yield timed


def first_question(video: Path) -> ReasonJob:
    clip = read_clip(video, max_frames=FRAMES, max_side=FAMILY.max_side)
    return job(clip, QUESTION, think=False, max_tokens=TOKENS)


def time_stock(stock: Stock, asked: ReasonJob, started: float) -> Timing:
    watch = Stopwatch()
    tokens = on_its_own_thread(lambda: stock.tokens(asked, streamer=watch))
    text = stock.processor.decode(tokens, skip_special_tokens=True)
    return Timing(text.strip(), watch.times[1] - started, watch.times[-1] - watch.times[1])


def time_page(page: Page, url: str, video: Path, frames: int) -> Timing:
    page.goto(url)
    page.wait_for_selector("details.model-card")
    page.get_by_label("Think before answering").uncheck()
    visitor.choose(page, "Most tokens", str(TOKENS))
    visitor.choose(page, "Most frames", str(frames))
    visitor.choose(page, "Temperature", "0")
    page.evaluate(WATCH)
    visitor.upload(page, video)
    visitor.ask(page, QUESTION)
    # Not a locator, whose polling would take time from the model.
    page.evaluate(
        """() => new Promise((done) => setInterval(
            () => document.querySelector("article.turn[aria-busy=false]") && done(), 1000))"""
    )
    seen = page.evaluate("seen")
    first, last = ((seen[moment] - seen["start"]) / 1000 for moment in ("first", "last"))
    return Timing(seen["text"].strip(), first, last - first)


def time_follow_up(manager: Manager, stock: Stock, asked: ReasonJob) -> tuple[float, float]:
    theirs = time_stock(stock, asked, time.perf_counter())
    started = time.perf_counter()
    events = manager.run(manager.reasoner(SMOLVLM), asked)
    first = next(event for event in events if isinstance(event, Answer))
    seconds = time.perf_counter() - started
    assert first.text == theirs.text, (first.text, theirs.text)
    return seconds, theirs.first_token_seconds


def median_pair(pairs: list[tuple[float, float]]) -> tuple[float, float]:
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]


if __name__ == "__main__":
    main()
