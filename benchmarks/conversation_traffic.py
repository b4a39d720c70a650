"""Count the bytes between the page and the app for one answer, at turn 1 and at turn 75."""

import tempfile
from contextlib import closing
from typing import Any

from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import Row, print_table
from cosmos_demo.settings import Settings, variables_set
from cosmos_demo.ui.server import running_app
from cosmos_demo.units import format_bytes
from tests.support.browser import CHROMIUM_FLAGS, find_chromium
from tests.support.page import ask, button
from tests.support.scripted_server import ScriptedServer
from tests.support.serving import served_by

LATE_TURN, TOLERANCE = 75, 0.25
THOUGHT = [{"reasoning": "The forklift comes closer, and the worker looks away. "}] * 10
ANSWER = ["The worker should wait at the crossing. "] * 10
# The same reply, written over ten seconds.
SLOWLY = [step for piece in (*THOUGHT, *ANSWER) for step in (piece, 0.5)]


def _answer(page: Page, number: int) -> None:
    ask(page, "Is anything unsafe happening?")
    page.wait_for_function(
        "count => document.querySelectorAll('.turn[aria-busy=false]').length === count", arg=number
    )


def _bytes_for(page: Page, number: int) -> int:
    """Bodies in both directions, before any compression, until the page has gone quiet."""
    sizes: list[int] = []

    def sent(event: dict[str, Any]) -> None:
        sizes.append(len(event["request"].get("postData", "").encode()))

    page.wait_for_timeout(2000)
    network = page.context.new_cdp_session(page)
    network.on("Network.requestWillBeSent", sent)
    network.on("Network.dataReceived", lambda event: sizes.append(event["dataLength"]))
    network.send("Network.enable")
    _answer(page, number)
    page.wait_for_timeout(2000)
    network.detach()
    return sum(sizes)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        variables_set({"COSMOS_DEMO_HOME": home}),
        closing(ScriptedServer(context=10**6)) as server,
        running_app(Settings(browser=False), served_by(server.url)) as url,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)
        page = browser.new_page(reduced_motion="reduce")
        page.goto(url)
        button(page, "Warehouse").click()
        page.wait_for_function("document.querySelector('#ask-media .player').readyState === 4")
        server.chat(SLOWLY, *[THOUGHT + ANSWER] * (LATE_TURN - 2), SLOWLY)
        first = _bytes_for(page, 1)
        for number in range(2, LATE_TURN):
            _answer(page, number)
        late = _bytes_for(page, LATE_TURN)
    result = f"{late / first:.2f}× ({format_bytes(late)} against {format_bytes(first)})"
    measure = f"Bytes for a 10 s answer at turn {LATE_TURN}, against turn 1"
    print_table(
        [Row(measure, result, f"At most {1 + TOLERANCE}×", late <= first * (1 + TOLERANCE))]
    )


if __name__ == "__main__":
    main()
