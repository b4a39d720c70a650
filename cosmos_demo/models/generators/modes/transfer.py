"""Make a video that follows control videos, such as a clip's edges."""

from typing import Any

from cosmos_demo.models.generators.job import GenerateJob


def call_pipeline(pipeline: Any, job: GenerateJob, **arguments: Any) -> Any:
    from cosmos_demo.models.generators.controlled import denoise_with_controls

    return denoise_with_controls(pipeline, job, arguments)
