"""Try NVIDIA's Cosmos world models on your own videos.

    result = cosmos_demo.ask("drive.mp4", "Is it safe to turn?")
    cosmos_demo.generate("A kite over a field", out="kite.mp4", seed=7)
    cosmos_demo.batch("clips/", "Does anything fall?", out="results.jsonl")
    score = cosmos_demo.evaluate("labels.csv")

A `Session` keeps models loaded between calls. docs/python.md is the manual.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cosmos_demo.errors import UserError

__version__ = "0.1.0"
__all__ = [
    "AskResult",
    "BatchResult",
    "Chunk",
    "EvalResult",
    "GenerateResult",
    "JobResult",
    "JobsResult",
    "Observation",
    "Session",
    "Stream",
    "UserError",
    "ask",
    "batch",
    "evaluate",
    "generate",
    "generate_jobs",
    "watch",
]

if TYPE_CHECKING:
    from cosmos_demo.api import (
        AskResult,
        BatchResult,
        Chunk,
        EvalResult,
        GenerateResult,
        JobResult,
        JobsResult,
        Observation,
        Session,
        Stream,
        ask,
        batch,
        evaluate,
        generate,
        generate_jobs,
        watch,
    )
else:
    # Imported at first use, so that `import cosmos_demo` and `cosmos-demo --help` are instant.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("cosmos_demo.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
