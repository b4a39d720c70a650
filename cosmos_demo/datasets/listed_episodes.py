"""The rows of a manifest that name a LeRobot dataset, and the number of one of its episodes."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cosmos_demo.datasets.items import Item
from cosmos_demo.datasets.lerobot import is_lerobot, read_episodes
from cosmos_demo.errors import UserError

_NUMBER = re.compile(r"([0-9]{1,9})(?:\.0+)?")
_SHARED_VIDEO = re.compile(r"chunk-[0-9]+/file-[0-9]+\.mp4$")


class ListedEpisodes:
    """Reads each dataset once, however many rows name it."""

    def __init__(self, cameras: str | Sequence[str]) -> None:
        self._wanted = cameras
        self._datasets: dict[Path, dict[int | None, Item] | UserError] = {}
        self.notes: dict[str, None] = {}

    def resolve(self, row: Item) -> Item:
        """With the episode's views and task. Any other row stays as it is."""
        [path], columns = row.views, dict(row.columns)
        assert isinstance(path, Path)
        name = next((name for name in columns if name.strip().casefold() == "episode"), "")
        cell = columns.pop(name, None)
        cell = "" if cell is None else str(cell)
        if not (os.path.isdir(path) and is_lerobot(path)):  # noqa: PTH112 (this never raises)
            if cell and row.end is None and _SHARED_VIDEO.search(path.as_posix()):
                problem = f"{row.file} holds many episodes, and not only number {cell}."
                raise UserError(problem, "Give the dataset's folder as its file.")
            return row
        if not (number := _NUMBER.fullmatch(cell)):
            problem = f"{row.file} is a LeRobot dataset."
            raise UserError(problem, "Put an episode's number in a column called episode.")
        if (episode := self._episodes(path).get(int(number[1]))) is None:
            raise UserError(f"{row.file} has no episode {number[1]}.")
        # The manifest's own task column wins where it is filled.
        if not any(name.lower() == "task" and value for name, value in columns.items()):
            columns |= episode.columns
        return replace(
            row,
            views=episode.views,
            episode=episode.episode,
            columns=columns,
            source_fps=episode.source_fps,
        )

    def _episodes(self, folder: Path) -> dict[int | None, Item]:
        if folder not in self._datasets:
            try:
                dataset = read_episodes(folder, self._wanted)
            except UserError as error:
                self._datasets[folder] = error
            else:
                self._datasets[folder] = {item.episode: item for item in dataset.items}
                self.notes |= dict.fromkeys(dataset.notes)
        if isinstance(found := self._datasets[folder], UserError):
            raise found
        return found
