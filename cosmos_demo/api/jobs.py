"""Generate in bulk from Python."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from cosmos_demo.api.keywords import GenerateKeywords, StrPath, generate_settings, given_keywords
from cosmos_demo.backends.server.servers import servers_at
from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event, Note, Progress
from cosmos_demo.run import RunContext
from cosmos_demo.settings import from_environment, switched_on
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.jobs.files import WrittenJob, read_jobs
from cosmos_demo.workflows.jobs.requests import Common
from cosmos_demo.workflows.jobs.runner import JobsResult, JobsRun
from cosmos_demo.workflows.report import progress_text

JobOrFile = StrPath | Mapping[str, Any]


def generate_jobs(
    jobs: JobOrFile | Iterable[JobOrFile],
    *,
    out: StrPath,
    keep_above: float | None = None,
    parallel: int | None = None,
    server: str | None = None,
    reasoner_server: str | None = None,
    backend: str | None = None,
    guardrail: bool | None = None,
    progress: Callable[[str], object] | None = None,
    **keywords: Unpack[GenerateKeywords],
) -> JobsResult:
    """Run many jobs into the folder `out`. The same call goes on after an interruption.

    `jobs` is a job file, a dict with a job's fields, or a list of those. With `keep_above`, the
    reasoner scores each result from 1 to 5, and the manifest lists only those above that.

    The keywords are those of `generate`, and hold for every job. `model` and `server` are the
    generator's, and `reasoner` and `reasoner_server` are the judge's.

    Every job is checked first, and `UserError` names all that cannot run. One that fails later is
    in the result's `errors`, and the others go on.
    """
    given = given_keywords(keywords, GenerateKeywords)
    if given.get("expand") or given.get("best_of"):
        problem = "expand= and best_of= are for one prompt."
        raise UserError(problem, "Give a job a JSON prompt, or num_outputs and keep_above=.")
    common = Common(*generate_settings(given, from_environment("generator")))
    if not (written := list(_written(jobs))):
        raise UserError("There are no jobs.", "Give a job file, or a list of dicts.")
    notes, show = list[str](), progress or (lambda text: None)

    def follow(event: Event) -> None:
        if isinstance(event, Note):
            notes.append(event.text)
            show(event.text)
        elif isinstance(event, Progress):
            show(progress_text(event))

    def setting(name: str, value: str | None = None) -> str | None:
        return from_environment(name) if value is None else value

    def choice(name: str, value: str | None = None) -> str | None:
        return (setting(name, value) or "").lower() or None

    servers = servers_at(
        setting("server", reasoner_server),
        setting("generator_server", server),
        choice("server_dialect"),
    )
    detect = partial(detect_hardware, setting("edge_llm"))
    guardrail = not switched_on("no_guardrail") if guardrail is None else guardrail
    with closing(
        Manager(choice("backend", backend), detect, choice("precision"), servers)
    ) as manager:
        run = JobsRun(
            GenerateWorkflow(manager, guardrail=guardrail),
            Path(out).expanduser(),
            RunContext(follow),
            keep_above=keep_above,
            reasoner=setting("model", given.get("reasoner")),
            parallel=parallel,
        )
        return replace(run.complete(written, common), notes=tuple(notes))


def _written(jobs: JobOrFile | Iterable[JobOrFile]) -> Iterator[WrittenJob]:
    is_one = isinstance(jobs, str | os.PathLike | Mapping) or not isinstance(jobs, Iterable)
    listed: Any = [jobs] if is_one else jobs
    for index, each in enumerate(listed):
        if isinstance(each, str | os.PathLike):
            yield from read_jobs(Path(each).expanduser())
        else:
            yield WrittenJob(each, f"item {index} of the list", Path(), f"job_{index}")
