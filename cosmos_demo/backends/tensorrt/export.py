"""Export a model's graphs and build their engines."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from cosmos_demo.backends.store import EngineFolder
from cosmos_demo.backends.tensorrt import limits
from cosmos_demo.backends.tensorrt.calibration import largest_inputs
from cosmos_demo.backends.tensorrt.preflight import calibration_arithmetic
from cosmos_demo.backends.tensorrt.runtime import compile_engine
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.events import Progress
from cosmos_demo.graphs.decoder import write_decoder
from cosmos_demo.graphs.denoiser import write_denoiser
from cosmos_demo.graphs.operators import TensorRtOperators
from cosmos_demo.graphs.vision import write_vision
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.loaded import release_memory
from cosmos_demo.models.plan import TORCH_DTYPES, precisions
from cosmos_demo.models.reasoners.prompt import Prompter
from cosmos_demo.models.reasoners.weights import layer_linears, load_model, load_processor
from cosmos_demo.quant import load_transformer
from cosmos_demo.run import RunContext


@dataclass(frozen=True)
class Export:
    model: Reasoner | Generator
    source: Path
    precision: str
    target: Hardware
    here: Hardware
    run: RunContext

    def into(self, stored: EngineFolder, *, keep_graphs: bool) -> None:
        with stored.staging() as work:
            self._export(work)
            release_memory()
            reports = {graph.stem: self._compile(graph) for graph in sorted(work.glob("*.onnx"))}
            self.run.check()
            graphs = [*work.glob("*.onnx"), *work.glob("*.weights")] if keep_graphs else []
            stored.install(sorted(work.glob("*.engine")), reports, graphs)

    def _export(self, work: Path) -> None:
        model, dtype = self.model, getattr(torch, TORCH_DTYPES[next(iter(precisions(self.target)))])
        self.run.emit(Progress(f"Reading {model.name}"))
        if isinstance(model, Generator):
            transformer = load_transformer(self.source, dtype=dtype)
            report = self.run.reporter("Exporting the denoiser")
            write_denoiser(work / "denoiser.onnx", transformer, dtype, report)
            return
        # Both are read first, so that a damaged checkpoint is refused before any long step.
        prompter = Prompter(load_processor(model.name, self.source), model.family)
        weights = load_model(model.name, self.source, None, "cpu")
        ranges = self._calibrate(prompter) if self.precision == "fp8" else {}
        release_memory()
        linears = layer_linears(weights)
        fp8_inputs = {linears[name]: size for name, size in ranges.items()}
        operators = TensorRtOperators(dtype, limits.PAGE_TOKENS, fp8_inputs)
        report = self.run.reporter("Exporting the vision tower")
        write_vision(
            work / "vision.onnx", prompter.adapter.vision_tower(weights), operators, report
        )
        report = self.run.reporter("Exporting the decoder")
        write_decoder(work / "decoder.onnx", weights, operators, report)

    def _calibrate(self, prompter: Prompter) -> dict[str, float]:
        arithmetic = calibration_arithmetic(self.here)
        weights = load_model(self.model.name, self.source, arithmetic, self.here.device)
        return largest_inputs(weights, prompter, self.run.reporter("Calibrating FP8"))

    def _compile(self, graph: Path) -> dict[str, Any]:
        assert self.target.gpu is not None
        assert self.target.tensorrt is not None
        shown = -1

        def keep_going(fraction: float) -> bool:
            nonlocal shown
            if int(100 * fraction) > shown:
                shown = int(100 * fraction)
                self.run.emit(Progress(f"Building the {graph.stem} engine", fraction))
            return not self.run.stopped

        keep_going(0.0)
        runtime, capability = self.target.tensorrt, self.target.gpu.capability
        engine, profile = graph.with_suffix(".engine"), limits.profile_for(self.model)
        return asdict(compile_engine(runtime, capability, graph, engine, profile, keep_going))
