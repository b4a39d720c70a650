"""Ask and generate from Python."""

import os
import weakref
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack

from pydantic import BaseModel

from cosmos_demo import catalog
from cosmos_demo.api.keywords import (
    AskKeywords,
    GenerateKeywords,
    Media,
    Prompt,
    StrPath,
    answer_class,
    ask_request,
    generate_request,
    given_keywords,
)
from cosmos_demo.api.results import (
    AskResult,
    Chunk,
    GenerateResult,
    Stream,
    ask_result,
    generate_result,
)
from cosmos_demo.api.watching import Observation, WatchKeywords, observations
from cosmos_demo.api.workers import Workers
from cosmos_demo.backends.server.servers import servers_at
from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.engines.manager import Manager
from cosmos_demo.events import Answer, Note, Thought
from cosmos_demo.results import Result
from cosmos_demo.run import RunContext
from cosmos_demo.settings import from_environment, switched_on
from cosmos_demo.workflows.ask import AskRequest, AskWorkflow
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.generate_file import GeneratedFile, generate_file
from cosmos_demo.workflows.outcome import Outcome


class Session:
    """Keeps models loaded between calls, until it is closed. Threads may share one.

    The keywords are the app's flags: `model` and `server` are the reasoner's, and `generator` and
    `generator_server` are the generator's. One that is left out is read from its `COSMOS_DEMO_*`
    variable, or else chosen for this machine. `progress` is called with a line of text whenever
    the work moves on, as in `progress=print`. Nothing is loaded before the first request.
    """

    def __init__(
        self,
        *,
        model: StrPath | None = None,
        generator: StrPath | None = None,
        server: str | None = None,
        server_dialect: str | None = None,
        generator_server: str | None = None,
        backend: str | None = None,
        precision: str | None = None,
        edge_llm: StrPath | None = None,
        guardrail: bool | None = None,
        progress: Callable[[str], object] | None = None,
    ) -> None:
        self._model, self._generator = _setting("model", model), _setting("generator", generator)
        settings = self._settings = {
            "server": _setting("server", server),
            "server_dialect": _choice("server_dialect", server_dialect),
            "backend": _choice("backend", backend),
            "precision": _choice("precision", precision),
            "edge_llm": _setting("edge_llm", edge_llm),
        }
        self._manager = Manager(
            settings["backend"],
            partial(detect_hardware, settings["edge_llm"]),
            settings["precision"],
            servers_at(
                settings["server"],
                _setting("generator_server", generator_server),
                settings["server_dialect"],
            ),
        )
        guardrail = not switched_on("no_guardrail") if guardrail is None else guardrail
        self._ask_workflow = AskWorkflow(self._manager)
        self._generate_workflow = GenerateWorkflow(self._manager, guardrail=guardrail)
        self._workers = Workers(progress)
        # Also runs when a session that was never closed is dropped, or the program ends.
        self._unload = weakref.finalize(self, self._manager.close)

    def ask(
        self, media: Media | AskResult, question: str = "", **keywords: Unpack[AskKeywords]
    ) -> AskResult:
        """As `cosmos_demo.ask`, with this session's models."""
        with self.stream(media, question, **keywords) as stream:
            return stream.result()

    def stream(
        self, media: Media | AskResult, question: str = "", **keywords: Unpack[AskKeywords]
    ) -> Stream:
        """As `ask`, but gives the reply piece by piece. The work begins with the first read."""
        given = given_keywords(keywords, AskKeywords)
        earlier, data = (media._turns, media.data) if isinstance(media, AskResult) else ((), None)
        wanted = answer_class(given.get("schema", type(data)))
        request = ask_request(media, question, given, self._model)
        return Stream(self._chunks(request, earlier, wanted))

    def watch(
        self, source: StrPath, question: str = "", **keywords: Unpack[WatchKeywords]
    ) -> Generator[Observation, None, None]:
        """As `cosmos_demo.watch`, with this session's models."""
        given = {"model": self._model} | given_keywords(keywords, WatchKeywords)
        yield from observations(self._manager, self._workers, source, question, given)

    def generate(
        self, prompt: Prompt = "", *, out: StrPath, **keywords: Unpack[GenerateKeywords]
    ) -> GenerateResult:
        """As `cosmos_demo.generate`, with this session's models."""
        given, file = given_keywords(keywords, GenerateKeywords), Path(out).expanduser()
        request = generate_request(prompt, file, given, self._generator)
        made: list[GeneratedFile] = []
        by_seed: dict[int, Result] = {}

        def work(run: RunContext) -> None:
            made.append(
                generate_file(
                    self._generate_workflow,
                    request,
                    file,
                    run,
                    expand=given.get("expand", False),
                    takes=given.get("best_of"),
                    reasoner=given.get("reasoner", self._model),
                    on_result=lambda take: by_seed.update({take.record.recipe.seed: take}),
                )
            )

        with closing(self._workers.run(work)) as events:
            notes = [event.text for event in events if isinstance(event, Note)]
        result = by_seed[made[0].record.recipe.seed]
        return generate_result(made[0], result, self._gpu_trouble(catalog.Generator) + notes)

    def close(self) -> None:
        """Stop any work, wait until it has ended, and unload the models."""
        self._workers.close()
        self._unload()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _chunks(
        self, request: AskRequest, earlier: tuple[Outcome, ...], wanted: type[BaseModel] | None
    ) -> Generator[Chunk, None, AskResult]:
        def work(run: RunContext) -> None:
            for event in self._ask_workflow.ask(request, run.stop):
                run.emit(event)
            run.check()

        outcome = Outcome(request)
        with closing(self._workers.run(work)) as events:
            for event in events:
                outcome.apply(event)
                if isinstance(event, Thought | Answer):
                    yield Chunk("answer" if isinstance(event, Answer) else "reasoning", event.text)
        trouble = self._gpu_trouble(catalog.Reasoner)
        return ask_result((*earlier, outcome), trouble, self._settings, wanted)

    def _gpu_trouble(self, kind: type[catalog.Reasoner | catalog.Generator]) -> list[str]:
        trouble = self._manager.hardware().trouble if self._manager.hosts(kind) else None
        return [f"{trouble.problem} {trouble.remedy} {trouble.command}"] if trouble else []


def ask(
    media: Media | AskResult,
    question: str = "",
    *,
    server: str | None = None,
    server_dialect: str | None = None,
    backend: str | None = None,
    precision: str | None = None,
    edge_llm: StrPath | None = None,
    progress: Callable[[str], object] | None = None,
    **keywords: Unpack[AskKeywords],
) -> AskResult:
    """Answer a question about a video or a picture. Loads the model, and unloads it afterwards.

    `media` is a path, a PIL picture, an RGB uint8 array of shape (height, width, 3), or frames:
    a list of those pictures, or an array of shape (frames, height, width, 3). Frames need
    `source_fps`, the rate at which they were recorded. An earlier result in place of `media` makes
    this a follow-up question, with the same settings unless they are given again.

    The keywords are the flags of `cosmos-demo ask`, with `think=False` for `--no-think`: model,
    task, start, end, scan, think, fps, source_fps, max_frames, clip_tokens, max_tokens,
    temperature, system, seed, prompt_file, set, schema and also. With a `task`, the question says
    what to focus on, and may be left out. `Session` explains the others.

    `set` is a dict that fills the prompt's placeholders, and `also` a list of more media. `schema`
    is a pydantic class, a JSON Schema as a dict, or its file; the result's `data` is then the
    answer's value, and an answer that is cut off or does not fit is an error.

    Raises `UserError` for anything that the caller can put right.
    """
    given = {
        "server": server,
        "server_dialect": server_dialect,
        "backend": backend,
        "precision": precision,
        "edge_llm": edge_llm,
    }
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    # Another server starts afresh, since an earlier `backend` would make it be ignored.
    if isinstance(media, AskResult) and server in (None, media._settings["server"]):
        settings = {**media._settings, **settings}
    with Session(**settings, progress=progress) as session:
        return session.ask(media, question, **keywords)


def watch(
    source: StrPath,
    question: str = "",
    *,
    server: str | None = None,
    server_dialect: str | None = None,
    backend: str | None = None,
    precision: str | None = None,
    edge_llm: StrPath | None = None,
    progress: Callable[[str], object] | None = None,
    **keywords: Unpack[WatchKeywords],
) -> Generator[Observation, None, None]:
    """Answer a question about a camera again and again, until the loop over it is left.

    `source` is a device such as /dev/video0, an rtsp:// address, or a file to loop. Each answer is
    begun when the loop asks for it, from the newest frames, so a slow loop never falls behind.
    While the camera or a server is away, it waits and tries again, and tells `progress` why.

    The keywords are the flags of `cosmos-demo watch`: model, think (False unless given), every,
    count, max_frames, max_tokens, temperature, system, seed, prompt_file, set and schema. An answer
    that does not fit the schema has an `error`, and is not raised. `Session` explains the others.

    Raises `UserError` for anything that the caller can put right.
    """
    with Session(
        server=server,
        server_dialect=server_dialect,
        backend=backend,
        precision=precision,
        edge_llm=edge_llm,
        progress=progress,
    ) as session:
        yield from session.watch(source, question, **keywords)


def generate(
    prompt: Prompt = "",
    *,
    out: StrPath,
    server: str | None = None,
    backend: str | None = None,
    edge_llm: StrPath | None = None,
    guardrail: bool | None = None,
    progress: Callable[[str], object] | None = None,
    **keywords: Unpack[GenerateKeywords],
) -> GenerateResult:
    """Make an image (`out` ends in .png) or a video (.mp4). Loads the model, and unloads it.

    `prompt` is text, or a dict for a JSON prompt. `image` is a picture to animate and `video` a
    clip to continue, in any form that `ask` takes. A file at `out` is replaced only by a whole one.

    The keywords are the flags of `cosmos-demo generate`, with `guardrail=False` for
    `--no-guardrail`: model, image, video, source_fps, mode, preset, aspect, size, frames, fps,
    steps, guidance, shift, seed, negative_prompt, sound, approximate, expand, best_of and reasoner.
    As in that command, `model` and `server` are the generator's. `Session` explains the others.

    `action` is "forward", "inverse" or "policy", with domain, view, tier and chunk. Forward follows
    `actions`: rows, or their JSON file. These modes need no prompt. `control` restyles a clip, with
    control_guidance, edge_threshold, blur_strength and chunk. It is "edge", "blur", a list of
    those, or a dict such as {"depth": "depth.mp4", "edge": None}, where None computes one.

    Raises `UserError` for anything that the caller can put right.
    """
    with Session(
        generator_server=server,
        backend=backend,
        edge_llm=edge_llm,
        guardrail=guardrail,
        progress=progress,
    ) as session:
        return session.generate(prompt, out=out, **keywords)


def _setting(name: str, value: StrPath | None) -> str | None:
    return from_environment(name) if value is None else os.fspath(value)


def _choice(name: str, value: str | None) -> str | None:
    chosen = _setting(name, value)
    return chosen and chosen.lower()
