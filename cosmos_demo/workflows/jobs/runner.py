"""Run the jobs that have no result yet, have the results judged, and write the manifest."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cosmos_demo.backends.registry import traits_for
from cosmos_demo.catalog import Generator, Reasoner
from cosmos_demo.errors import Outage, UserError
from cosmos_demo.events import Done, Saved
from cosmos_demo.results import Result, write_result
from cosmos_demo.results.job_folder import JobFolder, JobRecord, Judgement
from cosmos_demo.results.writing import SideFiles
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of, format_duration
from cosmos_demo.workflows.ask import AskWorkflow
from cosmos_demo.workflows.best_of import judging_request, scored
from cosmos_demo.workflows.checks import check_range
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.jobs.files import WrittenJob
from cosmos_demo.workflows.jobs.plan import Findings, Job, Planner
from cosmos_demo.workflows.jobs.pool import work_through
from cosmos_demo.workflows.jobs.requests import Common
from cosmos_demo.workflows.report import reasoner_name, score_line

_AT_ONCE_ON_A_SERVER, _MOST_AT_ONCE = 4, 64
_BEST_SCORE = 5
_LONGEST_VALUE_TO_SHOW = 60


@dataclass(frozen=True, kw_only=True)
class JobResult:
    name: str
    # None if it failed.
    file: Path | None
    # As `generate --json` prints it.
    record: dict[str, Any] | None
    # Why it was not made, or could not be judged.
    error: str | None
    # From 1 to 5. None if it was not judged, or the judge gave no score.
    score: float | None
    # Whether the manifest lists it.
    kept: bool


@dataclass(frozen=True, kw_only=True)
class JobsResult:
    manifest: Path
    # In the order in which they were written.
    jobs: tuple[JobResult, ...]
    # What the command would have printed.
    notes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def kept(self) -> list[Path]:
        return [job.file for job in self.jobs if job.kept and job.file]

    @property
    def errors(self) -> dict[str, str]:
        return {job.name: job.error for job in self.jobs if job.error}

    def as_dict(self) -> dict[str, Any]:
        """The form of `generate --jobs FILE --json`."""
        jobs = [asdict(job) | {"file": job.file and str(job.file)} for job in self.jobs]
        return {"manifest": str(self.manifest), "jobs": jobs}


class JobsRun:
    """A job that fails does not stop the others, and is tried again by the next run."""

    def __init__(
        self,
        workflow: GenerateWorkflow,
        out: Path,
        run: RunContext,
        *,
        keep_above: float | None = None,
        reasoner: str | None = None,
        parallel: int | None = None,
    ) -> None:
        check_range("--parallel", parallel, 1, _MOST_AT_ONCE, whole=True)
        check_range("--keep-above", keep_above, 0, _BEST_SCORE)
        if keep_above == _BEST_SCORE:
            raise UserError(f"No score is above {_BEST_SCORE}.", "To keep only the best, give 4.5.")
        self._workflow, self._manager, self._run = workflow, workflow.manager, run
        self._folder = JobFolder(out)
        self._keep_above, self._reasoner, self._parallel = keep_above, reasoner, parallel
        self._made: dict[str, JobRecord] = {}
        self._errors: dict[str, UserError] = {}

    def complete(self, written: Sequence[WrittenJob], common: Common) -> JobsResult:
        manager, folder, judged = self._manager, self._folder, self._keep_above is not None
        folder.check()
        manager.plan(model := manager.generator(common.request.get("model")))
        jobs = Planner(self._workflow, model, folder, self._run).plan(
            written, common, judged=judged
        )
        if judged:
            # Fail now if the judge cannot run, and not after hours of generating.
            manager.plan(judge := manager.reasoner(self._reasoner))
            manager.download_bytes(judge)
        with folder.locked():
            self._take_stock(jobs, model)
            self._generate([job for job in jobs if job.name not in self._made], model)
            made = [job for job in jobs if job.name in self._made]
            # Only now, so that two models which do not fit together each load once.
            if judged and made:
                self._judge(made)
            results = tuple(map(self._result, jobs))
            kept = (job for job, result in zip(jobs, results, strict=True) if result.kept)
            folder.write_manifest(map(self._row, kept))
        self._sum_up(results)
        return JobsResult(manifest=folder.manifest, jobs=results)

    def _take_stock(self, jobs: Sequence[Job], model: Generator) -> None:
        conflicts, folder = Findings(), self._folder
        for job in jobs:
            if (made := folder.read(job.name)) is None:
                files = (job.file, *SideFiles.of(job.file, job.recipe).paths)
                for file in filter(Path.exists, files):
                    conflicts.add(job.title, f"{file} was not made by a job.")
            elif not folder.file_of(job.name, made.record.recipe).exists():
                continue  # A kill came between the two, or the user wants it made again.
            elif difference := _difference(made, job, model):
                conflicts.add(job.title, f"Its result was made with {difference}.")
            else:
                self._made[job.name] = made
        conflicts.refuse(
            f"No job was run, because files in {folder.path} would be replaced. "
            "Give the same settings as before, another --out, or delete those files."
        )
        if self._made:
            self._run.note(
                f"{folder.path} already has {len(self._made):,} of {len(jobs):,} results."
            )
        if others := folder.names() - {job.name for job in jobs}:
            count = count_of(len(others), "other job")
            self._run.note(
                f"The manifest will leave out {count} that {folder.path} has records of."
            )

    def _generate(self, jobs: list[Job], model: Generator) -> None:
        if not jobs:
            return
        if model.miniature:
            self._run.note(f"{model.name} is a miniature, and not Cosmos.")
        self._load(model)
        failures, said = self._folder.failures(), set[str]()
        # A job that crashes a server must not come first in every run.
        jobs.sort(key=lambda job: failures[job.name])
        outcomes = work_through(jobs, self._make, self._at_once(model), "Job", self._run)
        with closing(outcomes):
            for job, outcome in outcomes:
                if isinstance(outcome, UserError):
                    failures[job.name] += 1
                    self._folder.write_failures(failures)
                    self._fail(job, outcome, "failed")
                    continue
                self._made[job.name], record = outcome, outcome.record
                took = format_duration(record.seconds)
                self._run.note(f"{job.file} · seed {record.recipe.seed} · {took}")
                for note in (*record.warnings, record.guardrail):
                    if note not in said:
                        self._run.note(f"  {note}")
                        said.add(note)
        self._stop_if_down([job for job in jobs if job.name not in self._made], "run")

    def _make(self, job: Job, run: RunContext) -> JobRecord:
        def save(result: Result) -> Path:
            try:
                self._folder.write(job.name, JobRecord(result.record, job.inputs))
                write_result(job.file, result)
            except UserError as error:
                # The disk is at fault, so the next job would be lost too.
                raise Outage(error.problem, error.remedy) from error
            return job.file

        for event in self._workflow.generate(job.request, save, run.stop):
            run.emit(event)
        assert isinstance(event, Saved)
        return JobRecord(event.record, job.inputs)

    def _judge(self, jobs: Sequence[Job]) -> None:
        def unjudged(model: Reasoner) -> list[Job]:
            earlier = ((job, self._made[job.name].judgement) for job in jobs)
            return [job for job, found in earlier if not (found and found.model == model.id)]

        if not unjudged(self._manager.reasoner(self._reasoner)):
            return
        model = self._manager.fetch_reasoner(self._reasoner, self._run)
        self._manager.names.keep_default()
        self._load(model)
        name = reasoner_name(model.name, stand_in=model.family.stand_in)
        ask_workflow, jobs = AskWorkflow(self._manager), unjudged(model)
        self._run.note(f"{name} judges {count_of(len(jobs), 'result')}.")

        def judge(job: Job, run: RunContext) -> str:
            made = self._made[job.name] = replace(self._made[job.name], judgement=None)
            saved = Saved(job.file, made.record)
            asked = judging_request(saved, job.recipe.prompt, self._reasoner)
            for event in ask_workflow.ask(asked, run.stop):
                run.emit(event)
            run.check()
            assert isinstance(event, Done)
            take = scored(saved, event.answer)
            found = Judgement(
                model.id, name, take.physics, take.following, take.score, take.critique
            )
            self._folder.write(job.name, made := replace(made, judgement=found))
            self._made[job.name] = made
            return score_line(take)

        outcomes = work_through(jobs, judge, self._at_once(model), "Judging", self._run)
        with closing(outcomes):
            for job, outcome in outcomes:
                if isinstance(outcome, UserError):
                    self._fail(job, outcome, "could not be judged")
                else:
                    self._run.note(f"{job.file} · {outcome}")
        self._stop_if_down(unjudged(model), "judged")

    def _load(self, model: Generator | Reasoner) -> None:
        """First, so that a model which cannot load is not held against a job."""
        for event in self._manager.run(model, None, self._run.child().stop):
            self._run.emit(event)

    def _at_once(self, model: Generator | Reasoner) -> int:
        at_once = 1 if traits_for(model).local else int(self._parallel or _AT_ONCE_ON_A_SERVER)
        self._manager.queue_limit.most = max(self._manager.queue_limit.most, at_once)
        return at_once

    def _fail(self, job: Job, error: UserError, words: str) -> None:
        self._errors[job.name] = error
        self._run.note(f"{job.name} {words}. {error}")

    def _stop_if_down(self, left: Sequence[Job], done: str) -> None:
        if untried := [job for job in left if job.name not in self._errors]:
            outage = [each for each in self._errors.values() if isinstance(each, Outage)][-1]
            raise Outage(
                f"Several failed in a row, so {len(untried):,} more could not be {done}. "
                f"{outage.problem}",
                f"{outage.remedy} The same command goes on.",
            )

    def _result(self, job: Job) -> JobResult:
        made, error, least = self._made.get(job.name), self._errors.get(job.name), self._keep_above
        score = made.judgement.score if made and made.judgement else None
        return JobResult(
            name=job.name,
            file=job.file if made else None,
            record=made.record.as_dict() if made else None,
            error=str(error) if error else None,
            score=score,
            kept=made is not None and (least is None or (score is not None and score > least)),
        )

    def _row(self, job: Job) -> dict[str, Any]:
        """Flat, so that a question for `batch` can have {prompt} or any other column in it."""
        made, recipe = self._made[job.name], job.recipe
        row = {"file": job.file.name, "name": job.name, "prompt": recipe.prompt}
        about = {"mode": recipe.mode, "seed": recipe.seed, "generator": made.record.model_name}
        found = asdict(made.judgement) if made.judgement else {}
        scores = {key: found[key] for key in found if key not in ("model", "critique")}
        own = row | about | {"miniature": made.record.miniature} | scores
        # `batch` would look only between a start and an end.
        taken = {*own, "start", "end"}
        clashes = {key for key in job.extra if key.strip().casefold() in taken}
        return own | {"extra_" * (key in clashes) + key: each for key, each in job.extra.items()}

    def _sum_up(self, results: Sequence[JobResult]) -> None:
        made = [each for each in results if each.file]
        summary = f"{len(made):,} of {count_of(len(results), 'job')} done."
        if self._keep_above is not None:
            kept, unscored = sum(each.kept for each in made), sum(not each.score for each in made)
            summary += f" The manifest lists the {kept:,} that scored above {self._keep_above:g}."
            if unscored:
                summary += (
                    f" The judge gave no score to {unscored:,}. Try another --reasoner, "
                    "or list them all by leaving --keep-above out."
                )
        self._run.note(summary)


def _difference(made: JobRecord, job: Job, model: Generator) -> str:
    """The first way in which a result is not what `job` would make."""
    if made.record.model != model.id:
        return f"another generator, {made.record.model}"
    for name, earlier in vars(made.record.recipe).items():
        # An update of the app does not make a finished result wrong.
        if earlier != getattr(job.recipe, name) and name != "recipe_version":
            words, short = name.replace("_", " "), len(repr(earlier)) <= _LONGEST_VALUE_TO_SHOW
            return f"{words} set to {earlier!r}" if short else f"another {words}"
    changed = (
        key for key in job.inputs | made.inputs if made.inputs.get(key) != job.inputs.get(key)
    )
    return next((f"another {key}" for key in changed), "")
