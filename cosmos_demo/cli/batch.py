"""Ask about every clip of a folder, a manifest or a robot dataset, and go on after a cut."""

import argparse
from pathlib import Path

from cosmos_demo.cli.batching import add_batch_options, runner_from, template_from
from cosmos_demo.units import count_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset",
        type=Path,
        metavar="FOLDER_OR_MANIFEST",
        help="a folder, searched at every depth, or a .csv or .jsonl with a file column",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="one JSON line a clip"
    )
    parser.add_argument(
        "--export",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="also save the results as .csv, or as .json for fine-tuning; may be repeated",
    )
    parser.add_argument(
        "--episodes", action="store_true", help="ask about each episode of a LeRobot dataset"
    )
    add_batch_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.datasets import open_dataset
    from cosmos_demo.workflows.batch_export import files_written
    from cosmos_demo.workflows.batch_plan import plan_batch
    from cosmos_demo.workflows.model_setup import ModelSetup

    out, exports = arguments.out, arguments.export
    dataset = open_dataset(
        arguments.dataset,
        episodes=arguments.episodes,
        cameras=arguments.cameras,
        own_files=files_written(out, exports),
        frame_folders=arguments.source_fps is not None,
    )
    with runner_from(arguments, dataset) as runner:
        template = template_from(arguments, dataset)
        plan = plan_batch(dataset, template, allow_missing=arguments.allow_missing)
        errors = runner.label(plan, ModelSetup.among(vars(arguments)), out, exports)
        summary = f"{count_of(len(plan.items) - errors, 'answer')} and {count_of(errors, 'error')}."
        if dataset.skipped:
            summary += f" Skipped {count_of(dataset.skipped, 'item')}."
        runner.run.note(summary)
    for file in (out, *exports):
        Console().line(str(file))
