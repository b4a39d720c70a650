"""Take the manual's pictures from the real app, with this machine's own models.

Set COSMOS_DEMO_MODEL to choose the reasoner in the Ask and Live tabs.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import Browser, Page, sync_playwright

from cosmos_demo.engines.manager import Manager
from cosmos_demo.examples import ASSETS, load_examples
from cosmos_demo.settings import Settings
from cosmos_demo.ui.server import running_app

_OUT = ASSETS / "screenshots"
_PATIENCE_MS = 600_000


@contextmanager
def _page(browser: Browser, settings: Settings, size: tuple[int, int]) -> Iterator[Page]:
    with running_app(settings, Manager()) as url:
        page = browser.new_page(
            viewport={"width": size[0], "height": size[1]}, reduced_motion="reduce"
        )
        page.set_default_timeout(_PATIENCE_MS)
        page.goto(url)
        yield page
        page.close()


def _press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).filter(visible=True).click()


def _take(page: Page, name: str, once: str) -> None:
    page.wait_for_selector(once)
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)
    page.screenshot(path=_OUT / f"{name}.jpg", quality=85)


def _local(browser: Browser) -> None:
    example = load_examples()["warehouse"]
    model = os.environ.get("COSMOS_DEMO_MODEL")
    settings = Settings(model=model, browser=False, camera=str(example.video))
    with _page(browser, settings, (1440, 900)) as page:
        asked = load_examples()["robot_arm"]
        _press(page, asked.title)
        _press(page, asked.questions[1])
        page.wait_for_selector(".turn[aria-busy=false]")
        page.locator(".turn .thought summary").click()
        page.locator(".strip .frame").nth(4).click()
        _take(page, "ask", ".turn .reasoning:visible")
        page.set_viewport_size({"width": 1440, "height": 640})
        page.get_by_role("tab", name="Live").click()
        _press(page, "Is someone waving?")
        _take(page, "live", ".entries li:nth-child(4)")


def _drive(browser: Browser) -> None:
    with _page(browser, Settings(browser=False), (1440, 776)) as page:
        page.get_by_role("tab", name="Generate").click()
        _press(page, "Drive")
        for name, heading in (
            ("Ahead", "Move 1: ahead"),
            ("Left", "Move 2: left"),
            ("Go back", "Move 1: ahead"),
            ("Right", "Two futures"),
        ):
            _press(page, name)
            page.get_by_role("heading", name=heading).wait_for()
            page.get_by_role("button", name="Replay").wait_for()
        page.wait_for_function("document.querySelector('.future video').ended")
        _take(page, "drive", ".drive .judge")


def _space(browser: Browser) -> None:
    with (
        patch.dict(os.environ, SPACE_ID="screenshots"),
        _page(browser, Settings(browser=False), (1440, 960)) as page,
    ):
        page.get_by_role("tab", name="Generate").click()
        _press(page, "Bounce")
        page.wait_for_function("document.querySelector('#prompt textarea').value")
        _press(page, "Generate")
        _take(page, "space", "#gallery .tile")


def _kiosk(browser: Browser) -> None:
    with _page(browser, Settings(browser=False, kiosk=True), (1920, 1080)) as page:
        page.locator(".attract").click()
        page.locator(".choice").first.click()
        _take(page, "kiosk", ".reply .line:visible")


def main() -> None:
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["COSMOS_DEMO_HOME"] = home
        chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=chromium and Path(chromium))
        for take in (_local, _drive, _space, _kiosk):
            take(browser)


if __name__ == "__main__":
    main()
