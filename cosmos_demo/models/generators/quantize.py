"""Turn a dense Cosmos3 pipeline folder into one with weight-only NVFP4 and AWQ scales."""

from collections.abc import Sequence
from pathlib import Path

from cosmos_demo.errors import UserError
from cosmos_demo.models.generators.distilled import MODULAR_INDEX, distillation_in
from cosmos_demo.quant.quantizer.prompts import CALIBRATION_PROMPTS
from cosmos_demo.quant.quantizer.report import QuantizeReport
from cosmos_demo.run import RunContext

__all__ = ["QuantizeReport", "quantize_checkpoint"]


def quantize_checkpoint(
    source: Path,
    out: Path,
    *,
    device: str = "cpu",
    prompts: Sequence[str] = CALIBRATION_PROMPTS,
    size: tuple[int, int] = (256, 256),
    frames: int = 1,
    steps: int = 8,
    run: RunContext,
) -> QuantizeReport:
    """Write the quantized pipeline to `out`, whole or not at all.

    The last of `prompts` is kept out of calibration, and the output error is measured on it.
    """
    from cosmos_demo.quant.quantizer import checks

    out = out.resolve()
    checks.check_extra()
    checks.check_settings(prompts, size, frames, steps)
    checks.check_source(source)
    place = checks.usable_device(device)

    import torch

    from cosmos_demo.models.generators.calibration_runs import PipelineSampler, calibration_parts
    from cosmos_demo.quant import transformer_files
    from cosmos_demo.quant.headers import list_tensors
    from cosmos_demo.quant.quantizer import folder
    from cosmos_demo.quant.quantizer.job import QuantizeJob
    from cosmos_demo.quant.writing import write_json

    checks.check_out(source, out)
    originals = list_tensors(transformer_files(source))
    companions = folder.companion_files(source)
    if distillation := distillation_in(source.name, source):
        steps = len(distillation.sigmas)
    with folder.staged(out) as draft:
        checks.check_room(originals, sum(file.stat().st_size for file in companions), draft, place)
        folder.copy_companions(source, companions, draft)
        try:
            parts = calibration_parts(source, place, frames)
            sampler = PipelineSampler(parts, size, frames, steps, distillation)
            report = QuantizeJob(source, originals, place, prompts, sampler, run).write(draft, out)
        except torch.OutOfMemoryError as error:
            raise UserError(
                "The GPU ran out of memory while quantizing.",
                "Calibrate at a smaller size or with fewer frames, or use the CPU.",
            ) from error
        folder.write_index(source, draft)
        if distillation:
            write_json(draft / MODULAR_INDEX, {"distilled_sigmas": distillation.sigmas})
    return report
