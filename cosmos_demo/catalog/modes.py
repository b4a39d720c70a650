"""The generation modes: what each one starts from, and what it makes."""

from dataclasses import dataclass
from typing import Any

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
    # It works on a clip from its beginning, for as long as that lasts.
    whole_clip: bool = False
    # Diffusers' name for it, if it needs action heads.
    action: str | None = None
    predicts_actions: bool = False
    # It follows control videos.
    controlled: bool = False
    # False if its video is the clip that it was given.
    draws: bool = True
    # Whether a generator server can be asked for it.
    on_servers: bool = True

    @property
    def chunked(self) -> bool:
        return bool(self.action or self.controlled)


def _action(name: str, action: str, **traits: Any) -> Mode:
    return Mode(name, "", "actions", action=action, on_servers=False, **traits)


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
        _action("forward", "forward_dynamics", start_frames=1),
        _action("inverse", "inverse_dynamics", whole_clip=True, predicts_actions=True, draws=False),
        _action("policy", "policy", start_frames=1, predicts_actions=True),
        Mode("transfer", "", "transfer", whole_clip=True, controlled=True, on_servers=False),
    )
}
ACTION_MODES = tuple(mode.name for mode in MODES.values() if mode.action)


def mode_named(name: str) -> Mode:
    if name not in MODES:
        raise UserError(f"There is no mode called {name[:40]!r}.", f"Use {', '.join(MODES)}.")
    return MODES[name]


def default_mode(*, video: bool, has_start: bool, has_controls: bool = False) -> str:
    if has_controls:
        return "transfer"
    return "continue" if has_start else "video" if video else "image"
