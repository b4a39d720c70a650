"""Which model a visitor is looking at, and how long it took, in plain words."""

from cosmos_demo.events import Done
from cosmos_demo.results import Record
from cosmos_demo.units import format_duration
from cosmos_demo.workflows.report import result_line

STAND_IN = "The answers come from a small stand-in model. It is not Cosmos."
MINIATURE = "The pictures come from a miniature model. It is not Cosmos."


def answer_seconds(done: Done) -> float:
    writing = max(0, done.new_tokens - 1) / done.tokens_per_second if done.tokens_per_second else 0
    return done.first_token_seconds + writing


def answered_by(done: Done) -> str:
    return f"Answered by {done.model_name} in {answer_seconds(done):.1f}\xa0s"


def made_by(record: Record) -> dict[str, str]:
    return {
        "line": f"Made by {record.model_name} in {format_duration(record.seconds)}",
        "details": result_line(record),
    }
