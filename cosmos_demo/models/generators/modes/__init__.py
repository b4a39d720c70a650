"""The code of each generation mode. A row of `catalog/modes.py` names its module.

A module imports torch and diffusers only inside `call_pipeline`, since a server needs neither.
"""

from importlib import import_module
from typing import Any, Protocol

from cosmos_demo.catalog.modes import MODES
from cosmos_demo.models.generators.job import GenerateJob


class ModeModule(Protocol):
    def call_pipeline(self, pipeline: Any, job: GenerateJob, **arguments: Any) -> Any:
        """Denoise one chunk. `arguments` are what all modes share: prompts, size, seed."""

    def server_inputs(self, job: GenerateJob) -> dict[str, Any]:
        """What it adds to a vLLM-Omni video request, if its row has `on_servers`.

        A file is (name, content, media type).
        """


def module_for(job: GenerateJob) -> ModeModule:
    return import_module(f"{__name__}.{MODES[job.recipe.mode].module}")
