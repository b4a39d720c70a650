"""PyTorch's FP32 logits for a known text, with one Linear's weights in memory at a time."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cosmos_demo.backends.torch.network import TorchNetwork
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.models.mapped import page_releaser
from cosmos_demo.models.reasoners.job import ReasonJob
from cosmos_demo.models.reasoners.prompt import Prompter
from cosmos_demo.models.reasoners.weights import load_model
from cosmos_demo.run import Report, part_of

_WEIGHTS_AT_ONCE = 2**22


@torch.inference_mode()
def reference_logits(
    model: Reasoner,
    source: Path,
    prompter: Prompter,
    jobs: Sequence[ReasonJob],
    replies: Sequence[list[int]],
    report: Report,
) -> Tensor:
    """One row for each token of each reply: the logits from which it would have been chosen."""
    weights = _widening(load_model(model.name, source, None, "cpu"))
    network, rows = TorchNetwork(weights, prompter.adapter), []
    for number, (job, reply) in enumerate(zip(jobs, replies, strict=True)):
        rendered = prompter.render(job)
        prompt = prompter.clip_prompt(job.clip, rendered.head)
        text = torch.tensor([prompter.encode(prompt.bridge + rendered.tail) + reply[:-1]])
        more = {"input_ids": text, "mm_token_type_ids": torch.zeros_like(text)}
        whole = {name: torch.cat([prompt.inputs[name], ids], 1) for name, ids in more.items()}
        on_step = part_of(report, number / len(jobs), (number + 1) / len(jobs))
        rows.append(network.read(prompt.inputs | whole, on_step, keep=len(reply))[1])
    return torch.cat(rows)


def _widening(model: Any) -> Any:
    """The large weights stay mapped from their files, and are widened only while they are used."""
    release, embeddings = page_releaser(), model.get_input_embeddings()

    def apply(layer: nn.Linear, inputs: Tensor) -> Tensor:
        parts = []
        for rows in layer.weight.split(_WEIGHTS_AT_ONCE // layer.in_features):
            parts.append(nn.functional.linear(inputs, rows.float()))
            release(rows)
        product = torch.cat(parts, -1)
        return product if layer.bias is None else product + layer.bias

    for module in model.modules():
        is_large = isinstance(module, nn.Linear) or module is embeddings
        for name, parameter in module.named_parameters(recurse=False):
            if not (is_large and name == "weight"):
                parameter.data = parameter.data.float()
        if isinstance(module, nn.Linear):
            module.forward = partial(apply, module)  # type: ignore[method-assign]
    embeddings.register_forward_hook(lambda module, inputs, output: output.float())
    return model
