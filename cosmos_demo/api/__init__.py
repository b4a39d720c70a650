"""The Python API. Its public names are those in `cosmos_demo.__all__`."""

from cosmos_demo.api.results import AskResult, Chunk, GenerateResult, Stream
from cosmos_demo.api.session import Session, ask, generate

__all__ = ["AskResult", "Chunk", "GenerateResult", "Session", "Stream", "ask", "generate"]
