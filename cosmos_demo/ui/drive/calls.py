"""The server's side of `static/drive.js`."""

import threading
from dataclasses import dataclass

from cosmos_demo.catalog.generators import POCKET_DRIVE, PRESETS
from cosmos_demo.errors import UserError
from cosmos_demo.results import Gallery
from cosmos_demo.results.drives import Drive, Drives
from cosmos_demo.run import Events
from cosmos_demo.ui.calls import Message, number_in
from cosmos_demo.ui.context import App
from cosmos_demo.ui.drive.drivers import Driver, offers_beside
from cosmos_demo.ui.drive.views import drive_view, recent_drives
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.markup import file_url
from cosmos_demo.ui.theme import STATIC
from cosmos_demo.ui.visits import Visit
from cosmos_demo.units import count_of
from cosmos_demo.workflows.checks import well_formed
from cosmos_demo.workflows.drive import (
    PLACES,
    Place,
    begin_drive,
    can_drive,
    make_move,
    vehicle_for,
    write_whole_drive,
)
from cosmos_demo.workflows.safer import judge_futures
from cosmos_demo.workflows.steering import arrow_move, drawn_move

DRIVE_SCRIPTS = ("in_step", "drive_map", "drive_stage", "drive")
# A run's `action`, when it is Drive's.
DRIVE_ACTIONS = ("move", "judge")
# For one drawn path. Each costs as much as a take, so a profile's limit on those holds too.
_MOST_MOVES = 3


def drive_markup() -> str:
    return (STATIC / "drive.html").read_text(encoding="utf-8")


def driver_view(app: App, driver: Driver) -> Message:
    model = driver.model
    return {
        "model": model.id,
        "name": model.name,
        "miniature": model.miniature,
        "canDrive": can_drive(model),
        "whyNot": driver.why_not,
        "offers": offers_beside(app, model),
        "places": [
            {"title": place.title, "src": file_url(app.visits.public(place.picture))}
            for place in PLACES.values()
            if place.miniature_knows or not model.miniature
        ],
    }


@dataclass(frozen=True)
class DriveCalls:
    """For one visitor."""

    app: App
    gallery: Gallery
    visit: Visit

    @property
    def _drives(self) -> Drives:
        return Drives(self.gallery.folder)

    def show(self, message: Message) -> Message:
        """The `drive` as it stands `at` a step, after doing whatever else the message asks."""
        view: Message = {}
        try:
            if message.get("delete"):
                self._drives.delete(message.get("drive"))
            else:
                drive = self._begin(message) or self._drives.get(message.get("drive"))
                view["drive"] = drive_view(drive, message, self.visit, self.app.profile)
        except UserError as error:
            view["error"] = describe_failure(error, self.app.profile)
        return view | {"recent": recent_drives(self._drives, max(1, number_in(message, "pages")))}

    def export(self, message: Message) -> Message:
        """The moves from the picture to the step `at`, as one video."""
        try:
            drive, at = self._drives.get(message.get("drive")), str(message.get("at") or "")
            entries = [drive.gallery.get(name) for name in drive.route(at)]
            name = f"drive of {count_of(len(entries), 'move')}.mp4".replace(" ", "-")
            video = self.visit.folder / f"whole-{at}" / name
            if not video.exists():
                write_whole_drive(video, entries)
        except UserError as error:
            return {"error": describe_failure(error, self.app.profile)}
        return {"url": file_url(video), "fileName": video.name}

    def run(self, message: Message, driver: Driver, stop: threading.Event) -> Events:
        app, drive = self.app, self._drives.get(message.get("drive"))
        at = str(message.get("at") or "")
        if message.get("action") == "judge":
            pair = (at, str(message.get("beside")))
            yield from judge_futures(app.ask_workflow, drive, pair, app.reasoners.initial, stop)
            return
        if not can_drive(driver.model):
            raise UserError(driver.why_not, "Choose another model.")
        vehicle = vehicle_for(driver.model)
        if "path" in message:
            move = drawn_move(message["path"], vehicle, min(_MOST_MOVES, app.profile.most_takes))
        else:
            move = arrow_move(str(message.get("move")), vehicle)
        preset = str(message.get("preset") or PRESETS[0])
        yield from make_move(app.generate_workflow, drive, at, move, driver.name, stop, preset)

    def _begin(self, message: Message) -> Drive | None:
        """A new drive, if the message names a picture."""
        if "place" in message:
            if (place := PLACES.get(str(message["place"]))) is None:
                raise UserError("That picture is not on offer here.", "Pick another.")
        elif "upload" in message:
            path = self.app.visits.take_upload(message["upload"], self.visit, "drive from")
            place = Place(well_formed(path.name), path)
        elif "result" in message:
            entry = self.gallery.get(message["result"])
            is_known = entry.record.model == POCKET_DRIVE.id
            place = Place("One of your results", entry.last_frame or entry.file, is_known)
        else:
            return None
        self.gallery.check_writable()
        return begin_drive(self._drives, place, self.app.profile.limits)
