"""Read clips and pictures, make previews and write video. Needs neither torch nor ffmpeg."""

from importlib import import_module
from typing import TYPE_CHECKING

from cosmos_demo.media.limits import Limits
from cosmos_demo.media.records import Clip, Sound

__all__ = [
    "Clip",
    "Limits",
    "Preview",
    "Sound",
    "crop_to",
    "jpeg_bytes",
    "mp4_bytes",
    "playable_preview",
    "png_bytes",
    "read_clip",
    "read_ending",
    "read_mp4_bytes",
    "read_picture_bytes",
    "thumbnail_jpeg",
    "write_mp4",
    "write_png",
]

if TYPE_CHECKING:
    from cosmos_demo.media.clip import read_clip
    from cosmos_demo.media.ending import crop_to, read_ending
    from cosmos_demo.media.in_memory import (
        jpeg_bytes,
        mp4_bytes,
        png_bytes,
        read_mp4_bytes,
        read_picture_bytes,
    )
    from cosmos_demo.media.preview import Preview, playable_preview
    from cosmos_demo.media.write import thumbnail_jpeg, write_mp4, write_png
else:
    # Imported at first use, so that a model can run where PyAV is not installed.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in ("clip", "ending", "in_memory", "preview", "write"):
                if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
