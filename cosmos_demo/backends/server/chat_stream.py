"""Send one chat request, and read its reply as it comes."""

import json
from collections.abc import Callable

import openai

from cosmos_demo.backends.server.chat_reply import ChatReply
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.dialects import Fields
from cosmos_demo.backends.server.faults import (
    Fault,
    dropped,
    empty_reply,
    error_in_reply,
    filtered,
    not_understood,
)


async def stream_reply(
    connection: Connection, request: Fields, reply: ChatReply, enough: Callable[[], bool]
) -> None:
    """Adds to `reply` until it ends, or until `enough` says so."""
    address, before = connection.address, reply.pieces
    # Untyped, because the servers' own fields matter and the client's models cost time.
    posting = connection.client.post(
        "/chat/completions",
        body=request,
        cast_to=object,
        stream=True,
        stream_cls=openai.AsyncStream[object],
    )
    async with await connection.within(address.first_token_seconds, posting) as stream:
        content_type = stream.response.headers.get("content-type", "")
        if "json" in content_type:
            # Some servers and gateways ignore `stream`, and send the reply whole.
            body = await connection.within(address.first_token_seconds, stream.response.aread())
            _add_whole(connection, body, reply)
        else:
            while True:
                if enough():
                    return
                begun = reply.pieces > before
                seconds = address.stall_seconds if begun else address.first_token_seconds
                try:
                    reply.add(await connection.within(seconds, anext(stream)))
                except StopAsyncIteration:
                    break
                except Fault:
                    # Once the reply is whole, only its token counts can still be lost.
                    if reply.finish in (None, "stopped"):
                        raise
                    break
    if reply.skipped_thought:
        return
    if reply.finish == "failed":
        raise filtered(address)
    if not reply.pieces and reply.finish in (None, "complete"):
        raise (not_understood if "html" in content_type else empty_reply)(address)
    if reply.finish in (None, "stopped"):
        raise dropped(address)


def _add_whole(connection: Connection, body: bytes, reply: ChatReply) -> None:
    try:
        whole = json.loads(body.strip() or "{}")
    except (ValueError, RecursionError):
        raise not_understood(connection.address) from None
    if isinstance(whole, dict) and whole.get("error"):
        raise error_in_reply(whole["error"], connection.address)
    reply.add(whole)
    reply.finish = reply.finish or "complete"
