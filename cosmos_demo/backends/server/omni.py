"""The server behind `--generator-server`: vLLM-Omni."""

import asyncio
import base64
import threading
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx2
import numpy as np

from cosmos_demo.backends.server.address import Address
from cosmos_demo.backends.server.backend import ServerBackend
from cosmos_demo.backends.server.connection import Connection
from cosmos_demo.backends.server.detection import detect_nim
from cosmos_demo.backends.server.faults import Fault, Rejected, not_understood, refusal
from cosmos_demo.backends.server.listing import pick_card, read_cards
from cosmos_demo.backends.server.omni_request import image_request, video_request
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.served import served_generator
from cosmos_demo.errors import Outage, UserError
from cosmos_demo.events import Emit, Generated, Note, Progress
from cosmos_demo.media import Sound, read_mp4_bytes, read_picture_bytes
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.run import RunContext
from cosmos_demo.units import format_duration

_NAME = "vLLM-Omni"
_SECONDS_BETWEEN_POLLS = 0.5
_SECONDS_TO_CANCEL = 5
# In stall timeouts. A job that is stuck looks like one that is running.
_LONGEST_JOB = 120


class OmniServer:
    def __init__(self, address: Address) -> None:
        self._connection = Connection(address)
        self._address = address
        self._models: dict[str | None, Generator] = {}

    def model(self, name: str | None) -> Generator:
        if known := self._models.get(name):
            return known
        if detect_nim(self._connection):
            raise Outage(
                f"{self._address.label} is a NIM reasoner, which cannot generate.",
                "Give the address of a vLLM-Omni server.",
            )
        card = pick_card(read_cards(self._connection), name, self._address.label, "--generator")
        model = served_generator(card.id, card.names, _NAME)
        self._models[name] = self._models[card.id] = model
        return model

    def run(self, model: Generator, job: GenerateJob, run: RunContext) -> None:
        started, recipe = time.perf_counter(), job.recipe
        run.emit(Progress("Generating on the server"))
        try:
            frames, sound = (self._image if recipe.frames == 1 else self._video)(model, job, run)
        except Fault as fault:
            self._models = {}  # It may come back with another model.
            if isinstance(fault, Rejected) and recipe.fps % 1 and "fps" in fault.problem:
                raise UserError(
                    f"This {_NAME} takes only a whole frame rate, and not {recipe.fps:g}.",
                    f"Ask for {round(recipe.fps)}, or use {_NAME} 0.30 or later.",
                ) from None
            raise
        except (ValueError, TypeError, LookupError):
            raise not_understood(self._address) from None
        count, height, width = frames.shape[:3]
        if (count, width, height) != (recipe.frames, recipe.width, recipe.height):
            run.emit(
                Note(f"The server made {count} frames of {width}×{height}, not what was asked.")
            )
        if recipe.sound and sound is None:
            run.emit(Note("The server made no sound."))
        seconds = time.perf_counter() - started
        run.emit(Generated(frames, sound, ServerBackend.name, "", "", _NAME, seconds, tiled=False))

    def _image(
        self, model: Generator, job: GenerateJob, run: RunContext
    ) -> tuple[np.ndarray, None]:
        body, client = image_request(model.id, job), self._connection.client
        made: Any = self._connection.call(
            lambda: client.post("/images/generations", body=body, cast_to=object), run
        )
        return read_picture_bytes(base64.b64decode(made["data"][0]["b64_json"])), None

    def _video(
        self, model: Generator, job: GenerateJob, run: RunContext
    ) -> tuple[np.ndarray, Sound | None]:
        """As a job, since no gateway holds a silent request open for minutes."""
        connection, client = self._connection, self._connection.client
        fields, uploads = video_request(model.id, job)

        def create() -> Awaitable[Any]:
            form: Any = {"headers": {"Content-Type": "multipart/form-data"}}
            return client.post("/videos", body=fields, files=uploads, options=form, cast_to=object)

        # Not to be stopped: a job whose id never arrived could not be cancelled.
        created = connection.call(create, RunContext(run.emit), self._address.stall_seconds)
        route = f"/videos/{quote(str(created['id']), safe='')}"
        try:
            connection.wait_for(self._finished(route, run.emit), run.stop)
            content = connection.call(
                lambda: client.get(f"{route}/content", cast_to=httpx2.Response), run
            )
        finally:
            # This cancels a running job, and frees the server's copy of a finished one.
            deleting = connection.within(_SECONDS_TO_CANCEL, client.delete(route, cast_to=object))
            with suppress(Fault):
                connection.wait_for(deleting, threading.Event())
        return read_mp4_bytes(content.content)

    async def _finished(self, route: str, emit: Emit) -> None:
        connection, started = self._connection, time.monotonic()
        longest = _LONGEST_JOB * self._address.stall_seconds

        async def poll() -> Any:
            try:
                asking = connection.client.get(route, cast_to=object)
                return await connection.within(self._address.stall_seconds, asking)
            except Fault as fault:
                # Minutes of work are at stake, so silence is tried again too.
                fault.passing = fault.passing or ("" if fault.status else "It is slow to answer")
                raise

        while (waited := time.monotonic() - started) < longest:
            state = await connection.retrying(poll, emit)
            if state["status"] == "completed":
                return
            if state["status"] not in ("queued", "in_progress"):
                raise refusal(0, state, self._address)
            queued = state["status"] == "queued"
            stage = "Waiting in the server's queue" if queued else "Generating on the server"
            emit(Progress(stage, detail=f"{format_duration(round(waited))} so far"))
            await asyncio.sleep(_SECONDS_BETWEEN_POLLS)
        raise Fault(
            f"{self._address.label} had not finished after {format_duration(longest)}.",
            "Ask for less, or raise COSMOS_DEMO_SERVER_TIMEOUT.",
        )
