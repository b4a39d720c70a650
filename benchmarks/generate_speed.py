"""Generation on a reduced-width Cosmos3, against stock diffusers and ModelOpt's recipe."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import quant_modelopt
from benchmarks.measure import Row, on_its_own_thread, print_table
from cosmos_demo.engines.manager import Manager
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.quant.files import read_json
from cosmos_demo.quant.writing import write_json
from tests.support.generating import frames_of, job, run_stock
from tests.support.machines import cpu
from tests.support.tiny_generators import build_generator, stock_pipeline

SHAPE = {"hidden_size": 512, "head_dim": 128, "num_hidden_layers": 4, "latent_channel": 48}
LONG_PROMPT_TOKENS, STEPS, ROUNDS = 1400, 35, 5
Run = Callable[[], np.ndarray]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        dense = on_its_own_thread(partial(build_generator, Path(scratch, "dense"), **SHAPE))
        # A token is a byte here, so the system prompt would make the short prompt a long one.
        index = dense / "model_index.json"
        write_json(index, read_json(index) | {"default_use_system_prompt": False})
        packed = on_its_own_thread(quant_modelopt.make_checkpoint, dense, Path(scratch, "packed"))
        stock = on_its_own_thread(stock_pipeline, dense)

        image = partial(job, width=480, height=480, steps=STEPS, negative_prompt="")
        short = image(prompt="a kite")
        long = image(
            prompt="a" * (LONG_PROMPT_TOKENS - prompt_tokens(stock, image(prompt="a")) + 1)
        )
        assert prompt_tokens(stock, long) == LONG_PROMPT_TOKENS
        video = job("video", width=320, height=192, frames=25, steps=STEPS, negative_prompt="")
        few = f"{prompt_tokens(stock, short)}-token prompt"
        cases = [
            ("480×480 image, 1,400-token prompt, against diffusers", dense, long, 3),
            (f"The same, {few}", dense, short, 1),
            ("320×192 video of 25 frames, short prompt", dense, video, 1),
            ("NVFP4 image, 1,400-token prompt, against ModelOpt", packed, long, 4),
            (f"The same, {few}", packed, short, None),
        ]
        frames_of(new_manager(), dense, job())  # Both are warmed up.
        on_its_own_thread(run_stock, stock, job())
        rows = []
        for name, folder, asked, target in cases:
            contest = against_stock(stock, folder, asked) if folder == dense else None
            rows.append(race(name, contest or against_modelopt(folder, asked), target))
    print_table(rows)


def prompt_tokens(pipeline: Any, asked: GenerateJob) -> int:
    recipe = asked.recipe
    size = {"num_frames": recipe.frames, "height": recipe.height, "width": recipe.width}
    return len(pipeline.tokenize_prompt(recipe.prompt, **size)[0])


def new_manager() -> Manager:
    """BF16, as the peers are, and with too little memory to unpack anything."""
    return Manager(detect=lambda: cpu(8, bf16=True))


def against_stock(stock: Any, folder: Path, asked: GenerateJob) -> Callable[[], tuple[Run, Run]]:
    def prepare() -> tuple[Run, Run]:
        manager = new_manager()  # With an empty text cache.
        list(manager.run(manager.generator(str(folder)), None))
        return lambda: frames_of(manager, folder, asked), lambda: run_stock(stock, asked)[0]

    return prepare


def against_modelopt(folder: Path, asked: GenerateJob) -> Callable[[], tuple[Run, Run]]:
    """Here loading is timed too."""
    return lambda: (
        lambda: frames_of(new_manager(), folder, asked),
        lambda: run_stock(quant_modelopt.restore_pipeline(folder), asked)[0],
    )


def race(name: str, prepare: Callable[[], tuple[Run, Run]], target: float | None) -> Row:
    rounds = []
    for _ in range(ROUNDS):
        (ours, our_seconds), (theirs, their_seconds) = map(timed, prepare())
        assert np.array_equal(ours, theirs), f"{name}: the pixels differ"
        rounds.append((their_seconds / our_seconds, our_seconds, their_seconds))
    ratio, our_seconds, their_seconds = sorted(rounds)[ROUNDS // 2]
    result = f"{ratio:.2f}× ({our_seconds:.1f} s against {their_seconds:.1f} s)"
    if target is None:
        return Row(name, result)
    return Row(
        name, result, "never slower" if target == 1 else f"{target}× or better", ratio >= target
    )


def timed(run: Run) -> tuple[np.ndarray, float]:
    started = time.perf_counter()
    return on_its_own_thread(run), time.perf_counter() - started


if __name__ == "__main__":
    main()
