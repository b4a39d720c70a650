"""Make an image or a video from a prompt."""

import argparse
from contextlib import closing
from pathlib import Path

from cosmos_demo.catalog.generators import PRESETS
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.cli.asking import add_source_fps
from cosmos_demo.cli.options import add_backend, add_generator, add_generator_server, manager_for
from cosmos_demo.hardware import TENSOR_CORES


def configure(parser: argparse.ArgumentParser) -> None:
    prompt = parser.add_mutually_exclusive_group(required=True)
    prompt.add_argument("prompt", nargs="?", metavar="PROMPT", help="plain text, or a JSON object")
    prompt.add_argument("--prompt-file", type=Path, metavar="FILE", help="read the prompt from it")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help=".png for an image, .mp4 for a video",
    )
    parser.add_argument(
        "--image",
        "--video",
        dest="start",
        type=Path,
        metavar="FILE",
        help="a picture to animate, or a clip to continue",
    )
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
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.generation import read_prompt, show_generation
    from cosmos_demo.workflows.checks import check_not_a_file
    from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
    from cosmos_demo.workflows.generate_file import mode_for
    from cosmos_demo.workflows.recipes import GenerateOptions, parse_size

    check_not_a_file("The prompt", arguments.prompt or "", "To read it, use --prompt-file FILE.")
    remedy = 'Give its text, as in --negative-prompt "$(cat FILE)".'
    check_not_a_file("The negative prompt", arguments.negative_prompt or "", remedy)
    options = GenerateOptions(
        prompt=read_prompt(arguments.prompt_file) if arguments.prompt_file else arguments.prompt,
        mode=mode_for(arguments.out, arguments.mode, arguments.frames, arguments.start),
        preset=arguments.preset,
        aspect=arguments.aspect,
        size=None if arguments.size is None else parse_size(arguments.size),
        frames=arguments.frames,
        fps=arguments.fps,
        steps=arguments.steps,
        guidance=arguments.guidance,
        shift=arguments.shift,
        seed=arguments.seed,
        negative_prompt=arguments.negative_prompt,
        sound=arguments.sound,
        approximate=arguments.approximate,
        tensor_cores=arguments.tensor_cores,
    )
    request = GenerateRequest(
        options, arguments.generator, arguments.start or (), source_fps=arguments.source_fps
    )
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
