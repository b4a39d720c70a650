"""The estimate of a Cosmos3-Edge picture on a CPU, against a run with random weights.

The model has Edge's full width and VAE, and fewer layers and steps, and a quarter of the picture is
decoded. It runs on one thread and is timed by CPU time, so that other programs matter less.
"""

import shutil
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import diffusers
import torch

from benchmarks.generate_memory import WAN_VAE
from benchmarks.measure import Row, print_table
from cosmos_demo.backends.torch.generator_plans import plan_in
from cosmos_demo.catalog.generators import EDGE_DENSE
from cosmos_demo.engines.cpu_speed import measure
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Stopped
from cosmos_demo.events import Progress
from cosmos_demo.hardware import Hardware, Memory
from cosmos_demo.models.generators.cpu_time import Seconds, generating_seconds
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.generators.loaded import LoadedGenerator, load_generator
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.quant.files import read_json
from cosmos_demo.quant.writing import write_json
from cosmos_demo.run import RunContext
from tests.support.generating import job
from tests.support.tiny_generators import build_generator

SHAPE, STEPS = replace(EDGE_DENSE.shape, layers=2), 5
# A token is a byte here, so this comes to about as many tokens as the estimate allows for.
JOB = job(prompt="A robot picks a tomato.", negative_prompt="", width=320, height=192, steps=STEPS)
QUARTER = replace(JOB, recipe=replace(JOB.recipe, width=160, height=96, steps=1))
LEAST, MOST = 0.67, 1.5


def main() -> None:
    torch.set_num_threads(1)
    speed = max((measure() for _ in range(5)), key=lambda each: each.flops)
    hardware = Hardware(Memory(16 * 10**9, 16 * 10**9), cpu_speed=speed)
    rows = [Row("This CPU", f"{speed.flops / 1e9:.0f} GFLOPS, {speed.bandwidth / 1e9:.0f} GB/s")]
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(Path(folder))
        for arithmetic in ("fp32", "bf16"):
            expected = generating_seconds(SHAPE, JOB.recipe, arithmetic, hardware)
            expected = replace(expected, decoding=expected.decoding / 4)
            found = run(Path(folder), arithmetic, hardware)
            for part, seconds in asdict(found).items():
                result = f"{seconds:.1f} s, estimated at {getattr(expected, part):.1f} s"
                rows.append(Row(f"{arithmetic.upper()}, {part}", result))
            # Each part counts as much as it does in the real picture.
            real = generating_seconds(
                EDGE_DENSE.shape, replace(JOB.recipe, steps=20), arithmetic, hardware
            )
            scaled = sum(
                seconds * getattr(found, part) / getattr(expected, part)
                for part, seconds in asdict(real).items()
            )
            ratio = scaled / real.total
            result = f"{scaled:.0f} s, which is {ratio:.2f}× the estimate"
            name = f"{arithmetic.upper()}, scaled to 28 layers and 20 steps"
            rows.append(Row(name, result, f"{LEAST}× to {MOST}×", LEAST <= ratio <= MOST))
    print_table(rows)


def write_checkpoint(folder: Path) -> None:
    build_generator(
        folder,
        kind="edge",
        hidden_size=SHAPE.hidden,
        intermediate_size=SHAPE.mlp,
        head_dim=128,
        num_hidden_layers=SHAPE.layers,
        latent_channel=48,
    )
    index = folder / "model_index.json"
    write_json(index, read_json(index) | {"default_use_system_prompt": False})
    shutil.rmtree(folder / "vae")
    # A picture from a prompt never uses the encoder.
    vae = diffusers.AutoencoderKLWan(**WAN_VAE | {"base_dim": 8})
    vae.bfloat16().save_pretrained(folder / "vae")


def run(folder: Path, arithmetic: str, hardware: Hardware) -> Seconds:
    model = Manager().generator(str(folder))
    plan = plan_in(model, hardware, arithmetic)
    generator = load_generator(model, LoadRequest(folder, plan, hardware))
    denoising = time_stages(generator, JOB, stop_at="Drawing")
    decoding = time_stages(generator, QUARTER)["Drawing"]
    return Seconds(denoising["Reading the prompt"], denoising["Generating"], decoding)


def time_stages(
    generator: LoadedGenerator, asked: GenerateJob, stop_at: str = ""
) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    stage, since = "", time.process_time()

    def note(event: object) -> None:
        nonlocal stage, since
        seconds[stage] += time.process_time() - since
        stage, since = event.stage if isinstance(event, Progress) else stage, time.process_time()
        if stage == stop_at:
            raise Stopped

    with suppress(Stopped):
        generator.run(asked, RunContext(note))
    return seconds


if __name__ == "__main__":
    main()
