"""The real app on loopback, and Chromium to drive it."""

import os
import shutil
from contextlib import ExitStack

import pytest

from cosmos_demo.engines.manager import Manager
from cosmos_demo.settings import Settings, variables_set
from cosmos_demo.ui.server import running_app
from tests.support.machines import cpu

PATIENCE_MS = 40_000
DESKTOP = {"width": 1440, "height": 900}
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


# By address. Gradio has one such folder for the process, and a test file may run several apps.
_UPLOAD_FOLDERS = {}


def find_chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """One window for the whole run. A new tab in it costs half as much as a new window."""
    from playwright.sync_api import expect, sync_playwright

    path = find_chromium()
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install Chromium, or set CHROMIUM.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        window = playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("chromium"), executable_path=path, args=CHROMIUM_FLAGS
        )
        yield window
        window.close()


def _running_app(model=None, manager=None, shutdown=None, **more):
    settings = Settings(model=model and str(model), browser=False, **more)
    return running_app(settings, manager or Manager(detect=cpu), shutdown)


@pytest.fixture
def start_app():
    with ExitStack() as apps:
        yield lambda *arguments, **more: apps.enter_context(_running_app(*arguments, **more))


@pytest.fixture(scope="module")
def module_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def start_module_app(module_home):
    """As `start_app`, but the app lives in `module_home` and runs until the test file ends."""
    with ExitStack() as apps:

        def start(*arguments, **more):
            with variables_set({"COSMOS_DEMO_HOME": str(module_home)}):
                url = apps.enter_context(_running_app(*arguments, **more))
            _UPLOAD_FOLDERS[url] = os.environ["GRADIO_TEMP_DIR"]
            return url

        yield start
    _UPLOAD_FOLDERS.clear()


@pytest.fixture
def open_page(chromium, start_app, monkeypatch):
    """Opens a page, and fails the test if it logs an error or calls anywhere but the app."""
    opened, faults = [], []

    def open_at(
        url,
        ready="details.model-card",
        expected=(),
        viewport=DESKTOP,
        color_scheme="light",
        own_window=False,
        **window_options,
    ):
        """`expected` are parts of the errors that the test means to cause.

        A test's pages share their cookies, except for one in its `own_window`.
        """
        if url in _UPLOAD_FOLDERS:
            monkeypatch.setenv("GRADIO_TEMP_DIR", _UPLOAD_FOLDERS[url])
        if own_window or window_options:
            page = chromium.browser.new_page(**window_options)
        else:
            page = chromium.new_page()
        opened.append(page)
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=color_scheme, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "console",
            lambda line: (
                line.type == "error"
                and not any(part in line.text for part in expected)
                and faults.append(f"{line.text} {line.location['url']}")
            ),
        )
        own = (url, "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(url)
        page.wait_for_selector(ready)
        return page

    yield open_at
    seen = list(faults)
    for page in opened:
        page.close()
    chromium.clear_cookies()
    assert not seen
