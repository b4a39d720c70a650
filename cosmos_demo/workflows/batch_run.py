"""Answer a dataset into a file of rows, going on from the rows that it has."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from cosmos_demo.backends.registry import BACKENDS, traits_for
from cosmos_demo.catalog import Reasoner
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.media.excerpt_footage import SHARED_FILES
from cosmos_demo.models.reasoners.checkpoint import weights_digest
from cosmos_demo.results.batch_file import BatchFile, first_row
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of
from cosmos_demo.workflows.ask import AskOptions, AskWorkflow
from cosmos_demo.workflows.batch import Batch
from cosmos_demo.workflows.batch_export import check_exports, write_exports
from cosmos_demo.workflows.batch_plan import BatchPlan
from cosmos_demo.workflows.checks import check_range
from cosmos_demo.workflows.model_setup import ModelSetup

_AT_ONCE_ON_A_SERVER, _MOST_AT_ONCE = 8, 256


class Counts(NamedTuple):
    errors: int
    cut_off: int


@dataclass(frozen=True)
class BatchRunner:
    """What holds for every batch that a command runs."""

    run: RunContext = field(default_factory=RunContext)
    parallel: int | None = None
    retry_errors: bool = False
    # Told how many items have a row and how many there are: at the start, and after each.
    on_count: Callable[[int, int], object] = lambda done, total: None
    # What to say about the machine before a model loads.
    advice: Callable[[Manager, AskOptions], list[str]] = lambda manager, options: []

    def __post_init__(self) -> None:
        check_range("--parallel", self.parallel, 1, _MOST_AT_ONCE, whole=True)

    def label(self, plan: BatchPlan, setup: ModelSetup, out: Path, exports: Sequence[Path]) -> int:
        """As `answer`, and then write the exports. Gives how many of the rows are errors."""
        check_exports(exports, taken=(out, plan.dataset.path))
        if out.suffix.lower() == ".csv":
            self.run.note(f"{out} will hold JSON Lines. For a table, use --export.")
        plan = self._with_earlier_wording(plan, out)
        errors, cut_off = self.answer(plan, setup, out)
        if cut_off:
            self.run.note(
                f"The token limit cut off {count_of(cut_off, 'answer')}. To ask again, raise "
                "--max-tokens and give another --out."
            )
        if errors == len(plan.items):
            problem = f"Every {plan.dataset.unit} gave an error, each in its row of {out}."
            raise UserError(problem, "Mend the cause, and add --retry-errors.")
        write_exports(plan, out, exports, self.run)
        return errors

    def answer(self, plan: BatchPlan, setup: ModelSetup, out: Path) -> Counts:
        """The model is unloaded afterwards."""
        run, total = self.run, len(plan.items)
        with closing(setup.manager()) as manager, SHARED_FILES.keeping():
            earlier = None if setup.model else self._earlier_model(out, manager)
            plan = plan.with_model(earlier or setup.model)
            model = manager.fetch_reasoner(earlier or setup.model, run)
            manager.names.keep_default()
            if earlier:
                run.note(f"Going on with {model.name}, which {out} was begun with.")
            ask_workflow = AskWorkflow(manager)
            ask_workflow.budget(model, plan.template.options)
            engine = {"model": model.key, "backend": setup.backend, "precision": setup.precision}
            job = plan.template.settings() | plan.dataset.settings | engine
            job["weights"] = self._checked_weights(model, out)
            with BatchFile(out, job, plan.describe).opened(retry_errors=self.retry_errors) as file:
                self._say_what_is_asked(plan, file, out)
                batch = Batch(ask_workflow, plan, file, run.stop, run.note)
                if (done := total - len(batch.left)) < total:
                    for note in self.advice(manager, plan.template.options):
                        run.note(note)
                    # First, so that a model which cannot load is not held against a clip.
                    for event in manager.run(model, None, run.stop):
                        run.emit(event)
                at_once = 2 if traits_for(model).local else self.parallel or _AT_ONCE_ON_A_SERVER
                manager.queue_limit.most = max(manager.queue_limit.most, at_once)
                self.on_count(done, total)
                with closing(batch.run(int(at_once))) as written:
                    for count, _ in enumerate(written, start=done + 1):
                        self.on_count(count, total)
        errors = sum(file.failed[name] for name in plan.items)
        return Counts(errors, len(file.cut_off & plan.items.keys()))

    def _say_what_is_asked(self, plan: BatchPlan, file: BatchFile, out: Path) -> None:
        question = plan.template.question
        own = sum(bool(item.question) for item in plan.items.values())
        if own and question and "{question}" not in question:
            self.run.note(f"The question column replaces yours in {count_of(own, 'row')}.")
        if kept := len(file.failed.keys() & plan.items.keys()):
            self.run.note(f"Keeping {count_of(kept, 'row')} that {out} already has.")
        if not plan.dataset.is_folder and (outdated := len(file.failed) - kept):
            self.run.note(
                f"{out} has {count_of(outdated, 'row')} that {plan.dataset.path} no longer asks "
                "for. Such rows are marked outdated, and left out of exports and scores."
            )

    def _with_earlier_wording(self, plan: BatchPlan, out: Path) -> BatchPlan:
        """So that one file, and a training set made from it, never mixes two prompts."""
        task, row = plan.template.task, first_row(out, skip_errors=self.retry_errors)
        if not (task and task.earlier and row) or row.job.get("task") != task.name:
            return plan
        if row.job.get("reworded"):
            return plan
        self.run.note(f"Going on with the {task.name} task's earlier prompt, which {out} used.")
        return replace(plan, template=replace(plan.template, task=task.earlier))

    def _checked_weights(self, model: Reasoner, out: Path) -> str | None:
        """A fine-tune is often trained again into the same folder."""
        digest, row = weights_digest(model), first_row(out, skip_errors=self.retry_errors)
        if row is None or row.job.get("model") != model.key:
            return digest
        if (earlier := row.job.get("weights")) not in (None, digest):
            problem = f"The files of {model.name} have changed since {out} was begun."
            raise UserError(problem, "Give another --out.")
        # Rows from an earlier version have none.
        return earlier and digest

    def _earlier_model(self, out: Path, manager: Manager) -> str | None:
        """The model of the rows so far, since a machine's default can change between two runs."""
        row = first_row(out, skip_errors=self.retry_errors)
        # A server decides its own model, and a forgotten --server must not start a download.
        if row is None or not manager.hosts(Reasoner):
            return None
        if any(each.name == row.backend and not each.traits.local for each in BACKENDS):
            return None
        model = row.job.get("model")
        return model if isinstance(model, str) else None
