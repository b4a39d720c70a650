"""The episodes of a LeRobot dataset. Version 2 has a video for each, and version 3 shares them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from cosmos_demo.datasets.items import Dataset, Item, View, refuse
from cosmos_demo.datasets.stored_frames import StoredFrames
from cosmos_demo.datasets.tables import read_json_lines
from cosmos_demo.errors import UserError
from cosmos_demo.media.excerpt import Excerpt

_INFO = "meta/info.json"
_CAMERA_PREFIX = re.compile(r"^observation\.(images?\.)?")
_AGAIN = "Copy or download the dataset again."


class _Feature(BaseModel):
    dtype: str


class _Info(BaseModel):
    codebase_version: str
    fps: float = Field(gt=0, allow_inf_nan=False)
    features: dict[str, _Feature]
    data_path: str | None = None
    video_path: str | None = None
    chunks_size: PositiveInt = 1000
    total_episodes: int | None = None

    @property
    def shares_files(self) -> bool:
        return self.codebase_version.startswith("v3.")


class _Episode(BaseModel):
    episode_index: NonNegativeInt
    length: PositiveInt
    tasks: list[str] | str | None = None

    @property
    def task(self) -> str:
        """Some datasets fill an unknown task with separators alone."""
        tasks = [self.tasks] if isinstance(self.tasks, str) else self.tasks or []
        return "; ".join(task.strip() for task in tasks if re.search(r"\w", task))


def is_lerobot(folder: Path) -> bool:
    try:
        return b'"codebase_version"' in (folder / _INFO).read_bytes()
    except OSError:
        return False


def camera_names(given: str | Sequence[str]) -> list[str]:
    """Each text may list several, with commas between them."""
    texts = [given] if isinstance(given, str) else given
    return [name.strip() for text in texts for name in text.split(",")]


def read_episodes(folder: Path, cameras: str | Sequence[str] = ()) -> Dataset:
    """With no `cameras`, an episode has all of its views."""
    info = _read_info(folder)
    keys = _camera_keys(folder, info, camera_names(cameras))
    layout, items, problems = _Layout(folder, info), dict[int, Item](), []
    for record in _records(folder, info):
        try:
            item = layout.item(record, keys)
            if items.setdefault(record["episode_index"], item) is not item:
                raise UserError("It is listed twice.")
        except UserError as error:
            problems.append((f"episode {record.get('episode_index')}", str(error)))
    refuse(folder, problems)
    if not items:
        raise UserError(f"{folder} lists no episodes in its meta folder.", _AGAIN)
    notes = [f"Cameras: {', '.join(map(_short, keys))}."]
    if info.total_episodes not in (None, len(items)):
        notes.append(
            f"{_INFO} counts {info.total_episodes:,} episodes, but {len(items):,} are listed."
        )
    return Dataset(
        folder,
        [items[index] for index in sorted(items)],
        "episode",
        {"folder": str(folder.resolve()), "episodes": True, "cameras": keys},
        tuple(notes),
    )


class _Layout:
    """Where an episode's frames are."""

    def __init__(self, folder: Path, info: _Info) -> None:
        self._info = info
        # One object for a file, however many episodes share it.
        self._path = cache(folder.joinpath)

    def item(self, record: dict[str, Any], keys: list[str]) -> Item:
        try:
            episode = _Episode.model_validate(record)
        except ValidationError as error:
            raise UserError(f"Its {_fault(error)}") from None
        files = [self._file(record, episode, key) for key in keys]
        views = (self._view(record, episode, *each) for each in zip(keys, files, strict=True))
        has_pictures = any(self._info.features[key].dtype == "image" for key in keys)
        return Item(
            files[0],
            tuple(views),
            episode=episode.episode_index,
            columns={"task": episode.task},
            source_fps=self._info.fps if has_pictures else None,
        )

    def _file(self, record: dict[str, Any], episode: _Episode, key: str) -> str:
        info, index = self._info, episode.episode_index
        is_video = info.features[key].dtype == "video"
        numbers = {"episode_index": index, "episode_chunk": index // info.chunks_size}
        if info.shares_files:
            place = f"videos/{key}" if is_video else "data"
            chunk, file = (int(_number(record, f"{place}/{x}_index")) for x in ("chunk", "file"))
            # NVIDIA's DROID sample has the second pair of names.
            numbers |= {"chunk_index": chunk, "file_index": file}
            numbers |= {"episode_chunk": chunk, "episode_file": file}
        name = "video_path" if is_video else "data_path"
        try:
            return str(getattr(info, name).format(video_key=key, **numbers))
        except (LookupError, ValueError, AttributeError, TypeError):
            raise UserError(f"The {name} in {_INFO} cannot be filled in.") from None

    def _view(self, record: dict[str, Any], episode: _Episode, key: str, file: str) -> View:
        info, path = self._info, self._path(file)
        if info.features[key].dtype == "image":
            return StoredFrames(path, key, episode.episode_index, episode.length, _short(key))
        start, end = 0.0, episode.length / info.fps
        if info.shares_files:
            start = _number(record, f"videos/{key}/from_timestamp")
            end = min(start + end, _number(record, f"videos/{key}/to_timestamp"))
        if end <= start:
            raise UserError(f"It has no video from {_short(key)}.")
        return Excerpt(path, start, end, info.fps, _short(key))


def _read_info(folder: Path) -> _Info:
    if not is_lerobot(folder):
        raise UserError(
            f"{folder} is not a LeRobot dataset: it has no {_INFO} with a codebase_version.",
            "Give the folder that holds meta/, or leave --episodes out.",
        )
    try:
        info = _Info.model_validate_json((folder / _INFO).read_bytes())
    except ValidationError as error:
        raise UserError(f"In {folder / _INFO}, the {_fault(error)}", _AGAIN) from None
    if not info.codebase_version.startswith(("v2.", "v3.")):
        problem = f"{folder} is in version {info.codebase_version} of LeRobot's format."
        raise UserError(problem, "Convert it to v2.1 or v3.0.")
    return info


def _camera_keys(folder: Path, info: _Info, wanted: Sequence[str]) -> list[str]:
    known = [key for key, each in info.features.items() if each.dtype in ("video", "image")]
    if not known:
        raise UserError(f"{folder} has no cameras.", "Use a dataset that has video.")
    by_name = {_short(key): key for key in known} | {key: key for key in known}
    if unknown := [name for name in wanted if name not in by_name]:
        problem = f"{folder} has no camera called {unknown[0]!r}."
        raise UserError(problem, f"Use {', '.join(map(_short, known))}.")
    return list(dict.fromkeys(by_name[name] for name in wanted)) or known


def _records(folder: Path, info: _Info) -> Iterator[dict[str, Any]]:
    if not info.shares_files:
        yield from (cells for _, cells in read_json_lines(folder / "meta/episodes.jsonl"))
        return
    import pyarrow.parquet as pq

    for file in sorted(folder.glob("meta/episodes/*/[!.]*.parquet")):
        with _reading(file), pq.ParquetFile(file) as table:
            # The statistics are most of the file.
            columns = [name for name in table.schema_arrow.names if not name.startswith("stats/")]
            for batch in table.iter_batches(256, columns=columns):
                yield from batch.to_pylist()


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        problem = f"{file} is damaged, or is a Git LFS pointer."
        raise UserError(problem, _AGAIN) from error


def _number(record: dict[str, Any], name: str) -> float:
    value = record.get(name)
    if not (isinstance(value, int | float) and 0 <= value < 1e12):
        raise UserError(f"It has no {name}, which says where its frames are.")
    return value


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'JSON'} is wrong: {first['msg']}."


def _short(key: str) -> str:
    return _CAMERA_PREFIX.sub("", key)
