"""Quantize a dense generator to NVFP4."""

from collections.abc import Callable, Generator
from pathlib import Path

from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Event
from cosmos_demo.models.generators.quantize import QuantizeReport, quantize_checkpoint
from cosmos_demo.run import RunContext, stream_events


def quantize(
    manager: Manager,
    name: str,
    out: Path,
    device: str | None,
    on_report: Callable[[QuantizeReport], None],
) -> Generator[Event, None, None]:

    def work(run: RunContext) -> None:
        from cosmos_demo.quant.quantizer import checks

        # All that can be refused before the download, which may be tens of gigabytes.
        checks.check_extra()
        model = manager.generator(name)
        if model.packed:
            problem = f"{model.name} is already in {model.packing.upper()}."
            raise UserError(problem, "Give a dense model.")
        checks.check_out(model.folder, out.resolve())
        hardware = manager.hardware()
        # Packing converts to FP8, which Apple's GPU cannot do.
        place = device or ("cpu" if hardware.apple else hardware.device)
        checks.usable_device(place)
        source = manager.files(model).fetch(run)
        size = min(model.capabilities.sizes, key=lambda size: (size[0] != size[1], size))
        on_report(quantize_checkpoint(source, out, device=place, size=size, run=run))

    return stream_events(work)
