"""Open a file as the kind of footage that its content says it is."""

from cosmos_demo.media.animation import Animation
from cosmos_demo.media.excerpt_footage import ExcerptFootage
from cosmos_demo.media.frame_folder import FrameFolder
from cosmos_demo.media.memory_footage import MemoryFootage
from cosmos_demo.media.picture import Picture, is_animated, open_image
from cosmos_demo.media.source import Source
from cosmos_demo.media.video import Video

Footage = Picture | Animation | Video | MemoryFootage | ExcerptFootage | FrameFolder


def open_footage(source: Source) -> Footage:
    """Each kind has `size`, `duration`, `frame_count`, `warnings` and `frames_at`."""
    if source.frames:
        return MemoryFootage(source, source.frames)
    if source.is_folder:
        return FrameFolder(source)
    if source.excerpt:
        return ExcerptFootage(source, source.excerpt)
    with open_image(source) as image:
        if image is not None:
            return Animation(source, image) if is_animated(image) else Picture(source, image)
    return Video(source)


def is_picture(footage: Footage) -> bool:
    return isinstance(footage, Picture | MemoryFootage) and footage.frame_count == 1
