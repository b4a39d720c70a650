"""Check every job, and settle all that decides its result, before any is run."""

import hashlib
import json
import os
import re
import sys
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.recipe import Recipe
from cosmos_demo.results.job_folder import JobFolder
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.checks import check_not_a_file
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.jobs.downloads import download, is_address
from cosmos_demo.workflows.jobs.fields import TEXT_FILES, JobFields, parse_fields
from cosmos_demo.workflows.jobs.files import WrittenJob
from cosmos_demo.workflows.jobs.requests import Common, RequestMaker
from cosmos_demo.workflows.recipes import SEEDS

_PROBLEMS_TO_NAME = 20
_MOST_NAME_BYTES = 200
# What a file's name cannot hold on some system, and what would hide it or pass for a side file.
_UNFIT_NAME = re.compile(r'[\x00-\x1f\x7f/\\<>:"|?*]|^[. ]|\.(actions|control-\w+)$')


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    file: Path
    request: GenerateRequest
    recipe: Recipe
    # As in `JobRecord`.
    inputs: dict[str, Any]
    extra: Mapping[str, Any]


class Findings:
    """Sentences about jobs. One that holds for many is said once."""

    def __init__(self) -> None:
        self._titles: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, title: str, sentence: object) -> None:
        self._titles[str(sentence)][title] = None

    def __bool__(self) -> bool:
        return bool(self._titles)

    def lines(self) -> Iterator[str]:
        for sentence, (first, *others) in self._titles.items():
            more = f" and {len(others):,} more" if others else ""
            yield f"{first[0].upper()}{first[1:]}{more}: {sentence}"

    def refuse(self, heading: str) -> None:
        lines = list(self.lines())
        if more := lines[_PROBLEMS_TO_NAME:]:
            lines[_PROBLEMS_TO_NAME:] = [f"There are {len(more):,} more."]
        if lines:
            raise UserError("\n  ".join([heading, *lines]))


class _NotFetched(Exception):
    """Nothing is downloaded for a run that will be refused."""


class Planner:
    def __init__(
        self, workflow: GenerateWorkflow, model: Generator, folder: JobFolder, run: RunContext
    ) -> None:
        self._workflow, self._model, self._folder, self._run = workflow, model, folder, run
        self._problems, self._notes = Findings(), Findings()
        self._titles_by_name: dict[str, str] = {}
        self._digest = cache(_digest_of)

    def plan(self, written: Sequence[WrittenJob], common: Common, *, judged: bool) -> list[Job]:
        parsed, jobs = [], []
        for each in written:
            try:
                parsed.append((each, parse_fields(each.fields)))
            except UserError as error:
                self._problems.add(each.title, error)
        for number, (each, fields) in enumerate(parsed):
            self._run.reporter("Checking the jobs")(number / len(parsed))
            try:
                jobs += self._jobs(each, fields, common, judged=judged)
            except _NotFetched:
                continue
            except UserError as error:
                self._problems.add(each.title, error)
        self._problems.refuse("No job was run, because of these:")
        for line in self._notes.lines():
            self._run.note(line)
        return jobs

    def _jobs(
        self, written: WrittenJob, fields: JobFields, common: Common, *, judged: bool
    ) -> list[Job]:
        stem, count = fields.name or written.default_name, fields.num_outputs
        names = [stem] if count == 1 else [f"{stem}-{number + 1}" for number in range(count)]
        for name in names:
            self._claim(name, written.title)
        for text, path in TEXT_FILES.items():
            beside = str(written.folder / (getattr(fields, text) or ""))
            check_not_a_file(f"Its {text}", beside, f"Give it as a job's {path}.")
        maker = RequestMaker(fields, common, self._model, partial(self._locate, written.folder))
        request = maker.make()
        options, mode = request.options, MODES[request.options.mode]
        if judged and not mode.draws:
            problem = f"The {mode.name} mode makes no new video for a judge to score."
            raise UserError(problem, "Run it without --keep-above.")
        # Not a random one, so that a run that was killed ends as one that was not.
        first = (
            zlib.crc32(stem.encode()) if options.seed is None else options.seed + written.repeats
        )
        # By name, since the machine's default may change while the jobs run.
        request = replace(request, model=request.model or self._model.id)
        recipe, inputs, jobs = self._workflow.check(request), self._inputs(request), []
        for number, name in enumerate(names):
            seed = int(first + number) % SEEDS
            seeded = replace(request, options=replace(options, seed=seed))
            file, made = self._folder.file_of(name, recipe), replace(recipe, seed=seed)
            jobs.append(Job(name, written.title, file, seeded, made, inputs, fields.extra))
        for note in maker.notes:
            self._notes.add(written.title, note)
        return jobs

    def _claim(self, name: str, title: str) -> None:
        # What this system cannot encode becomes a question mark, which is unfit.
        encoded = name.encode(sys.getfilesystemencoding(), "replace")
        if _UNFIT_NAME.search(os.fsdecode(encoded)) or len(encoded) > _MOST_NAME_BYTES:
            problem = f"Its name, {name[:60]!r}, cannot be a file's."
            raise UserError(problem, "Give it a name of letters, digits, - and _.")
        # Some file systems do not tell these apart.
        plain = unicodedata.normalize("NFC", name).casefold()
        if plain in self._titles_by_name:
            raise UserError(
                f"Its name is also that of {self._titles_by_name[plain]}.", "Rename one."
            )
        self._titles_by_name[plain] = title

    def _locate(self, folder: Path, field: str, place: str) -> Path:
        if is_address(place := place.strip()):
            if self._problems:
                raise _NotFetched
            try:
                return download(place, self._folder.downloads, self._run)
            except UserError as error:
                problem = f"Its {field} cannot be fetched. {error.problem}"
                raise UserError(problem, error.remedy) from None
        # Windows writes backslashes. Unlike Path's methods, these two never raise.
        files = [folder / os.path.expanduser(each) for each in (place, place.replace("\\", "/"))]  # noqa: PTH111
        if file := next(filter(os.path.exists, files), None):
            return file
        problem = f"Its {field}, {files[1]}, does not exist."
        raise UserError(problem, "A path is relative to the job file.")

    def _inputs(self, request: GenerateRequest) -> dict[str, Any]:
        controls = {f"{name} control": file for name, file in request.control_files.items()}
        files = {"picture or clip": request.start, "file of actions": request.actions, **controls}
        inputs: dict[str, Any] = {}
        for name, given in files.items():
            if isinstance(given, Path):
                inputs[name] = self._digest(given)
            elif name == "file of actions" and given is not None:
                inputs[name] = hashlib.sha256(np.asarray(given, "float32").tobytes()).hexdigest()
            elif given:
                raise UserError(
                    "Jobs start only from files.", "Save the frames, and give the path."
                )
        part = [request.since, request.until, request.source_fps]
        return inputs | ({"part of the clip": json.dumps(part)} if inputs else {})


def _digest_of(path: Path) -> str:
    """Of the content, so that a folder can be moved or copied with its jobs half done."""
    digest = hashlib.sha256()
    for file in filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path]):
        with file.open("rb") as opened:
            digest.update(hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()
