"""A folder of numbered pictures, read as a clip."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from cosmos_demo.errors import UserError
from cosmos_demo.media.contrast import Contrast
from cosmos_demo.media.picture import Picture, contrast_of_images, open_image
from cosmos_demo.media.sampling import Size, nearest
from cosmos_demo.media.source import Source
from cosmos_demo.units import count_of

FRAME_SUFFIXES = {
    *(".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pfm", ".jp2", ".heic", ".avif"),
}
_DIGITS = re.compile(r"([0-9]+)")
_CONTRAST_SAMPLES, _MOST_FRAME_WARNINGS = 8, 3


class FrameFolder:
    """Only the frames that are sampled are opened, and a few more for their contrast."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._frame_warnings: dict[str, None] = {}
        try:
            self._files, self._notes = _frames_in(source.path)
        except OSError as error:
            raise source.unreadable(error) from error
        self.frame_count = count = len(self._files)
        if not source.fps:
            raise UserError(
                f"{source.name} is a folder of {count:,} frames, which have no frame rate.",
                "Say how many were recorded each second, as in --source-fps 30.",
            )
        self._rate, self.duration = source.fps, count / source.fps
        source.check_length(self.duration)
        first = self._picture(0)
        self.size = first.size
        # One for the whole clip, or a depth camera's frames would each be stretched differently.
        spread = map(self._picture, range(0, count, math.ceil(count / _CONTRAST_SAMPLES)))
        samples = [picture.sample() for picture in spread if picture.mode == first.mode]
        self._contrast = contrast_of_images(samples, first.mode)

    @property
    def warnings(self) -> list[str]:
        about_frames = list(self._frame_warnings)
        if more := len(about_frames[_MOST_FRAME_WARNINGS:]):
            about_frames[_MOST_FRAME_WARNINGS:] = [f"So it is with {more} more of the frames."]
        return [*self._notes, *about_frames, *self._contrast.warnings(self._source.name)]

    def frames_at(self, targets: Sequence[float], size: Size) -> Iterator[tuple[float, np.ndarray]]:
        timed = ((number / self._rate, number) for number in range(self.frame_count))
        for time, number in nearest(timed, targets):
            picture = self._picture(number, self._contrast)
            if picture.size != self.size:
                raise UserError(
                    "“{}” is {}×{} pixels, and “{}” is {}×{}.".format(
                        self._files[number].name, *picture.size, self._files[0].name, *self.size
                    ),
                    "Give frames of one size, or show single pictures with --also.",
                )
            [(_, pixels)] = picture.frames_at([0], size)
            self._frame_warnings |= dict.fromkeys(picture.warnings)
            yield time, pixels

    def _picture(self, number: int, contrast: Contrast | None = None) -> Picture:
        source = self._source.inside(self._files[number])
        with open_image(source) as image:
            if image is None:
                raise source.undecodable()
            return Picture(source, image, contrast)


def is_frame_folder(path: Path) -> bool:
    """Whether it holds one series of numbered pictures."""
    try:
        _frames_in(path)
    except (OSError, UserError):
        return False
    return True


def _frames_in(folder: Path) -> tuple[list[Path], list[str]]:
    """The frames in the order of their numbers, and what to warn of."""
    name = f"“{folder.name}”"
    pictures = sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() in FRAME_SUFFIXES and file.name[0] != "." and not file.is_dir()
    )
    files = [file for file in pictures if _DIGITS.search(file.stem)]
    if len(files) < 2:
        problem = f"{name} is a folder, and holds no series of numbered frames."
        raise UserError(problem, "Choose a video or a picture inside it.")
    numbers, notes = _numbers(files, name), []
    if unnumbered := [file.name for file in pictures if not _DIGITS.search(file.stem)]:
        count = count_of(len(unnumbered), "picture")
        notes.append(f"{name} has {count} with no number, left out, such as “{unnumbered[0]}”.")
    numbered = sorted(zip(numbers, files, strict=True))
    for (before, one), (after, other) in pairwise(numbered):
        if before == after:
            raise _two_series(name, one, other)
    steps = [(after[0] - before[0], after[1]) for before, after in pairwise(numbered)]
    # Frames may be named by their clock's time, which wavers. A lost one doubles the step.
    (shortest, _), (longest, late) = min(steps), max(steps)
    if 2 * longest > 3 * shortest:
        notes.append(
            f"The numbers in {name} jump before “{late.name}”. The frames are taken as evenly "
            "spaced, so if some are missing, later times are too early."
        )
    elif shortest == longest > 1:
        notes.append(
            f"The numbers in {name} go up by {longest}. The source frame rate is taken as "
            "that of these files, not of a video that they were picked from."
        )
    return [file for _, file in numbered], notes


def _numbers(files: list[Path], name: str) -> list[Decimal]:
    """From the one run of digits that changes, or from two with a decimal point between them."""
    split = [_DIGITS.split(file.stem) for file in files]
    first, changing = split[0], set()
    for file, pieces in zip(files, split, strict=True):
        if pieces[::2] != first[::2]:
            raise _two_series(name, files[0], file)
        changing |= {at for at in range(1, len(first), 2) if pieces[at] != first[at]}
        if len(changing) > 1 and first[min(changing) + 1 : max(changing)] != ["."]:
            raise _two_series(name, files[0], file)
    start, end = min(changing, default=1), max(changing, default=1) + 1
    return [Decimal("".join(pieces[start:end])) for pieces in split]


def _two_series(name: str, one: Path, other: Path) -> UserError:
    return UserError(
        f"The pictures in {name} are not one numbered series: see “{one.name}” and “{other.name}”.",
        "Give each camera a folder, with names that differ only in one number, and use --also.",
    )
