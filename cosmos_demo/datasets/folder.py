"""Find the videos and pictures in a folder, and count what else is there."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cosmos_demo.datasets.items import Dataset, Item
from cosmos_demo.errors import UserError
from cosmos_demo.media.frame_folder import FRAME_SUFFIXES, is_frame_folder
from cosmos_demo.units import count_of

# The name only sorts media from labels and notes. What a file is, its content decides.
_SUFFIXES = frozenset(
    (
        *("mp4", "m4v", "mov", "qt", "3gp", "3g2", "f4v", "insv", "360", "mkv", "webm", "avi"),
        *("ts", "mts", "m2ts", "m2t", "tod", "mpg", "mpeg", "vob", "flv", "wmv", "asf", "wtv"),
        *("ogv", "ogg", "mxf", "dv", "dif", "dav", "rm", "rmvb", "nut", "ivf", "y4m"),
        *("h264", "264", "avc", "h265", "265", "hevc", "h266", "266", "vvc", "av1", "obu"),
        *("m1v", "m2v", "mpv", "mjpeg", "mjpg"),
        *("jpg", "jpeg", "jpe", "jfif", "mpo", "insp", "png", "apng", "gif", "webp", "avif"),
        *("avifs", "heic", "heif", "hif", "tif", "tiff", "bmp", "jp2", "j2k", "j2c", "jpf", "jpx"),
        *("ppm", "pgm", "pnm", "pfm"),
    )
)
_KINDS_TO_NAME = 5


def read_folder(
    folder: Path, own_files: Sequence[Path], hint: str, *, frame_folders: bool
) -> Dataset:
    """At any depth, but not in hidden folders. `own_files` are not counted as skipped.

    With `frame_folders`, a folder of numbered pictures is one clip.
    """

    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename} cannot be read.", "Check its permissions.") from error

    clips, seen, skipped = [], set(), Counter[str]()
    own = {file.parent.resolve() / file.name for file in own_files}
    for place, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(place).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        skipped.update("hidden" for name in folders if name.startswith("."))
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and real / name not in own
        )
        if frame_folders and is_frame_folder(Path(place)):
            clips.append(Path(place).relative_to(folder).as_posix())
            files = [name for name in files if Path(name).suffix.lower() not in FRAME_SUFFIXES]
        for name in sorted(files):
            suffix = Path(name).suffix.lower()
            if suffix[1:] in _SUFFIXES and not name.startswith("."):
                clips.append((Path(place) / name).relative_to(folder).as_posix())
            elif real / name not in own:
                skipped["hidden" if name.startswith(".") else suffix or "with no suffix"] += 1
    note = _skipped_note(skipped)
    if not clips:
        raise UserError(
            f"{folder} has no videos or pictures. {note}".strip(),
            hint or "Check the path, and that the files have their usual suffixes.",
        )
    return Dataset(
        folder,
        [Item(name, (folder / name,)) for name in sorted(clips)],
        "clip",
        # Two folders of a data set often have the same file names.
        {"folder": str(folder.resolve())},
        tuple(filter(None, [hint, note])),
        skipped.total(),
    )


def _skipped_note(skipped: Counter[str]) -> str:
    """`skipped` counts each kind: a suffix, or a word such as "hidden"."""
    if not skipped:
        return ""
    named = skipped.most_common(_KINDS_TO_NAME)
    kinds = [f"{count:,} {kind}" for kind, count in named]
    if others := skipped.total() - sum(count for _, count in named):
        kinds.append(f"{others:,} of other kinds")
    return f"Skipped {count_of(skipped.total(), 'item')}: {', '.join(kinds)}."
