"""Make an image or a video from the prompt alone."""

from typing import Any

from cosmos_demo.models.generators.job import GenerateJob


def call_pipeline(pipeline: Any, job: GenerateJob, **arguments: Any) -> Any:
    return pipeline(**arguments)


def server_inputs(job: GenerateJob) -> dict[str, Any]:
    return {}
