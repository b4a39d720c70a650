"""What a command says about the machine before it starts."""

from typing import Any

from cosmos_demo.catalog import Reasoner
from cosmos_demo.engines.defaults import Default
from cosmos_demo.engines.manager import Manager
from cosmos_demo.workflows.ask import AskOptions
from cosmos_demo.workflows.cpu_advice import budget_sentence, cosmos_offer


def machine_notes(manager: Manager, default: Default[Any] | None, *, hosted: bool) -> list[str]:
    """`default` is None where the user named a model."""
    notes = []
    if hosted and (trouble := manager.hardware().trouble):
        notes.append(str(trouble))
    if default:
        notes.append(f"Using {default.model.name}. {default.reason}")
    return notes


def reasoner_notes(manager: Manager, options: AskOptions) -> list[str]:
    default = None if options.model else manager.names.default_reasoner()
    notes = machine_notes(manager, default, hosted=manager.hosts(Reasoner))
    if default and (other := default.alternative):
        notes.append(f"{cosmos_offer(manager, other)} To use it, add --model {other.name}.")
    sized = budget_sentence(manager, manager.reasoner(options.model))
    if sized and not (options.max_frames or options.clip_tokens):
        notes.append(f"{sized} --max-frames and --clip-tokens raise that.")
    return notes
