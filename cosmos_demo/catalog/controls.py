"""The kinds of control video that guide a transfer, with NVIDIA's settings for each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Control:
    name: str
    title: str
    guidance: float = 3
    control_guidance: float = 1.5
    # For one that the app can compute from a clip: the recipe's field that says how.
    setting: str | None = None


# In the order in which the model takes them.
CONTROLS = {
    control.name: control
    for control in (
        Control("edge", "Edges", setting="edge_threshold"),
        Control("blur", "Blur", setting="blur_strength"),
        Control("depth", "Depth"),
        Control("seg", "Segmentation", control_guidance=2),
        Control("wsm", "World scenario map", guidance=1, control_guidance=3),
    )
}
LEVELS = ("very_low", "low", "medium", "high", "very_high")
