"""Prompts that show the quantizer a spread of subjects, lighting, motion and prompt forms."""

import json

_STRUCTURED = {
    "subjects": [
        {
            "description": "An orange forklift carrying a pallet of shrink-wrapped boxes",
            "location": "centre of the frame",
            "action": "reverses slowly, then turns into an aisle",
        }
    ],
    "background_setting": "A tall warehouse with steel racks and a polished concrete floor",
    "lighting": {"conditions": "cool ceiling panels", "shadows": "short and soft"},
    "cinematography": {"framing": "wide shot", "camera_angle": "eye level", "focus": "forklift"},
    "style_medium": "documentary footage",
}

CALIBRATION_PROMPTS = (
    "A robot arm lifts a blue mug from a cluttered workbench and sets it on a shelf.",
    "Dashboard view of a motorway at night in heavy rain, tail lights smeared on the glass.",
    "A border collie leaps for a frisbee on a windy beach at noon.",
    "Close-up of an elderly woman laughing, lit from one side by a kitchen window.",
    "Aerial shot gliding over terraced rice fields in morning mist.",
    "Honey pours from a spoon onto a stack of pancakes and runs down the sides.",
    "A crowded crossing seen from a security camera, with cyclists, buses and umbrellas.",
    "Sparks fly as a welder joins two pipes in a dark shipyard.",
    "A watercolour of a lighthouse on a cliff, with gulls and a pale yellow sky.",
    "A humanoid robot folds a striped towel in a bright laundry room.",
    'A neon sign that reads "OPEN LATE" flickers above a snowy street.',
    "Wooden blocks topple off a table and scatter across the floor.",
    "A turtle swims over a coral reef through shafts of sunlight.",
    "A red apple.",
    json.dumps(_STRUCTURED),
    "A delivery robot waits at a kerb while two children cross with a dog.",
)
