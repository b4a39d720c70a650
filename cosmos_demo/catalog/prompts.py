"""The default negative prompt, and the prompts that the Generate tab suggests."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Idea:
    """An example prompt."""

    title: str
    prompt: str
    mode: str
    # File names in the examples folder: its thumbnail, and the file that it starts from.
    picture: str | None = None
    start: str | None = None


# In the structure that Cosmos3's captions have.
VIDEO_NEGATIVE = json.dumps(
    {
        "subjects": [
            {
                "description": "Warped people, machines and objects with no steady form.",
                "appearance_details": "Smeared surfaces, fused fingers, spare limbs, bent frames.",
                "action": "They twitch, skate over the ground and pass through one another.",
                "state_changes": "Things swap shape, size and colour, double, or vanish.",
            }
        ],
        "background_setting": "A muddy backdrop that crawls and rearranges itself.",
        "lighting": {
            "conditions": "Burnt-out highlights and crushed blacks that pulse between frames.",
            "shadows": "Absent, or pointing in directions that disagree.",
        },
        "cinematography": {
            "camera_motion": "Aimless jolts and sudden zooms.",
            "focus": "Nothing is sharp.",
        },
        "style_medium": "A tiny, heavily compressed clip blown up, with blocks, bands and grain.",
        "text_and_signage_elements": [{"text": "Garbled subtitles, logos and watermarks."}],
        "transitions": ["Unmotivated jump cuts", "Frozen and repeated frames"],
        "temporal_caption": "Motion stalls and skips, and no frame follows from the last.",
        "physical_realism": "Weight, momentum and contact are ignored; objects hang in the air.",
    }
)

_STRUCTURED = {
    "subjects": [
        {
            "description": "A small six-wheeled delivery robot with a white lid and an orange flag",
            "location": "On the pavement, left of centre",
            "action": "It rolls to the kerb, waits for a cyclist to pass, then crosses",
        }
    ],
    "background_setting": "A quiet residential street in autumn, with wet leaves on the asphalt",
    "lighting": {"conditions": "Overcast afternoon", "shadows": "Soft"},
    "cinematography": {"camera_motion": "Slow pan to the right", "camera_angle": "Knee height"},
    "style_medium": "Live-action video",
    "temporal_caption": "The robot stops at the kerb, a cyclist rides by, and the robot crosses.",
}
COSMOS_IDEAS = (
    Idea(
        "Animate the arm",
        "The robot arm lowers its gripper, closes it on a block and lifts it clear of the table. "
        "The camera stays still.",
        "animate",
        "robot_arm.jpg",
        "robot_arm.jpg",
    ),
    Idea(
        "Topple dominoes",
        "The dominoes fall one after another along the curve, each knocking over the next.",
        "animate",
        "dominoes.jpg",
        "dominoes.jpg",
    ),
    Idea(
        "What comes next?",
        "In a warehouse aisle, the forklift moves off slowly once the worker is clear of its path.",
        "continue",
        "warehouse.jpg",
        "warehouse.mp4",
    ),
    Idea(
        "Rainy drive",
        "Dashcam view at dusk in steady rain. The car slows for a red light as a pedestrian with "
        "an umbrella crosses, and tail lights shimmer on the wet road.",
        "video",
    ),
    Idea(
        "Greenhouse robot",
        "A close photograph of a robot gripper with soft rubber fingers picking a ripe tomato in "
        "a greenhouse, in low morning sun.",
        "image",
    ),
    Idea("A JSON prompt", json.dumps(_STRUCTURED, indent=1), "video"),
)

POCKET_IDEAS = (
    Idea("Bounce", "A red ball bounces.", "video", "pocket_bounce.png"),
    Idea("Slide", "A green triangle slides right.", "video", "pocket_slide.png"),
    Idea("Still", "A blue square.", "image", "pocket_still.png"),
    Idea("Animate", "A yellow ball falls.", "animate", "pocket_fall.png", "pocket_fall.png"),
)
POCKET_DRIVE_IDEAS = tuple(
    Idea(title, "The car drives.", "forward", f"drive_{scene}.png", f"drive_{scene}.png")
    for scene, title in (("day", "Summer"), ("sunset", "Sunset"), ("night", "Winter night"))
)
POCKET_WORDS = {
    "Colours": ("red", "green", "blue", "yellow", "purple"),
    "Shapes": ("ball", "square", "triangle"),
    "Motions": ("falls", "bounces", "slides left", "slides right"),
}
