"""Work out which kind of server is at an address, and how much context its model has."""

import re

from cosmos_demo.backends.server import dialects
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.dialects import Dialect
from cosmos_demo.backends.server.json_values import as_object, objects_in, positive
from cosmos_demo.backends.server.listing import Card
from cosmos_demo.errors import Outage


def detect_dialect(connection: Connection, card: Card, named: Dialect | None) -> Dialect:
    """`named` is the user's choice, which stands unless it leaves NIM's release open."""
    if named:
        return (named is dialects.NIM_1 and detect_nim(connection)) or named
    dialect, root = dialects.BY_OWNER.get(card.owner, dialects.OTHER), connection.address.root
    if dialect not in (dialects.VLLM, dialects.OTHER):
        return dialect
    # NIM wraps vLLM, and may be listed as that.
    if nim := detect_nim(connection):
        return nim
    if dialect is dialects.OTHER:
        return dialects.OLLAMA if _version(connection, f"{root}/api/version") else dialect
    is_old = _version(connection, f"{root}/version") < dialects.FIRST_VLLM_WITH_FRAME_TIMES
    return dialects.OLD_VLLM if is_old else dialect


def detect_nim(connection: Connection) -> Dialect | None:
    """Refuses NIM's generator, which answers only on a route of its own, /v1/infer."""
    metadata = connection.look_up("/metadata")
    if "model_type" not in metadata:
        return dialects.NIM_1 if "modelInfo" in metadata else None
    if str(metadata["model_type"]).casefold() != "reasoner":
        raise Outage(
            f"{connection.address.label} is a NIM generator, which this app cannot use.",
            "To ask questions, start it with NIM_MODEL_TYPE=reasoner. To generate, use vLLM-Omni.",
        )
    return dialects.NIM_2


def read_context(connection: Connection, card: Card, dialect: Dialect) -> int | None:
    if dialect is dialects.LM_STUDIO:
        listed = connection.look_up(f"{connection.address.root}/api/v1/models")
        for model in objects_in(listed, "models"):
            for instance in objects_in(model, "loaded_instances"):
                if instance.get("id") == card.id:
                    return positive(as_object(instance.get("config")).get("context_length"))
    return card.context


def _version(connection: Connection, url: str) -> tuple[int, ...]:
    """The first two numbers, or nothing if the server gives no version."""
    numbers = re.findall(r"[0-9]{1,9}", str(connection.look_up(url).get("version")))
    return tuple(map(int, numbers[:2]))
