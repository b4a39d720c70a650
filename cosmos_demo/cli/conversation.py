"""Show a conversation in the terminal as it streams."""

import json
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from cosmos_demo.cli.console import Console
from cosmos_demo.cli.machine import reasoner_notes
from cosmos_demo.errors import UserError
from cosmos_demo.events import Answer, Found, Note, Sampled, Thought
from cosmos_demo.workflows.ask import AskRequest, AskWorkflow
from cosmos_demo.workflows.export import check_export, write_export
from cosmos_demo.workflows.outcome import Outcome, thinning_note
from cosmos_demo.workflows.report import ending_note, moment_line, speed_line


def converse(
    ask_workflow: AskWorkflow,
    requests: list[AskRequest],
    *,
    as_json: bool,
    export: Path | None = None,
) -> None:
    if export:
        check_export(export)
    outcomes: list[Outcome] = []
    try:
        with closing(Console()) as console:
            for request in requests:
                if len(requests) > 1 and not as_json:
                    console.note(f"> {request.title}")
                history = tuple(each.exchange for each in outcomes)
                outcomes.append(Outcome(replace(request, history=history)))
                _show(ask_workflow, outcomes[-1], console, as_json)
    except BaseException:
        # What an interrupted scan found is worth keeping.
        if export and any(each.done or each.found for each in outcomes):
            with suppress(UserError):
                write_export(export, outcomes)
        raise
    if export:
        write_export(export, outcomes)


def _show(ask_workflow: AskWorkflow, outcome: Outcome, console: Console, as_json: bool) -> None:
    request = outcome.request
    try:
        with closing(ask_workflow.ask(request)) as events:
            for event in events:
                match event:
                    case Sampled(clip) if not request.history:
                        for note in (
                            *reasoner_notes(ask_workflow.manager, request.options),
                            *clip.warnings,
                        ):
                            console.note(note)
                        if not request.scan and (gaps := thinning_note(clip)):
                            console.note(
                                f"{gaps} Add --scan, or pick a part with --start and --end."
                            )
                    case Found(moments):
                        for moment in moments:
                            console.note(moment_line(moment))
                    case Thought(text, prompted) if not as_json:
                        if not outcome.reasoning:
                            console.note("Reasoning (prompted):" if prompted else "Reasoning:")
                        console.write(text, result=False)
                    case Answer(text) if not as_json and _just_shown(text, outcome):
                        console.note("That was the answer: the model did not close a thought.")
                    case Note(text) if text in outcome.notes:
                        pass  # Each window of a scan can bring the same one.
                    case Answer(text) if not as_json:
                        console.write(text, result=True)
                    case _:
                        console.follow(event)
                outcome.apply(event)
    except UserError as error:
        outcome.failure = error.problem
        raise
    finally:
        # Also after a fault or Ctrl-C, if there is anything to keep.
        if as_json and (outcome.done or outcome.found):
            console.line(json.dumps(outcome.record()))
    done = outcome.done
    assert done is not None
    for warning in outcome.time_warnings():
        console.note(warning)
    if note := ending_note(done):
        console.note(f"{note} Raise --max-tokens to go on." if done.finish == "length" else note)
    if not as_json:
        console.note(speed_line(done))


def _just_shown(answer: str, outcome: Outcome) -> bool:
    """A reply that was taken for a thought is on the screen already. A pipe still needs it."""
    return answer == outcome.reasoning and sys.stdout.isatty() and sys.stderr.isatty()
