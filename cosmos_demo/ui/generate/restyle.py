"""What the form offers for restyling a clip: its examples, and what can be kept of the clip."""

from typing import Any

from cosmos_demo.catalog.controls import LEVELS
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.ui.markup import picture_uri

RESTYLE = "transfer"
# By their controls' names. For one that the app cannot compute, the clip is the control.
FOLLOWS = {
    "edge": "Its edges: the shapes stay, and all else can change",
    "blur": "Its colours, blurred: the details can change",
    "edge,blur": "Its edges and its colours",
    "depth": "It is a depth map: keep its distances",
    "seg": "It is a segmentation: keep its regions",
    "wsm": "It is a world scenario map: keep its lanes and traffic",
}
# Each example's clip and prompt, by its title.
IDEAS = {
    "At night": (
        "warehouse.mp4",
        "A warehouse aisle at night, lit by a few orange lamps, with long shadows on the floor.",
    ),
    "In rain": (
        "warehouse.mp4",
        "An open loading yard in heavy rain, with puddles that reflect a grey sky.",
    ),
    "In a kitchen": (
        "robot_arm.mp4",
        "A steel robot arm moves wooden blocks on a marble kitchen counter in morning light.",
    ),
    "In snow": (
        "dominoes.mp4",
        "Slabs of clear ice topple one after another on fresh snow, under a low winter sun.",
    ),
}


def restyle_choices() -> dict[str, Any]:
    levels = [(each, each.replace("_", " ").capitalize()) for each in LEVELS]
    return {
        "mode": RESTYLE,
        "invitation": ("Drop a clip", "Its motion is kept, and your prompt gives it a new look"),
        "follows": list(FOLLOWS.items()),
        "strengths": [("", "Auto"), *levels],
    }


def restyle_ideas() -> list[dict[str, Any]]:
    return [
        {
            "name": title,
            "title": title,
            "src": picture_uri((EXAMPLES / clip).with_suffix(".jpg").read_bytes()),
            "prompt": prompt,
            "mode": RESTYLE,
            "opens": True,
        }
        for title, (clip, prompt) in IDEAS.items()
    ]
