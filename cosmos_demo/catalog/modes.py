"""The generation modes: what each one starts from, and what it makes."""

from dataclasses import dataclass

from cosmos_demo.errors import UserError


@dataclass(frozen=True)
class Mode:
    # Stored in the gallery, so it never changes.
    name: str
    # Its button in the Generate tab. Empty if it has none of its own.
    title: str
    # The module in `models/generators/modes` that runs it.
    module: str
    video: bool = True
    # How many frames it takes from the end of the file that it starts from.
    start_frames: int = 0
    # For a mode that starts from a clip: the one to use when it is given a picture.
    for_a_picture: str | None = None


MODES = {
    mode.name: mode
    for mode in (
        Mode("image", "Image", "from_text", video=False),
        Mode("video", "Video", "from_text"),
        Mode("animate", "", "from_picture", start_frames=1),
        Mode(
            "continue",
            "From a picture or clip",
            "from_clip",
            start_frames=5,
            for_a_picture="animate",
        ),
    )
}


def mode_named(name: str) -> Mode:
    if name not in MODES:
        raise UserError(f"There is no mode called {name[:40]!r}.", f"Use {', '.join(MODES)}.")
    return MODES[name]


def default_mode(*, video: bool, has_start: bool) -> str:
    return "continue" if has_start else "video" if video else "image"
