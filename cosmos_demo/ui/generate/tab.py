"""The Generate tab: one widget, `static/generate.js`, and what it may ask of the app.

The page holds the form and the app holds the run, so both outlast a reload or a lost connection.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gradio as gr

from cosmos_demo.catalog.generators import PRESETS
from cosmos_demo.catalog.modes import MODES, default_mode
from cosmos_demo.ui.calls import page_call
from cosmos_demo.ui.context import App
from cosmos_demo.ui.drive.calls import DRIVE_SCRIPTS, drive_markup
from cosmos_demo.ui.generate.driving import Driving
from cosmos_demo.ui.generate.form import button_title, takes_a_file
from cosmos_demo.ui.generate.form_calls import FormCalls
from cosmos_demo.ui.generate.restyle import restyle_choices
from cosmos_demo.ui.generate.results import Results
from cosmos_demo.ui.generate.runs import Runs
from cosmos_demo.ui.generate.starts import Start, Starts, Updates
from cosmos_demo.ui.media_panel import media_panel_widget
from cosmos_demo.ui.theme import PRIVATE_EVENT, widget

# For an event whose last input is the tab's widget: sends the browser tab's id in its place.
WITH_TAB_ID = (
    "(...inputs) => [...inputs.slice(0, {count} - 1),"
    " document.querySelector('.generate-tab').dataset.tab]"
)


@dataclass
class GenerateTab:
    widget: gr.HTML
    starts: Starts

    def imagine(
        self, tab: str, request: gr.Request, clip: Start, reasoner: str | None
    ) -> Iterator[Updates]:
        """Put `clip` in the form, and then have the page ask `reasoner` for a prompt."""
        before = self.starts.of({"tab": tab}, request)
        yield self.signal(mode=default_mode(video=True, has_start=True))
        yield from self.starts.open(tab, request, lambda visit: clip)
        if self.starts.of({"tab": tab}, request) is not before:
            yield self.signal(hasFile=True, imagine={"reasoner": reasoner})

    def after_opening(self, tab: str, request: gr.Request) -> Updates:
        return self.signal(hasFile=self.starts.of({"tab": tab}, request) is not None)

    def signal(self, **news: Any) -> Updates:
        """Any signal also has the page check its form again."""
        return {self.widget: {"update": uuid.uuid4().hex, **news}}


def add_generate_tab(app: App) -> GenerateTab:
    invitation = ("Drop a picture or a clip", "A picture is animated, and a clip continued")
    media_panel = media_panel_widget("generate-media", *invitation)
    starts = Starts(app, media_panel)
    form, runs, driving = FormCalls(app, starts), Runs(app, starts), Driving(app)
    calls = (
        form.offer_choices,
        form.describe_model,
        form.check_form,
        form.settings_of,
        runs.poll_run,
        Results(app).show_results,
        driving.offer_driver,
        driving.describe_driver,
        driving.show_drive,
        driving.export_drive,
    )
    page = widget(
        "generate",
        {},
        also=(
            "tab_storage",
            "feed",
            "generate_form",
            "generate_results",
            "generate_drive",
            *DRIVE_SCRIPTS,
        ),
        driveMarkup=drive_markup(),
        server_functions=list(map(page_call, calls)),
        modes=[
            {
                "name": mode.name,
                "title": title,
                "video": mode.video,
                "file": takes_a_file(mode.name),
            }
            for mode in MODES.values()
            if (title := button_title(mode.name))
        ],
        invitation=invitation,
        restyle=restyle_choices(),
        presets=PRESETS,
        takes=[count for count in (2, 3, 4, 8) if count <= app.profile.most_takes],
    )
    tab, tab_id = GenerateTab(page, starts), WITH_TAB_ID.format(count=1)
    often: dict[str, Any] = {"trigger_mode": "multiple", **PRIVATE_EVENT}
    page.submit(runs.start_run, **often)
    for opened in (
        page.upload(starts.open_chosen, outputs=[media_panel], **often),
        media_panel.upload(starts.open_upload, page, [media_panel], js=tab_id, **often),
    ):
        opened.then(tab.after_opening, page, [page], js=tab_id, **often)
    return tab
