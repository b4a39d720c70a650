"""How a failure reaches the page and the API. What only the owner can act on goes to the log."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import gradio as gr

from cosmos_demo.errors import Outage, Stopped, UserError
from cosmos_demo.events import Progress
from cosmos_demo.profiles import Profile
from cosmos_demo.workflows.report import progress_text

_log = logging.getLogger("cosmos_demo")
# Judged by its words, since a message may quote another or come from another process.
_FOR_THE_OWNER = re.compile(
    r"""
    \b(The|Its)\ server\ (at|did)\b | TensorRT       # These go on to quote raw text.
    | :// | \b\d{1,3}(\.\d{1,3}){3}\b                # An address.
    | (?<![^\s('"])(~?/|[A-Z]:\\)[\w.]               # A path.
    | \b(COSMOS_DEMO|HF|SSL|NIM|CUDA|PYTORCH)_[A-Z]  # A variable.
    | (?<!\S)--[a-z] | `                             # A flag or a command.
    | Hugging\ Face\ (Hub|token) | \bgated\b | \bproxy\b | \bcheckpoint\b
    | \bpermissions\b | \bdisk\b | \blog\b(?![\w.-]\w)
    """,
    re.VERBOSE,
)
_TRY_LATER = "Please try again in a moment."


def describe_failure(error: Exception, profile: Profile) -> dict[str, str]:
    """A `problem` and a `remedy` to show. Anything but a `UserError` is a bug, and only logged."""
    if not isinstance(error, UserError):
        _log.error("A request failed", exc_info=error)
        details = "" if profile.has_visitors else " The details are in the app's log."
        return {"problem": "Something went wrong inside the app.", "remedy": f"Try again.{details}"}
    whole = {"problem": error.problem, "remedy": error.remedy}
    if not profile.has_visitors:
        return whole
    shown, is_outage = dict(whole), isinstance(error, Outage)
    if _FOR_THE_OWNER.search(error.problem):
        shown["problem"] = (
            "The model is not available right now." if is_outage else "That could not be done here."
        )
        shown["remedy"] = "Try something shorter or different, or come back later."
    elif _FOR_THE_OWNER.search(error.remedy):
        shown["remedy"] = ""
    if is_outage:
        shown["remedy"] = _TRY_LATER
    if shown != whole:
        _log.warning("%s", error)
    return shown


def shown_text(text: str, profile: Profile) -> str:
    """A note, a status or a reason as it may be shown. Empty if it is for the owner alone."""
    if profile.has_visitors and _FOR_THE_OWNER.search(text):
        _log_once(text)
        return ""
    return text


def shown_progress(progress: Progress, profile: Profile) -> str:
    stage = shown_text(progress.stage, profile) or "Waiting for the model"
    return progress_text(Progress(stage, progress.fraction, shown_text(progress.detail, profile)))


@lru_cache(maxsize=64)
def _log_once(text: str) -> None:
    """A status is drawn many times a second."""
    _log.warning("%s", text)


@contextmanager
def api_errors(profile: Profile) -> Iterator[None]:
    """`gr.Error` is the only exception whose text reaches a client."""
    try:
        yield
    except Stopped:
        raise gr.Error("The request was stopped.", print_exception=False) from None
    except Exception as error:
        message = " ".join(describe_failure(error, profile).values()).strip()
        raise gr.Error(message, print_exception=False) from None
