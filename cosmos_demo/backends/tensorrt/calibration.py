"""Find the range of each Linear's input, which FP8 needs to know.

The clips are drawn here and the words are written here. They share nothing with the examples, on
which an engine is then judged.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw

from cosmos_demo.backends.torch.network import TorchNetwork
from cosmos_demo.catalog.reasoners import Sampling
from cosmos_demo.media import Clip
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.models.reasoners.prompt import Prompter
from cosmos_demo.models.reasoners.weights import layer_linears

# FP8 is a floating format, so room for larger inputs costs almost no accuracy.
_HEADROOM = 2.0
# A question, the reply to read after it, the number of frames, and their size.
SCENES = (
    (
        "May the vehicle change lanes now?",
        "<think>\nA van is closing in on the left at 00:01.5, and the gap is shrinking. Waiting "
        "costs two seconds.\n</think>\n\nNo. Let the van pass, then signal and move over.",
        6,
        (384, 224),
    ),
    (
        "Locate every object, as JSON.",
        '```json\n[{"bbox_2d": [112, 340, 508, 927], "label": "crate"},\n'
        ' {"point_2d": [760, 95], "label": "lamp"}]\n```',
        1,
        (512, 384),
    ),
    (
        "描述这段视频。Was geschieht zuerst?",
        "画面中有几个形状在移动。Zuerst rollt der Kreis nach rechts; (B) 3.25 m/s², ±10 %.",
        4,
        (224, 320),
    ),
    (
        "List the events with their times.",
        "1. **0:00-0:02** A person lifts a box.\n2. **0:02-0:05** They shelve it, and leave.",
        8,
        (256, 192),
    ),
)


def largest_inputs(
    model: Any, prompter: Prompter, report: Callable[[float], None]
) -> dict[str, float]:
    """By name under the language model's layers. `report` hears a fraction, and may raise."""
    network, largest = (
        TorchNetwork(model, prompter.adapter),
        dict.fromkeys(layer_linears(model), 0.0),
    )

    def note(name: str, layer: Any, arguments: tuple[torch.Tensor]) -> None:
        largest[name] = max(largest[name], _HEADROOM * float(arguments[0].abs().max()))

    def report_part(number: int, done: float) -> None:
        report((number + done) / len(SCENES))

    with ExitStack() as hooks, torch.inference_mode():
        for name, layer in layer_linears(model).items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
        for number, (question, reply, frames, size) in enumerate(SCENES):
            think = reply.startswith("<think>")
            job = ReasonJob(_draw_clip(number, frames, size), think, question, Sampling(0), 1)
            rendered = prompter.render(job)
            prompt = prompter.clip_prompt(job.clip, rendered.head)
            context = network.encode(prompt.inputs, partial(report_part, number))
            context.extend(prompter.encode(prompt.bridge + rendered.tail + reply))
    return largest


def _draw_clip(seed: int, frames: int, size: tuple[int, int]) -> Clip:
    """Shapes and lettering that move over texture at several scales, from dark to glaring."""
    random = np.random.default_rng(seed)
    octaves = (random.integers(0, 256, (side, side, 3), np.uint8) for side in (2, 6, 24, 96))
    layers = [np.asarray(Image.fromarray(each).resize(size)) for each in octaves]
    backdrop = np.average(layers, axis=0, weights=(4, 3, 2, 1)) * (0.4 + 0.4 * seed)
    starts, speeds = random.uniform(0, size, (9, 2)), random.normal(0, 14, (9, 2))
    spans, colours = random.uniform(12, 90, (9, 2)), random.integers(0, 256, (9, 3))
    pictures = []
    for moment in range(frames):
        picture = Image.fromarray(backdrop.clip(0, 255).astype(np.uint8))
        pen = ImageDraw.Draw(picture)
        for number, corner in enumerate(starts + moment * speeds):
            shape = (pen.rectangle, pen.ellipse)[number % 2]
            shape([*corner, *(corner + spans[number])], tuple(colours[number].tolist()), "black")
            pen.text(tuple(corner), f"EXIT {number}", "white")
        pictures.append(np.array(picture))
    times = [moment / 4 for moment in range(frames)]
    return Clip(pictures, times, frames / 4 if frames > 1 else 0.0, frames == 1)
