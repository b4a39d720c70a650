"""Each way in which a server fails, with its own message."""

import re
from typing import Any

import httpx2
import openai

from cosmos_demo.backends.server.address import Address
from cosmos_demo.backends.server.json_values import as_object, positive
from cosmos_demo.errors import Outage, UserError

# What the client can raise. While it reads a stream, it lets the libraries' own errors through.
FAILURES = (openai.OpenAIError, httpx2.HTTPError, httpx2.InvalidURL, ValueError)
_OUT_OF_CONTEXT = re.compile(
    r"context (length|size|window)|maximum model length|max_model_len|input_too_long"
    r"|visual token|max_\w*tokens.{0,40}too large|fewer output tokens",
    re.IGNORECASE,
)
_LONGEST_QUOTE = 300
_LONGEST_PAUSE = 10


class Fault(UserError):
    def __init__(self, problem: str, remedy: str, passing: str = "", status: int = 0) -> None:
        super().__init__(problem, remedy)
        # What to show while waiting to try again. Empty where another try would not help.
        self.passing = passing
        self.status = status
        self.retry_after = 0.0


class Rejected(Fault):
    """The server did not accept the form of the request. It may accept another."""


class _ServerOutage(Fault, Outage):
    pass


def explain(error: Exception, address: Address) -> Fault:
    server = address.label
    if isinstance(error, openai.APIStatusError):
        fault = refusal(error.status_code, error.body, address)
        wait = error.response.headers.get("retry-after", "")
        fault.retry_after = min(int(wait[:6]), _LONGEST_PAUSE) if wait.isdecimal() else 0
        return fault
    cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
        if "SSL" in str(cause):
            return _ServerOutage(
                f"{server} could not be reached securely.",
                "Check whether it speaks http or https. SSL_CERT_FILE names a private authority.",
            )
        return _ServerOutage(
            f"{server} cannot be reached.",
            "Check the address, and that it is running. Some servers listen only once loaded.",
            "Cannot reach it yet",
        )
    if isinstance(cause, httpx2.HTTPError):
        return dropped(address)
    if isinstance(error, openai.APIError) and error.body:
        return error_in_reply(error.body, address)
    return not_understood(address)


def error_in_reply(error: Any, address: Address) -> Fault:
    """For an error under status 200, whose own status can only be in its body."""
    return refusal(positive(as_object(error).get("code")) or 0, error, address)


def empty_reply(address: Address) -> Fault:
    return Fault(
        f"{address.label} sent an empty reply.",
        "Some servers do that when their context is full: use fewer frames, or raise its limit.",
    )


def filtered(address: Address) -> Fault:
    return Fault(
        f"{address.label} ended the reply because of its content filter.",
        "Ask in other words, or use another server.",
    )


def dropped(address: Address) -> Fault:
    problem = f"{address.label} dropped the connection before it had finished."
    return _ServerOutage(
        problem, "It may have crashed: see its log, and try again.", "Connection lost"
    )


def stalled(address: Address, seconds: float) -> Fault:
    return _ServerOutage(
        f"{address.label} stalled: it sent nothing for {seconds:g} s.",
        "Try again. For a slow server, raise COSMOS_DEMO_SERVER_TIMEOUT.",
    )


def not_understood(address: Address) -> Fault:
    return _ServerOutage(
        f"{address.label} does not answer as an OpenAI-compatible server does.",
        "Check the address and the port.",
    )


def refusal(status: int, body: Any, address: Address) -> Fault:
    """`status` is 0 for an error that came inside a stream or a job."""
    said = _quote(body, address)
    server, quote = address.label, f" It said: {said.rstrip('.')}." if said else ""
    passing = ""
    if status in (401, 403):
        problem = f"{server} {'refused the key' if address.key else 'wants a key'}."
        remedy = f"Set {address.key_variable} to its API key, and start again."
    elif status == 429:
        problem, passing = f"{server} is limiting the rate of requests.", "It is busy"
        remedy = "Wait a moment and try again, or send fewer at once."
    elif status in (502, 504):
        problem, passing = f"{server} has nothing running behind its gateway.", "It is not up yet"
        remedy = "Check that the model's server is running."
    elif status == 503:
        problem, passing = f"{server} is still loading, or not ready.{quote}", "It is loading"
        remedy = "Try again in a minute or two."
    elif _OUT_OF_CONTEXT.search(said):
        problem = f"{server} has too little context for this request.{quote}"
        remedy = "Start a new conversation, use fewer frames or tokens, or raise its limit."
    elif "guardrail" in said.casefold() and "blocked" in said.casefold():
        problem, remedy = f"{server} refused the prompt.{quote}", "Describe something else."
    elif status == 413:
        problem = f"{server} refused the request as too large.{quote}"
        remedy = "Use fewer frames, or raise its gateway's limit on a request's size."
    elif status in (404, 405):
        problem = f"{server} has no such model or route.{quote}"
        remedy = "Check the address, and that it is the right kind of server."
    elif 400 <= status < 500:
        problem, remedy = f"{server} refused the request.{quote}", "Its log may say more."
    else:
        problem, remedy = f"{server} failed.{quote}", "See its log, and try again."
    if status == 413 or _OUT_OF_CONTEXT.search(said):
        return Fault(problem, remedy, passing, status)
    return (Rejected if status in (400, 422) else _ServerOutage)(problem, remedy, passing, status)


def _quote(body: Any, address: Address) -> str:
    while isinstance(body, dict):
        body = body.get("message") or body.get("error") or body.get("detail")
    text = " ".join(address.without_key(str(body or "")).split())
    return "" if text.startswith("<") else text[:_LONGEST_QUOTE]
