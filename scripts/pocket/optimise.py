"""The training loop that all three networks share. It resumes where it was stopped."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn

REPORT_EVERY = 200
WARM_UP_STEPS = 40
# Without instructions for it, bfloat16 is by far the slower.
_MUON_DTYPE = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised. Unlike torch's own, it takes convolution kernels too."""

    def __init__(self, matrices: Sequence[nn.Parameter], lr: float) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices = group["params"]
            gradients = torch.stack([matrix.grad.flatten(1) for matrix in matrices])
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 0.08)
            updates = _orthogonalise(gradients.lerp_(momentum, 0.92))
            # This gives every shape of matrix the step size that Adam would.
            rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(1 - 0.03 * group["lr"]).sub_(update.reshape_as(matrix), alpha=rate)


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Push each matrix's singular values toward 1 by Newton–Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    result = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(_MUON_DTYPE)
    for _ in range(5):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        result = torch.baddbmm(result, polynomial, result, beta=3.4445)
    return result


# Where the guardrail is installed, importing the pipeline turns gradients off.
@torch.enable_grad()
def train(
    model: nn.Module,
    matrices: Sequence[nn.Parameter],
    batch_loss: Callable[[Random], Tensor],
    *,
    steps: int,
    rate: float,
    progress_file: Path,
) -> None:
    """Train `matrices` with Muon and the rest of `model` with Adam."""
    others = [p for p in model.parameters() if all(p is not matrix for matrix in matrices)]
    optimisers = [
        Muon(matrices, rate),
        torch.optim.Adam(others, rate, betas=(0.9, 0.98), fused=True),
    ]
    done, earlier_seconds = 0, 0.0
    if progress_file.exists():
        saved = torch.load(progress_file, weights_only=True)
        model.load_state_dict(saved["model"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        done, earlier_seconds = saved["done"], saved["seconds"]

    started, losses = time.process_time(), []
    for step in range(done + 1, steps + 1):
        # Seeding each step makes a resumed run equal an unbroken one.
        torch.manual_seed(step)
        loss = batch_loss(Random(step))
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * min(step / WARM_UP_STEPS, 1, (1 - step / steps) / 0.6)
            optimiser.step()
        losses.append(loss.item())
        if step % REPORT_EVERY == 0 or step == steps:
            seconds = earlier_seconds + time.process_time() - started
            states = [optimiser.state_dict() for optimiser in optimisers]
            saved = {"model": model.state_dict(), "optimisers": states}
            unfinished = progress_file.with_suffix(".partial")
            torch.save(saved | {"done": step, "seconds": seconds}, unfinished)
            unfinished.replace(progress_file)
            report = f"loss {sum(losses) / len(losses):.5f}, {seconds:.0f} s of CPU"
            print(f"{progress_file.stem} {step}/{steps}: {report}", flush=True)
            losses.clear()
