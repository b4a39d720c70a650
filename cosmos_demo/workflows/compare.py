"""Time each backend that runs on this machine, on the same work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner, Sampling
from cosmos_demo.engines.clip_budget import ClipBudget
from cosmos_demo.engines.manager import Manager
from cosmos_demo.engines.planner import plans_for
from cosmos_demo.errors import UserError
from cosmos_demo.events import Done, Generated, Progress
from cosmos_demo.examples import load_examples
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of, format_bytes
from cosmos_demo.workflows.clips import ClipReader
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe

_TOKENS, _STEPS = 48, 8


@dataclass(frozen=True)
class Timing:
    model: str
    backend: str
    memory: str
    result: str


def compare_backends(
    manager: Manager, model: Reasoner | Generator, run: RunContext
) -> Iterator[Timing]:
    """One is unloaded before the next loads. Those that cannot run come with their reason."""
    hardware = manager.hardware()
    measure: Callable[[Manager, RunContext], str] = (
        partial(_answering, model, manager.clip_budget(model))
        if isinstance(model, Reasoner)
        else partial(_generating, model)
    )
    for plan in plans_for(model, hardware, manager.builds(model, hardware)):
        if plan.runs and plan.on_request:
            yield Timing(model.name, plan.label, "", "It runs only if --precision names it.")
            continue
        if not plan.runs:
            yield Timing(model.name, plan.label, "", plan.reason)
            continue
        run.emit(Progress(f"Timing {model.name} on {plan.label}"))
        alone = Manager(plan.backend, manager.detect, plan.precision)
        try:
            result = measure(alone, run)
        except UserError as error:
            result = error.problem
        list(alone.unload(model, run.stop))
        yield Timing(model.name, plan.label, format_bytes(plan.footprint.total), result)


def _answering(model: Reasoner, budget: ClipBudget, manager: Manager, run: RunContext) -> str:

    def question(example: str, frames: int, tokens: int) -> ReasonJob:
        clip = ClipReader().read(
            load_examples()[example].video, replace(budget, frames=frames), 4, run
        )
        return ReasonJob(clip, False, "Describe this video in detail.", Sampling(0), tokens)

    manager.complete(model, question("dominoes", 2, 2), Done, run)  # To warm up.
    asked = question("warehouse", budget.frames // 2, _TOKENS)
    cold = manager.complete(model, asked, Done, run)
    again = replace(asked, question="Is it safe?", max_tokens=1)
    cached = manager.complete(model, again, Done, run)
    return (
        f"{cold.tokens_per_second:.1f} tokens/s; first token {cold.first_token_seconds:.2f} s with "
        f"{count_of(len(asked.clip.frames), 'frame')}, {cached.first_token_seconds:.2f} s cached"
    )


def _generating(model: Generator, manager: Manager, run: RunContext) -> str:
    # The prompt is the app's own and the picture is thrown away, so no guard is loaded.
    idea = next(idea for idea in model.capabilities.ideas if idea.mode == "image")
    recipe = make_recipe(GenerateOptions(idea.prompt, idea.mode, steps=_STEPS, seed=0), model)
    manager.complete(model, GenerateJob(replace(recipe, steps=1)), Generated, run)
    made = manager.complete(model, GenerateJob(recipe), Generated, run)
    return f"{made.seconds:.2f} s for a {recipe.width}×{recipe.height} image in {_STEPS} steps"
