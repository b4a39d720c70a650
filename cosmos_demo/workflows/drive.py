"""Drive through a picture: each move is imagined from the last frame of the one before it."""

import math
import threading
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosmos_demo.actions import steering_rows, top_view
from cosmos_demo.catalog.generators import POCKET_DRIVE, PRESETS, Generator
from cosmos_demo.errors import UserError
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media import Limits, crop_to, read_clip, read_ending, write_mp4
from cosmos_demo.media.sampling import fit_size
from cosmos_demo.recipe import Recipe
from cosmos_demo.results import Entry, Result
from cosmos_demo.results.drives import Drive, Drives, Step
from cosmos_demo.run import Events
from cosmos_demo.workflows.action_recipes import domain_for
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe
from cosmos_demo.workflows.steering import Move, Vehicle

DOMAIN = "av"
_LONGEST_SIDE = 1280
# The map needs no more than one point for this many frames.
_FRAMES_A_POINT = 4


@dataclass(frozen=True)
class Place:
    """Where a drive starts: a picture, or a clip's last frame."""

    title: str
    picture: Path
    miniature_knows: bool = False


PLACES = {
    idea.title: Place(idea.title, EXAMPLES / idea.start, miniature_knows=True)
    for idea in POCKET_DRIVE.capabilities.ideas
    if idea.start
} | {"Warehouse": Place("Warehouse", EXAMPLES / "warehouse.jpg")}


def can_drive(model: Generator) -> bool:
    domains = model.capabilities.domains
    return model.actions and not model.server and (not domains or DOMAIN in domains)


def vehicle_for(model: Generator) -> Vehicle:
    domain = domain_for(model, DOMAIN)
    assert domain.fps
    if model.miniature:
        # Within what it was trained on.
        return Vehicle(5, 4, 0.45, 0.9, domain.chunk, domain.fps)
    # A car in a town: 24 m and 45° in a move of 6 s, and never a radius under 10 m.
    return Vehicle(4, 1.5, math.radians(7.5), 0.4, domain.chunk, domain.fps)


def begin_drive(drives: Drives, place: Place, limits: Limits) -> Drive:
    [picture] = read_ending(place.picture, 1, 1, limits=limits).frames
    size = (picture.shape[1], picture.shape[0])
    if max(size) > _LONGEST_SIDE:
        picture = crop_to(picture, fit_size(size, None, _LONGEST_SIDE))
    return drives.begin(picture, place.title, miniature_knows=place.miniature_knows)


def recipe_of_a_move(model: Generator) -> Recipe:
    return make_recipe(GenerateOptions("", "forward", domain=DOMAIN), model)


def make_move(
    workflow: GenerateWorkflow,
    drive: Drive,
    after: str,
    move: Move,
    model_name: str | None,
    stop: threading.Event,
    preset: str = PRESETS[0],
) -> Events:
    """Go on from the step `after`, or for "", from the drive's picture. Ends with `Saved`."""
    model, route = workflow.manager.generator(model_name), drive.route(after)
    domain = domain_for(model, DOMAIN)
    rows = steering_rows(move.forward, move.turn, domain)
    track = top_view(rows, domain)[_FRAMES_A_POINT::_FRAMES_A_POINT].round(2).tolist()
    line, turned = tuple(map(tuple, track)), sum(move.turn)
    step = Step(after, move.name, model.id, preset, line, turned, move.is_widened)
    picture = drive.picture_at(after)
    # The same for every move from one place, so that two futures differ only by their moves.
    seed = zlib.crc32(f"{drive.id} {len(route)}".encode())
    request = GenerateRequest(
        GenerateOptions("", "forward", preset, seed=seed, domain=DOMAIN),
        model_name,
        # A move's own frame has had any faces blurred, and frames are not blurred again.
        tuple(read_clip(picture).frames) if after else picture,
        previews=not model.miniature,
        actions=rows,
    )

    def save(result: Result) -> Path:
        return drive.add(result, step).file

    drive.gallery.check_writable()
    yield from workflow.generate(request, save, stop)


def write_whole_drive(path: Path, entries: Sequence[Entry]) -> None:
    """One video of these moves, without the frame that each repeats from the one before."""
    if not entries:
        raise UserError("This drive has no moves yet.", "Press an arrow first.")
    size = (entries[0].record.recipe.width, entries[0].record.recipe.height)

    def timed_frames() -> Iterator[tuple[float, np.ndarray]]:
        time = 0.0
        for number, entry in enumerate(entries):
            recipe = entry.record.recipe
            for frame in read_clip(entry.file, recipe.fps, recipe.frames).frames[bool(number) :]:
                yield time, crop_to(frame, size)
                time += 1 / recipe.fps

    makers = dict.fromkeys(entry.record.model_name for entry in entries)
    write_mp4(path, timed_frames(), comment=f"Imagined by {' and '.join(makers)}")
