"""The long work of quantizing: sample the original, calibrate, pack, and compare."""

import gc
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from cosmos_demo.errors import UserError
from cosmos_demo.events import Progress
from cosmos_demo.quant import layout, load_transformer
from cosmos_demo.quant.files import transformer_config
from cosmos_demo.quant.headers import StoredTensor
from cosmos_demo.quant.inventory import expected_tensors
from cosmos_demo.quant.quantizer import calibration
from cosmos_demo.quant.quantizer.differences import (
    Difference,
    difference,
    psnr_db,
    weight_differences,
)
from cosmos_demo.quant.quantizer.report import QuantizeReport
from cosmos_demo.quant.quantizer.sampler import Generation, Sampler
from cosmos_demo.quant.writing import linear_tensors, linears_to_pack, write_json, write_transformer
from cosmos_demo.run import RunContext


@dataclass(frozen=True)
class QuantizeJob:
    source: Path
    originals: Mapping[str, StoredTensor]
    device: torch.device
    prompts: Sequence[str]
    sampler: Sampler
    run: RunContext

    @property
    def held_out(self) -> str:
        return self.prompts[-1]

    @property
    def calibration_prompts(self) -> list[str]:
        return [prompt for prompt in self.prompts if prompt != self.held_out]

    def write(self, draft: Path, out: Path) -> QuantizeReport:
        """Write into `draft`, which is to become `out`."""
        original = self._quantize_into(draft)
        # The dense model sits in reference cycles, and has to leave before the packed one loads.
        gc.collect()
        report = self._compare(draft, original, out)
        # Windows does not rename a folder while a file in it is mapped.
        gc.collect()
        write_json(draft / "quantization_config.json", self._description(report))
        return report

    def _quantize_into(self, folder: Path) -> Generation:
        transformer = self._load(self.source, "Loading the original")
        linears = linears_to_pack(transformer)
        names = expected_tensors(transformer, linears)
        original = self._sample(transformer, "Sampling the original")
        if not original.latents.isfinite().all():
            raise UserError(
                f"The model in {self.source} generates values that are not finite.",
                "Check its weights: training may have diverged.",
            )
        calibration.smooth(transformer, self.sampler, self.calibration_prompts, self.run.emit)

        tensors: dict[str, torch.Tensor] = {}
        for done, name in enumerate(linears):
            self._report("Packing", done / len(linears))
            linear = transformer.get_submodule(name)
            tensors |= linear_tensors(name, linear.weight, calibration.input_scale_of(linear))
        self._report("Writing", None)
        state = transformer.state_dict()
        tensors |= {name: state[name].to("cpu", torch.bfloat16) for name in names - tensors.keys()}
        write_transformer(folder / "transformer", transformer_config(self.source), tensors)
        return original

    def _compare(self, folder: Path, original: Generation, out: Path) -> QuantizeReport:
        transformer = self._load(folder, "Loading the result")
        result = self._sample(transformer, "Sampling the result")
        differences = {}
        for name, found in weight_differences(transformer, self.originals):
            self._report("Comparing weights", None)
            differences[name] = found
        worst = max(differences, key=lambda name: differences[name].relative)
        original_files = {tensor.file for tensor in self.originals.values()}
        return QuantizeReport(
            out=out,
            linears=len(differences),
            bytes_before=sum(file.stat().st_size for file in original_files),
            bytes_after=(folder / "transformer" / layout.WEIGHTS_FILE).stat().st_size,
            weight_error=sum(differences.values(), Difference()).relative,
            worst_linear=worst,
            worst_weight_error=differences[worst].relative,
            held_out_prompt=self.held_out,
            output_error=difference(result.latents, original.latents).relative,
            psnr_db=psnr_db(result.pixels, original.pixels),
        )

    def _description(self, report: QuantizeReport) -> dict[str, Any]:
        return {
            "format": "NVFP4, weight-only",
            "algorithm": "awq_lite",
            "block_size": layout.BLOCK,
            "linears": report.linears,
            "calibration": {
                "prompts": len(self.calibration_prompts),
                "size": self.sampler.size,
                "frames": self.sampler.frames,
                "steps": self.sampler.steps,
            },
            "weight_error": round(report.weight_error, 4),
            "output_error": round(report.output_error, 4),
        }

    def _load(self, folder: Path, stage: str) -> Any:
        transformer = load_transformer(
            folder, device=self.device, on_progress=lambda done: self._report(stage, done)
        )
        # At every layer, as one step of a large model can take minutes.
        for layer in transformer.layers:
            layer.register_forward_pre_hook(lambda *_: self.run.check())
        return transformer

    def _sample(self, transformer: Any, stage: str) -> Generation:
        self._report(stage, 0.0)
        done = itertools.count(1)
        return self.sampler.generate(
            transformer, self.held_out, lambda: self._report(stage, next(done) / self.sampler.steps)
        )

    def _report(self, stage: str, fraction: float | None) -> None:
        self.run.check()
        self.run.emit(Progress(stage, fraction))
