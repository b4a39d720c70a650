"""Write a result as a PNG or an MP4, with its record inside and its actions or controls beside."""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosmos_demo.catalog.actions import DOMAINS
from cosmos_demo.catalog.controls import CONTROLS
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.media import Sound, write_mp4, write_png
from cosmos_demo.recipe import Recipe
from cosmos_demo.results.plot import plot_actions
from cosmos_demo.results.record import Result
from cosmos_demo.storage import atomically

_NEARLY_LOSSLESS = 16


@dataclass(frozen=True)
class SideFiles:
    """The files that are written beside a result."""

    actions: Path | None
    plot: Path | None
    controls: dict[str, Path]

    @staticmethod
    def of(path: Path, recipe: Recipe, *, with_inputs: bool = False) -> "SideFiles":
        """Only what the user does not have already, unless `with_inputs`."""
        mode = MODES[recipe.mode]
        controls = {
            name: SideFiles.control(path, name)
            for name in recipe.controls
            if with_inputs or getattr(recipe, CONTROLS[name].setting or "", None)
        }
        if mode.predicts_actions or (mode.action and with_inputs):
            rows = path.with_suffix(".actions.json")
            return SideFiles(rows, rows.with_suffix(".png"), controls)
        return SideFiles(None, None, controls)

    @staticmethod
    def control(path: Path, name: str) -> Path:
        return path.with_suffix(f".control-{name}.mp4")

    @property
    def paths(self) -> list[Path]:
        return [*filter(None, [self.actions, self.plot]), *self.controls.values()]


def write_result(path: Path, result: Result, *, with_inputs: bool = False) -> None:
    """`path` comes last, so wherever it exists, the files beside it do too."""
    recipe, record = result.record.recipe, result.record.as_dict()
    _write_side_files(SideFiles.of(path, recipe, with_inputs=with_inputs), result)
    # Files get passed around, and a local model's id is a path on this machine.
    if Path(record["model"]).is_absolute():
        record["model"] = record["model_name"]
    comment = json.dumps(record)
    if recipe.frames == 1:
        write_png(path, result.frames[0], comment)
    else:
        write_video(path, result.frames, recipe.fps, result.sound, comment)


def write_video(
    path: Path,
    frames: Iterable[np.ndarray],
    fps: float,
    sound: Sound | None = None,
    comment: str = "",
) -> None:
    timed = ((number / fps, frame) for number, frame in enumerate(frames))
    write_mp4(path, timed, crf=_NEARLY_LOSSLESS, sound=sound, comment=comment)


def check_destination(folder: Path, remedy: str) -> None:
    """Better found now than after minutes of work."""
    try:
        existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        with tempfile.TemporaryFile(dir=existing) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        raise UserError(f"Nothing can be written to {folder}: {error.strerror}.", remedy) from error


def _write_side_files(files: SideFiles, result: Result) -> None:
    record, recipe = result.record, result.record.recipe
    for name, file in files.controls.items():
        write_video(file, result.controls[name], recipe.fps)
    if files.actions and files.plot:
        assert result.actions is not None
        assert recipe.domain
        # Bare rows, as NVIDIA's tools read them. These are the fewest digits that lose nothing.
        rows = ",\n".join(f" [{', '.join(map(str, row))}]" for row in result.actions)
        with atomically(files.actions) as partial:
            partial.write_text(f"[\n{rows}\n]\n", "utf-8")
        whose = "a miniature's" if record.miniature else "predicted"
        title = (
            f"{recipe.domain}: {whose if MODES[recipe.mode].predicts_actions else 'given'} actions"
        )
        write_png(
            files.plot, plot_actions(result.actions, DOMAINS[recipe.domain], recipe.fps, title)
        )
