"""The timeline and the strip of frames, which say what the next question will be about."""

import math
from typing import Any

from cosmos_demo.errors import UserError
from cosmos_demo.media import Clip, thumbnail_jpeg
from cosmos_demo.ui.ask.conversation import Conversation
from cosmos_demo.ui.markup import picture_uri
from cosmos_demo.units import count_of
from cosmos_demo.workflows.ask import AskOptions, AskWorkflow
from cosmos_demo.workflows.outcome import thinning_note
from cosmos_demo.workflows.scan import count_windows
from cosmos_demo.workflows.summary import time_range

THUMBNAIL_HEIGHT = 96


def timeline_view(conversation: Conversation, media_key: str) -> dict[str, Any]:
    header = conversation.header
    return {
        "id": conversation.folder.id,
        "mediaKey": media_key,
        "duration": header.duration,
        "start": header.start,
        "end": header.end,
    }


def scan_view(
    workflow: AskWorkflow, conversation: Conversation, options: AskOptions, clip: Clip
) -> dict[str, Any]:
    """What a scan would cover, or why there can be none."""
    header = conversation.header
    if header.also:
        problem = "A scan goes through one clip. To scan this one, remove the other views."
        return {"gaps": thinning_note(clip), "scanProblem": problem}
    start, last = header.start, min(header.duration, header.end or math.inf)
    try:
        budget = workflow.budget(workflow.manager.reasoner(options.model), options)
        count = count_windows(last - start, options.fps, budget, workflow.profile)
    except UserError as error:
        return {"gaps": thinning_note(clip), "scanProblem": str(error)}
    covers = f"Scan goes through {time_range(start, last)}{f' in {count:,} parts' * (count > 1)}"
    return {"gaps": thinning_note(clip), "scanCovers": covers}


def strip_view(clip: Clip, other_views: int) -> dict[str, Any]:
    height, width = clip.frames[0].shape[:2]
    seen = "this picture" if clip.is_picture else count_of(len(clip.frames), "frame")
    others = f", and {count_of(other_views, 'other view')}" if other_views else ""
    return {
        "caption": f"The model sees {seen}{others}",
        "detail": f"{width}×{height}",
        "warnings": list(clip.warnings),
        "frames": [
            {
                "src": picture_uri(thumbnail_jpeg(frame, THUMBNAIL_HEIGHT)),
                "time": None if clip.is_picture else seconds,
            }
            for frame, seconds in zip(clip.frames, clip.times, strict=True)
        ],
    }
