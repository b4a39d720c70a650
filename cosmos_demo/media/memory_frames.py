"""Pictures and frames that a program holds in memory, checked before they are used."""

import uuid
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from cosmos_demo.errors import UserError

_SHAPES = "Give (height, width, 3) for a picture, or (frames, height, width, 3) for a video."


@dataclass(frozen=True, eq=False)
class MemoryFrames:
    """One picture, or the frames of a video. Nothing is copied until it is sampled."""

    pictures: tuple[np.ndarray | Image.Image, ...] = field(repr=False)
    name: str = "frames in memory"
    # For caches. It is new each time, since a program may fill the same array again.
    key: uuid.UUID = field(default_factory=uuid.uuid4)


def memory_frames(given: object) -> MemoryFrames:
    """From a PIL picture or an RGB array, an array of frames, or a list of either kind."""
    if isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 4):
        if not len(given):
            raise UserError("There are no frames.", "Give at least one.")
        if isinstance(given, np.ndarray):
            _check_array(given, dimensions=4)
        return MemoryFrames(tuple(map(_checked, given)))
    return MemoryFrames((_checked(given),))


def _checked(picture: object) -> np.ndarray | Image.Image:
    if isinstance(picture, np.ndarray):
        _check_array(picture, dimensions=3)
        return picture
    if not isinstance(picture, Image.Image):
        raise UserError(
            f"A picture or a frame cannot be of type {type(picture).__name__}.",
            "Give one path, or PIL pictures, or NumPy arrays.",
        )
    # A phone's JPEG (MPO) keeps its depth map as a second frame.
    if getattr(picture, "n_frames", 1) > 1 and picture.format != "MPO":
        raise UserError(
            "That PIL picture has several frames.",
            "Give its path to use them all, or its .copy() to use the current one.",
        )
    try:
        picture.load()
    except (OSError, ValueError, AssertionError) as error:
        problem = "That PIL picture cannot be loaded: its file is closed or damaged."
        raise UserError(problem, "Give the file's path instead.") from error
    if not all(picture.size):
        raise UserError("That PIL picture has no pixels.", "Check how it was cropped.")
    return picture


def _check_array(array: np.ndarray, dimensions: int) -> None:
    if array.ndim != dimensions or array.shape[-1] != 3 or not array.size:
        channels_first = array.ndim == dimensions and array.shape[-3] == 3 and array.size
        remedy = "Put the colours last, with np.moveaxis(array, -3, -1)."
        problem = f"An array of shape {array.shape} is not RGB frames."
        raise UserError(problem, remedy if channels_first else _SHAPES)
    if array.dtype != np.uint8:
        raise UserError(
            f"The array holds {array.dtype} values, whose range is unknown.",
            "Scale them to run from 0 to 255, and convert them with .astype('uint8').",
        )
