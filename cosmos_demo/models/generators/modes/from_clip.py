"""Continue a clip from its last frames."""

from typing import Any

from PIL import Image

from cosmos_demo.media import mp4_bytes
from cosmos_demo.models.generators.job import GenerateJob


def call_pipeline(pipeline: Any, job: GenerateJob, **arguments: Any) -> Any:
    return pipeline(video=[Image.fromarray(frame) for frame in job.start], **arguments)


def server_inputs(job: GenerateJob) -> dict[str, Any]:
    return {"input_reference": ("start.mp4", mp4_bytes(job.start, job.recipe.fps), "video/mp4")}
