"""The real app on loopback, and Chromium to drive it."""

import os
import shutil
from contextlib import ExitStack

import pytest

from cosmos_demo.engines.manager import Manager
from cosmos_demo.settings import Settings
from cosmos_demo.ui.server import running_app
from tests.support.machines import cpu

PATIENCE_MS = 40_000
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


def find_chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    path = find_chromium()
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install Chromium, or set CHROMIUM.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def start_app():
    with ExitStack() as apps:

        def start(model=None, manager=None, shutdown=None, **more):
            settings = Settings(model=model and str(model), browser=False, **more)
            return apps.enter_context(
                running_app(settings, manager or Manager(detect=cpu), shutdown)
            )

        yield start


@pytest.fixture
def open_page(chromium, start_app):
    """Opens a page, and fails the test if it logs an error or calls anywhere but the app."""
    contexts, faults = [], []

    def open_at(url, ready="details.model-card", expected=(), **options):
        """`expected` are parts of the errors that the test means to cause."""
        defaults = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
        contexts.append(chromium.new_context(**defaults | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "console",
            lambda line: (
                line.type == "error"
                and not any(part in line.text for part in expected)
                and faults.append(line.text)
            ),
        )
        own = (url, "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(url)
        page.wait_for_selector(ready)
        return page

    yield open_at
    seen = list(faults)
    for context in contexts:
        context.close()
    assert not seen
