"""Folders, manifests and robot datasets, each read as a list of things to ask about."""

from collections.abc import Sequence
from pathlib import Path

from cosmos_demo.datasets.folder import read_folder
from cosmos_demo.datasets.items import Dataset, Item, refuse
from cosmos_demo.datasets.lerobot import is_lerobot, read_episodes
from cosmos_demo.datasets.manifest import read_manifest
from cosmos_demo.errors import UserError

__all__ = ["Dataset", "Item", "is_lerobot", "open_dataset", "read_manifest", "refuse"]

_HINT = "is a LeRobot dataset. Add --episodes to ask about each episode, and not each video file."


def open_dataset(
    path: Path,
    *,
    episodes: bool = False,
    cameras: str | Sequence[str] = (),
    own_files: Sequence[Path] = (),
    frame_folders: bool = False,
) -> Dataset:
    """`own_files` are the batch's, and not part of a folder."""
    if episodes:
        return read_episodes(path, cameras)
    if not path.is_dir():
        return read_manifest(path, cameras)
    if cameras:
        raise UserError("--cameras chooses among an episode's views.", "Add --episodes.")
    hint = f"{path} {_HINT}" if is_lerobot(path) else ""
    return read_folder(path, own_files, hint, frame_folders=frame_folders)
