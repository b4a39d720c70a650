"""Start the page, and clean up after it."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cosmos_demo.catalog import Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Event, Note, Progress
from cosmos_demo.profiles import profile_for
from cosmos_demo.run import RunContext
from cosmos_demo.scratch import scratch_folder
from cosmos_demo.settings import Settings, home, on_zerogpu, variables_set
from cosmos_demo.ui.preflight import check_settings, owner_notes, shared_camera
from cosmos_demo.ui.shutdown import Shutdown
from cosmos_demo.workflows.warm_up import encode_examples, warm_up

if TYPE_CHECKING:
    from cosmos_demo.ui.context import App


def serve(settings: Settings, manager: Manager | None = None) -> None:
    """Run until Ctrl-C or SIGTERM."""
    manager = manager or Manager(settings.backend, precision=settings.precision)
    shutdown = Shutdown()
    signal.signal(signal.SIGTERM, lambda number, frame: shutdown.request())
    with running_app(settings, manager, shutdown) as url, suppress(KeyboardInterrupt):
        print(f"Cosmos Demo is at {url}  (Ctrl-C stops it)", flush=True)
        while not shutdown.wait(0.5):
            pass


@contextmanager
def running_app(
    settings: Settings, manager: Manager, shutdown: Shutdown | None = None
) -> Iterator[str]:
    """Give the page's address as soon as it is up. Models load afterwards, except on ZeroGPU."""
    profile, shutdown = profile_for(settings), shutdown or Shutdown()
    manager.queue_limit.most = profile.most_requests
    with (
        scratch_folder(home() / "uploads") as scratch,
        variables_set(_gradio_variables(scratch)),
        closing(manager),
    ):
        if on_zerogpu():
            manager.compute_in_workers()  # Before anything so much as asks about CUDA.
        check_settings(settings, manager)
        camera = shared_camera(settings)
        for note in owner_notes(settings):
            print(note, file=sys.stderr)
        from cosmos_demo.ui.cleanup import FileCleaner
        from cosmos_demo.ui.context import assemble
        from cosmos_demo.ui.launch import launch
        from cosmos_demo.ui.visits import Visits

        app = assemble(settings, profile, manager, Visits(scratch), camera, shutdown)
        if on_zerogpu():
            # Launching packs what is on the GPU for the workers, and nothing after that.
            _warm_up(app)
        page, url = launch(app)
        cleaner = FileCleaner(profile, app.visits.scratch)
        threading.Thread(target=cleaner.run, args=(shutdown,), name="cleanup").start()
        # A kiosk warms up in view of its screen.
        if not (on_zerogpu() or settings.kiosk):
            threading.Thread(target=_warm_up, args=(app,), name="warm-up").start()
        try:
            yield url
        finally:
            shutdown.request()
            app.visits.stop_all()
            page.close(verbose=False)


def _gradio_variables(scratch: Path) -> dict[str, str]:
    """Settings that Gradio reads only from the environment, some of them as it is imported."""
    return {
        "GRADIO_TEMP_DIR": str(scratch),
        "GRADIO_ANALYTICS_ENABLED": "False",
        # Or it would sum up its call log with pandas after every event, for a page that is off.
        "GRADIO_ANALYTICS_CACHE_FREQUENCY": str(sys.maxsize),
        # Gradio sets this one itself. Named here, it is put back afterwards.
        "HF_HUB_DISABLE_TELEMETRY": "True",
    }


def _warm_up(app: "App") -> None:
    from cosmos_demo.ui.drive.drivers import choose_driver

    manager, stop, stages = app.manager, app.shutdown.stop_flag(), set()

    def log(event: Event) -> None:
        text = (
            event.stage
            if isinstance(event, Progress)
            else event.text
            if isinstance(event, Note)
            else ""
        )
        if text not in stages:
            stages.add(text)
            print(text, file=sys.stderr, flush=True)

    if trouble := manager.hardware().trouble:
        print(trouble, file=sys.stderr)
    if app.profile.fixed_models:
        with suppress(Stopped):
            for failure in warm_up(manager, app.settings, RunContext(log, stop)):
                print(failure, file=sys.stderr)
        # On ZeroGPU, only what is loaded now can run.
        with suppress(Stopped, UserError):
            if (driver := choose_driver(app, None)).model.miniature:
                manager.load(driver.model, RunContext(log, stop))
    elif manager.hosts(Reasoner):
        manager.preload(manager.reasoner(app.settings.model or None), stop)
    if app.profile.prefill:
        with suppress(Stopped, UserError):
            encode_examples(app.ask_workflow, app.settings.model or None, stop, most=1)
