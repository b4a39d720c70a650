"""Make an image or a video from a prompt."""

import argparse
from contextlib import closing
from pathlib import Path

from cosmos_demo.catalog.actions import CANVASES, DOMAINS, VIEWS
from cosmos_demo.catalog.controls import LEVELS
from cosmos_demo.catalog.generators import PRESETS
from cosmos_demo.catalog.modes import ACTION_MODES, MODES
from cosmos_demo.cli.asking import add_source_fps
from cosmos_demo.cli.generate_jobs import add_job_options, run_jobs, wants_jobs
from cosmos_demo.cli.options import add_backend, add_generator, add_generator_server, manager_for
from cosmos_demo.hardware import TENSOR_CORES


def configure(parser: argparse.ArgumentParser) -> None:
    prompt = parser.add_mutually_exclusive_group()
    prompt.add_argument("prompt", nargs="?", metavar="PROMPT", help="plain text, or a JSON object")
    prompt.add_argument("--prompt-file", type=Path, metavar="FILE", help="read the prompt from it")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help=".png for an image, .mp4 for a video, or a folder for --jobs",
    )
    start = parser.add_mutually_exclusive_group()
    for flag, about in (
        ("--image", "a picture to start from"),
        ("--video", "a clip to start from, to restyle, or to infer the actions of"),
    ):
        start.add_argument(flag, dest="start", type=Path, metavar="FILE", help=about)
    parser.add_argument(
        "--mode", choices=MODES, help="(default: by --out and the file to start from)"
    )
    add_source_fps(parser)
    add_generator(parser, "--model", "--generator", inherit=True)
    add_backend(parser, inherit=True)
    add_generator_server(parser, "--server", "--generator-server", inherit=True)
    parser.add_argument("--preset", choices=PRESETS, default="draft", help="(default: draft)")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--aspect", metavar="W:H", help="the preset's size with this aspect ratio")
    size.add_argument("--size", metavar="WxH", help="in pixels, both multiples of 16")
    parser.add_argument("--frames", type=int, metavar="N", help="5, 9, 13 and so on")
    parser.add_argument("--fps", type=float, help="frames a second")
    parser.add_argument("--steps", type=int, metavar="N", help="denoising steps")
    parser.add_argument("--guidance", type=float, help="how closely to follow the prompt; 1 is off")
    parser.add_argument("--shift", type=float, help="the scheduler's flow shift")
    parser.add_argument("--seed", type=int, help="(default: a random one, which is printed)")
    parser.add_argument("--negative-prompt", metavar="TEXT", help="what to steer away from")
    parser.add_argument("--sound", action="store_true", help="make a sound track too")
    parser.add_argument(
        "--approximate", action="store_true", help="faster: skip some steps' work, with SeaCache"
    )
    parser.add_argument(
        "--tensor-cores",
        choices=TENSOR_CORES,
        help="round the model's inputs too, to use a GPU's FP8 or FP4 arithmetic",
    )
    parser.add_argument(
        "--expand", action="store_true", help="have the reasoner turn the prompt into JSON first"
    )
    parser.add_argument(
        "--best-of", type=int, metavar="N", help="make N takes; --out gets the reasoner's favourite"
    )
    parser.add_argument(
        "--reasoner",
        dest="model",
        metavar="ID_OR_FOLDER",
        default=argparse.SUPPRESS,
        help="the one that expands and judges (default: by machine)",
    )
    parser.add_argument("--json", action="store_true", help="print the result's record as JSON")
    _add_actions_and_transfer(parser)
    add_job_options(parser)
    parser.set_defaults(run=run)


def _add_actions_and_transfer(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_argument_group("actions")
    actions.add_argument(
        "--action",
        choices=ACTION_MODES,
        help="follow --actions from a picture, infer a clip's actions, or choose them",
    )
    actions.add_argument("--domain", metavar="NAME", help=f"whose actions: {', '.join(DOMAINS)}")
    actions.add_argument("--actions", type=Path, metavar="FILE", help="JSON rows, one a frame")
    actions.add_argument("--view", choices=VIEWS, help="where the camera is (default: by domain)")
    actions.add_argument(
        "--tier", type=int, choices=CANVASES, help="the picture's resolution (default: by preset)"
    )
    transfer = parser.add_argument_group("transfer")
    transfer.add_argument(
        "--control",
        action="append",
        default=[],
        metavar="NAME[=FILE]",
        help="edge or blur of --video, or a file of those or of depth, seg or wsm; repeatable",
    )
    transfer.add_argument(
        "--control-guidance", type=float, metavar="N", help="how closely to follow the controls"
    )
    transfer.add_argument("--edge-threshold", choices=LEVELS, help="higher finds fewer edges")
    transfer.add_argument("--blur-strength", choices=LEVELS, help="higher keeps less of the clip")
    parser.add_argument(
        "--chunk", type=int, metavar="N", help="new frames at a time, for actions and transfer"
    )


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.generation import read_prompt, settings_from, show_generation
    from cosmos_demo.workflows.checks import check_not_a_file
    from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
    from cosmos_demo.workflows.generate_file import mode_for
    from cosmos_demo.workflows.recipes import GenerateOptions

    if wants_jobs(arguments):
        run_jobs(arguments)
        return
    check_not_a_file("The prompt", arguments.prompt or "", "To read it, use --prompt-file FILE.")
    options, inputs = settings_from(arguments)
    options["mode"] = mode_for(arguments.out, options["mode"], arguments.frames, arguments.start)
    prompt = read_prompt(arguments.prompt_file) if arguments.prompt_file else arguments.prompt
    request = GenerateRequest(GenerateOptions(prompt or "", **options), **inputs)
    with closing(manager_for(arguments)) as manager:
        show_generation(
            GenerateWorkflow(manager, guardrail=not arguments.no_guardrail),
            request,
            arguments.out,
            as_json=arguments.json,
            expand=arguments.expand,
            takes=arguments.best_of,
            reasoner=arguments.model,
        )
