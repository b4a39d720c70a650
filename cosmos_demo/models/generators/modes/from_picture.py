"""Animate a picture."""

from typing import Any

from PIL import Image

from cosmos_demo.media import png_bytes
from cosmos_demo.models.generators.job import GenerateJob


def call_pipeline(pipeline: Any, job: GenerateJob, **arguments: Any) -> Any:
    return pipeline(image=Image.fromarray(job.start[0]), **arguments)


def server_inputs(job: GenerateJob) -> dict[str, Any]:
    return {"input_reference": ("start.png", png_bytes(job.start[0]), "image/png")}
