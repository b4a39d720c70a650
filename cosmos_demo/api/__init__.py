"""The Python API. Its public names are those in `cosmos_demo.__all__`."""

from cosmos_demo.api.datasets import BatchResult, batch, evaluate
from cosmos_demo.api.jobs import generate_jobs
from cosmos_demo.api.results import AskResult, Chunk, GenerateResult, Stream
from cosmos_demo.api.session import Session, ask, generate, watch
from cosmos_demo.api.watching import Observation
from cosmos_demo.workflows.jobs.runner import JobResult, JobsResult
from cosmos_demo.workflows.label_eval import EvalResult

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
    "ask",
    "batch",
    "evaluate",
    "generate",
    "generate_jobs",
    "watch",
]
